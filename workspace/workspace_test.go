package workspace_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/workspace"
)

type files = map[string]string

func TestMain(m *testing.M) {
	if repo := os.Getenv("WORKSPACE_TEST_VICTIM"); repo != "" {
		victim(repo, os.Getenv("WORKSPACE_TEST_DIR"))
	}
	goleak.VerifyTestMain(m)
}

func openWith(t testing.TB, cfg workspace.Config) *workspace.Workspace {
	t.Helper()
	if cfg.Dir == "" {
		cfg.Dir = t.TempDir()
	}
	if cfg.Env == nil {
		cfg.Env = gittest.Env(t)
	}
	w, err := workspace.Open(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return w
}

func fetch(t testing.TB, w *workspace.Workspace) string {
	t.Helper()
	base, err := w.Fetch(t.Context(), "")
	require.NoError(t, err)
	return base.Commit
}

// start opens a workspace on repo and fetches its base.
func start(t testing.TB, repo *gittest.Repo) (*workspace.Workspace, string) {
	t.Helper()
	w := openWith(t, workspace.Config{Repo: repo.Dir})
	return w, fetch(t, w)
}

func acquire(t testing.TB, w *workspace.Workspace, commit, stamp string) *workspace.Checkout {
	t.Helper()
	c, err := w.Acquire(t.Context(), commit, "work", stamp)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Release()) })
	return c
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, out)
	return string(out)
}

func snapshot(t testing.TB, c *workspace.Checkout) string {
	t.Helper()
	commit, _, err := c.Snapshot(t.Context(), workspace.SnapshotOptions{})
	require.NoError(t, err)
	require.NoError(t, c.Release())
	return commit
}

// work returns the commit that script makes of base.
func work(t testing.TB, w *workspace.Workspace, base, script string) string {
	t.Helper()
	c := acquire(t, w, base, "")
	sh(t, c.Dir, script)
	return snapshot(t, c)
}

func changed(t testing.TB, w *workspace.Workspace, from, to string) (paths []string) {
	t.Helper()
	changes, err := w.Changes(t.Context(), from, to)
	require.NoError(t, err)
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return paths
}

func read(t testing.TB, w *workspace.Workspace, commit, path string) string {
	t.Helper()
	data, err := w.ReadFile(t.Context(), commit, path)
	require.NoError(t, err)
	return string(data)
}

func treeOf(t testing.TB, w *workspace.Workspace, commit string) string {
	t.Helper()
	tree, err := w.Tree(t.Context(), commit)
	require.NoError(t, err)
	return tree
}

// onDisk describes all that is in dir but the .git at its top.
func onDisk(t testing.TB, dir string) files {
	t.Helper()
	all := files{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		if name == ".git" {
			return fs.SkipDir
		}
		if err != nil || path == dir {
			return err
		}
		info, err := e.Info()
		require.NoError(t, err)
		target, _ := os.Readlink(path)
		var data []byte
		if e.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		all[name] = fmt.Sprint(info.Mode()&^0o077, " ", target, string(data))
		return err
	}))
	return all
}

