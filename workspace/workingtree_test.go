package workspace_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

// everyByte lists the content and mode of all in a checkout, with its .git.
const everyByte = `find . -printf '%p %m %l\n' | sort; find . -type f -print0 | sort -z | xargs -0 cksum`

func TestFetchWorkingTreeTakesWhatGitWouldAndTouchesNothing(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{
		".gitignore": "*.o\n", "edited": "1\n", "staged": "1\n", "gone": "1\n", "mode": "1\n", "folder": "1\n", "hidden": "1\n", "same": "1\n",
	})
	head := repo.Git("rev-parse", "HEAD")
	repo.Write(files{".git/info/exclude": ".env\n"})
	sh(t, repo.Dir, `git config core.splitIndex true
		echo 2 >staged; echo new >added; echo x >forced.o; git add -f staged added forced.o
		git update-index --skip-worktree hidden; echo password >hidden
		echo 2 >edited; rm gone folder; chmod +x mode; mkdir folder; echo 1 >folder/file; ln -s /nowhere link
		printf 'a\0b' >$'-odd \n*name'; touch a.o .env global.log; git init -q nested; touch nested/a`)
	before := sh(t, repo.Dir, everyByte)

	ignore := filepath.Join(t.TempDir(), "ignore")
	gittest.At(t, filepath.Dir(ignore)).Write(files{"ignore": "*.log\n"})
	for _, env := range [][]string{
		withSettings(t, "[core]\nexcludesFile = "+ignore+"\n"),
		append(gittest.Env(t), "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0="+ignore, "GIT_DIR=/nowhere"),
	} {
		w := openWith(t, workspace.Config{Repo: repo.Dir + "/folder", Env: env})
		base, err := w.FetchWorkingTree(t.Context())
		require.NoError(t, err)
		require.Equal(t, head, base.Snapshot.Of)
		require.ElementsMatch(t, []string{"added", "edited", "folder", "forced.o", "gone", "mode", "staged"}, base.Snapshot.Changed)
		require.Equal(t, []string{"-odd \n*name", "folder/file", "link"}, base.Snapshot.Untracked)
		require.Equal(t, []string{"nested/"}, base.Uncommitted)
		require.Equal(t, "main", base.Ref)
		for path, want := range (files{"staged": "2\n", "edited": "2\n", "hidden": "1\n", "link": "/nowhere", "-odd \n*name": "a\x00b"}) {
			require.Equal(t, want, read(t, w, base.Commit, path))
		}
		require.Equal(t, before, sh(t, repo.Dir, everyByte))
	}
}

func TestFetchWorkingTreeOfASparseLinkedTree(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"in/a": "1\n", "out/b": "1\n"})
	linked := filepath.Join(t.TempDir(), "a:b")
	repo.Git("worktree", "add", "-q", "--detach", linked)
	sh(t, linked, "git sparse-checkout set --sparse-index in")
	w := openWith(t, workspace.Config{Repo: linked, Env: gittest.Env(t)})
	base, err := w.FetchWorkingTree(t.Context())
	require.NoError(t, err)
	require.Equal(t, workspace.Base{Commit: repo.Git("rev-parse", "HEAD"), Ref: "HEAD", DefaultBranch: "main"}, base, "a clean tree needs no commit")

	sh(t, linked, "echo 2 >in/a; mkdir new; touch new/c")
	base, err = w.FetchWorkingTree(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"in/a", "new/c"}, changed(t, w, base.Snapshot.Of, base.Commit))
}

func TestFetchWorkingTreeNeverTakesAFilteredFileRaw(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{".gitattributes": "*.key filter=crypt\n"})
	repo.Write(files{"a.key": "secret\n"})
	w := openWith(t, workspace.Config{Repo: repo.Dir, Env: gittest.Env(t)})
	_, err := w.FetchWorkingTree(t.Context())
	require.ErrorContains(t, err, "a.key")

	repo.Git("config", "filter.crypt.clean", "tr a-z A-Z")
	base, err := w.FetchWorkingTree(t.Context())
	require.NoError(t, err)
	require.Equal(t, strings.ToUpper("secret\n"), read(t, w, base.Commit, "a.key"))
}

func TestFetchWorkingTreeRefuses(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"a": "1\n"})
	repo.Git("branch", "other")
	repo.Commit("Two", files{"a": "2\n"})
	repo.Git("switch", "-q", "other")
	repo.Commit("Three", files{"a": "3\n"})
	sh(t, repo.Dir, "! git -c user.name=T -c user.email=t@example.com merge main")
	for dir, want := range map[string]string{repo.Dir: `"a" has a conflict`, repo.Bare().Dir: "has no working tree"} {
		_, err := openWith(t, workspace.Config{Repo: dir, Env: gittest.Env(t)}).FetchWorkingTree(t.Context())
		require.ErrorIs(t, err, workspace.ErrNoBase)
		require.ErrorContains(t, err, want)
	}
}