func TestOpenRefusesBadInput(t *testing.T) {
	for repo, want := range map[string]string{
		"":                                     "no repository is given",
		"--upload-pack=x":                      `starts with "-"`,
		t.TempDir():                            "not in a git repository",
		filepath.Join(t.TempDir(), "gone"):     "there is no repository",
		"ext::sh -c x":                         "not valid",
		"ftp://u:hunter2@host.invalid/r":       `scheme "ftp"`,
		"https://u:hunter2@host.invalid:x/r":   "not valid",
		"https://host.invalid/r?k=hunter2":     "query",
		"u:hunter2@host.invalid:r":             "not valid",
		"ssh://-oProxyCommand=x/r":             "host",
		"https://host.invalid/r\nhost=hunter2": "control character",
	} {
		_, err := workspace.Open(t.Context(), workspace.Config{Repo: repo, Dir: t.TempDir(), Env: gittest.Env(t)})
		require.ErrorContains(t, err, want, repo)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOpenRefusesOldGit(t *testing.T) {
	bin := gittest.At(t, t.TempDir())
	bin.Write(files{"git": "#!/bin/sh\necho git version 2.34.1\n"})
	t.Setenv("PATH", bin.Dir)
	_, err := workspace.Open(t.Context(), workspace.Config{Repo: ".", Dir: t.TempDir()})
	require.ErrorContains(t, err, `"git version 2.34.1", and git 2.38 or later is needed`)
}

func TestUnsafeNamesAreRefused(t *testing.T) {
	ctx := t.Context()
	w, base := start(t, gittest.New(t, files{"a": "1"}))
	for _, name := range []string{"../x", "-x", "", "a b", "x.lock", "a:b"} {
		_, acquireErr := w.Acquire(ctx, base, name, "")
		_, branchErr := w.Branch(ctx, name)
		_, treeErr := w.Tree(ctx, name)
		_, diffErr := w.Diff(ctx, base, name)
		for i, err := range []error{
			acquireErr, branchErr, treeErr, diffErr, w.Keep(ctx, name, base), w.Forget(ctx, name), w.Deliver(ctx, name, base),
			w.Deliver(ctx, "b", name), w.Share(ctx, name, base), w.Obtain(ctx, name), w.Obtain(ctx, "run", name), w.Unshare(ctx, name),
		} {
			require.Error(t, err, "call %d with %q", i, name)
		}
	}
	for _, ref := range []string{"--all", "nope", "a:b", "main..main"} {
		_, err := w.Fetch(ctx, ref)
		require.ErrorIs(t, err, workspace.ErrNoBase, ref)
	}
}

func TestKindsOfLocalRepository(t *testing.T) {
	newRepo := func(t *testing.T, args ...string) *gittest.Repo {
		r := gittest.New(t, files{"sub/a": "0"}, append(args, "-b", "trunk")...)
		r.Commit("Second", files{"sub/a": "1"})
		return r
	}
	for name, prepare := range map[string]func(*testing.T) (r *gittest.Repo, path string){
		"plain":      func(t *testing.T) (*gittest.Repo, string) { return newRepo(t), "" },
		"inside":     func(t *testing.T) (*gittest.Repo, string) { return newRepo(t), "sub" },
		"git folder": func(t *testing.T) (*gittest.Repo, string) { return newRepo(t), ".git" },
		"bare":       func(t *testing.T) (*gittest.Repo, string) { return newRepo(t).Bare(), "" },
		"sha256":     func(t *testing.T) (*gittest.Repo, string) { return newRepo(t, "--object-format=sha256"), "" },
		"detached": func(t *testing.T) (*gittest.Repo, string) {
			r := newRepo(t)
			r.Git("checkout", "-q", "--detach")
			r.Commit("On no branch", nil)
			return r, ""
		},
		"linked": func(t *testing.T) (*gittest.Repo, string) {
			dir := filepath.Join(t.TempDir(), "linked tree")
			newRepo(t).Git("worktree", "add", "-q", "-b", "side", dir)
			r := gittest.At(t, dir)
			r.Commit("On the side", nil)
			return r, ""
		},
		"shallow": func(t *testing.T) (*gittest.Repo, string) {
			dir := t.TempDir()
			r := newRepo(t)
			r.Git("clone", "-q", "--depth=1", "file://"+r.Dir, dir)
			return gittest.At(t, dir), ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, dir := t.Context(), t.TempDir()
			repo, path := prepare(t)
			w := openWith(t, workspace.Config{Repo: filepath.Join(repo.Dir, path), Dir: dir})
			base, err := w.Fetch(ctx, "")
			require.NoError(t, err)
			require.Equal(t, repo.Git("rev-parse", "HEAD"), base.Commit)
			require.Equal(t, "trunk", base.DefaultBranch)

			commit := work(t, w, base.Commit, `test -z "$(git status --porcelain)"; git log >/dev/null; echo 2 >sub/a; git diff | grep -q '^+2'`)
			require.NoError(t, w.Keep(ctx, "run", commit))
			require.NoError(t, w.Deliver(ctx, "muster/run", commit))
			require.Equal(t, "2\n", repo.Read("muster/run", "sub/a"))
			repo.Git("fsck", "--strict")
			require.NoError(t, w.Close())

			for _, needed := range []bool{true, false} {
				_, err = workspace.GC(ctx, dir, workspace.GCOptions{Needed: func(string) bool { return needed }})
				require.NoError(t, err)
				w = openWith(t, workspace.Config{Repo: w.URL(), Dir: dir})
				work(t, w, fetch(t, w), "git log -p >/dev/null")
				require.NoError(t, w.Close())
			}
		})
	}
}

func TestBases(t *testing.T) {
	repo := gittest.New(t, nil)
	w := openWith(t, workspace.Config{Repo: repo.Dir})
	_, err := w.Fetch(t.Context(), "")
	require.ErrorIs(t, err, workspace.ErrNoBase)
	require.ErrorContains(t, err, "make a first commit")

	first := repo.Commit("First", files{"a": "1"})
	repo.Git("tag", "-am", "One", "v1")
	require.Equal(t, first, fetch(t, w))
	second := repo.Commit("Second", files{"a": "2"})
	repo.Write(files{"a": "3", "new file": ""})
	base, err := w.Fetch(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, workspace.Base{Commit: second, Ref: "main", DefaultBranch: "main", Branch: "main", Uncommitted: []string{"a", "new file"}}, base)
	for _, ref := range []string{"v1", "HEAD~1", first[:8]} {
		base, err := w.Fetch(t.Context(), ref)
		require.NoError(t, err)
		require.Equal(t, workspace.Base{Commit: first, Ref: ref, DefaultBranch: "main"}, base)
	}
}

func TestDeliverTouchesNothingOfTheUsers(t *testing.T) {
	ctx := t.Context()
	repo := gittest.New(t, files{"a": "1"})
	mark := filepath.Join(t.TempDir(), "ran")
	repo.Git("config", "receive.denyCurrentBranch", "updateInstead")
	repo.Git("config", "user.name", "A User")
	repo.Git("config", "user.email", "user@example.com")
	repo.Git("worktree", "add", "-q", "-b", "muster/open", filepath.Join(t.TempDir(), "open"))
	for _, hook := range []string{"pre-receive", "post-update", "reference-transaction", "post-index-change", "fsmonitor"} {
		repo.Write(files{".git/hooks/" + hook: "#!/bin/sh\ntouch " + mark})
	}
	repo.Git("config", "core.fsmonitor", ".git/hooks/fsmonitor")
	repo.Write(files{"a": "1", "draft": "mine"}) // a status that may write would refresh the index
	before, index := onDisk(t, repo.Dir), sh(t, repo.Dir, "cksum .git/index .git/config .git/HEAD")

	w, base := start(t, repo)
	one := work(t, w, base, "echo 2 >a")
	two, rival := work(t, w, one, "echo 3 >a"), work(t, w, base, "echo 4 >a")
	at, err := w.Branch(ctx, "muster/run")
	require.NoError(t, err)
	require.Empty(t, at)
	for _, commit := range []string{one, one, two} {
		require.NoError(t, w.Deliver(ctx, "muster/run", commit))
	}
	require.ErrorIs(t, w.Deliver(ctx, "muster/run", rival), workspace.ErrMoved)
	require.ErrorIs(t, w.Deliver(ctx, "muster/run", one), workspace.ErrMoved)
	require.ErrorContains(t, w.Deliver(ctx, "main/run", one), "the branch main is in its way")
	require.ErrorIs(t, w.Deliver(ctx, "main", one), workspace.ErrCheckedOut)
	require.ErrorIs(t, w.Deliver(ctx, "muster/open", one), workspace.ErrCheckedOut)
	require.NoError(t, w.Deliver(ctx, "muster/open", base))
	at, err = w.Branch(ctx, "muster/run")
	require.NoError(t, err)
	require.Equal(t, two, at)

	require.NoFileExists(t, mark)
	require.Equal(t, before, onDisk(t, repo.Dir))
	require.Equal(t, index, sh(t, repo.Dir, "cksum .git/index .git/config .git/HEAD"))
	require.Equal(t, "A User <user@example.com>", repo.Git("log", "-1", "--format=%an <%ae>", two))
}

func TestDeliverClearsTheLockOfAKilledPush(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"a": "1"})
	w, base := start(t, repo)
	repo.Write(files{".git/refs/heads/muster/run.lock": ""})
	old := time.Now().Add(-time.Minute)
	require.NoError(t, os.Chtimes(filepath.Join(repo.Dir, ".git/refs/heads/muster/run.lock"), old, old))
	require.NoError(t, w.Deliver(t.Context(), "muster/run", work(t, w, base, "touch b")))
	require.Equal(t, "Muster", repo.Git("log", "-1", "--format=%an", "muster/run"))
}

func TestOwnersShareNothing(t *testing.T) {
	repo, dir := gittest.New(t, files{"a": "1"}), t.TempDir()
	one, two := openWith(t, workspace.Config{Repo: repo.Dir, Dir: dir, Owner: "one"}), openWith(t, workspace.Config{Repo: repo.Dir, Dir: dir, Owner: "../two"})
	require.NotEqual(t, one.ID(), two.ID())
	_, err := two.Tree(t.Context(), fetch(t, one))
	require.ErrorContains(t, err, "not in the local store")
}

func TestContextAndFiles(t *testing.T) {
	ctx := t.Context()
	tree := files{"docs/rules.md": "Use tabs.", "CLAUDE.md": "Other.", "src/main.go": "", "odd\nname": ""}
	for i := range 700 {
		tree[fmt.Sprintf("vendor/file-number-%d", i)] = ""
	}
	repo := gittest.New(t, tree)
	require.NoError(t, os.Symlink("docs/rules.md", filepath.Join(repo.Dir, "AGENTS.md")))
	repo.Commit("Link", nil)
	w, base := start(t, repo)
	project, err := w.Context(ctx, base)
	require.NoError(t, err)
	require.Equal(t, objects.Project{
		DefaultBranch: "main", Instructions: "Use tabs.",
		FileMap: "\"odd\\nname\"\nAGENTS.md\nCLAUDE.md\ndocs/rules.md\nsrc/main.go\nvendor/ (700 entries)",
	}, project)

	list, err := w.Files(ctx, base)
	require.NoError(t, err)
	require.Equal(t, repo.Files("HEAD"), list)
	for _, path := range []string{"nope", "docs", "CLAUDE.md/x", "../CLAUDE.md", ""} {
		_, err = w.ReadFile(ctx, base, path)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestFingerprint(t *testing.T) {
	w, base := start(t, gittest.New(t, files{"go.mod": "1", "a/go.mod": "1", "a/x.go": "1", "b/deps.lock": "1", "patches/p": "1"}))
	sum := func(commit string) string {
		s, err := w.Fingerprint(t.Context(), commit, []string{"**/go.mod", "**/*.lock", "patches/"})
		require.NoError(t, err)
		return s
	}
	require.Equal(t, sum(base), sum(work(t, w, base, "echo 2 >a/x.go; mkdir c; touch c/y")))
	for _, script := range []string{"echo 2 >go.mod", "echo 2 >a/go.mod", "mv a z", "rm b/deps.lock", "touch patches/q"} {
		require.NotEqual(t, sum(base), sum(work(t, w, base, script)), script)
	}
	_, err := w.Fingerprint(t.Context(), base, []string{"["})
	require.ErrorContains(t, err, "not a valid glob")
}
