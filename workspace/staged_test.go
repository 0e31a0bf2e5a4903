package workspace_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

func TestWhatWasToldToGitLands(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		repo := gittest.New(t, files{
			".gitignore": "*.log\n/dist/\n", "old.log": "1", "run.sh": "echo", "tool": "#!/bin/sh", "d/local.cfg": "1", "d.txt": "a\r\nb\r\n",
		}, "--object-format="+format)
		w, base := start(t, repo)
		for _, script := range []string{
			"git update-index --chmod=+x run.sh; git update-index --chmod=-x tool",
			"echo more >>run.sh; touch new; git add --chmod=+x run.sh new",
			"mkdir -p dist/js; touch dist/js/app dist/js/other a.log b.log; ln -s a.log c.log; git add -f dist/js/app a.log c.log",
			"touch z.log; git add -f z.log; git commit -qm x; git checkout -qb mine",
			"git rm -q --cached old.log",
			"echo '*.cfg' >>.gitignore; git add .gitignore; git rm -q --cached d/local.cfg",
			"echo '* text=auto' >.gitattributes; git add .gitattributes; git add --renormalize .",
			"git update-index --index-version 4; git update-index --chmod=+x d/local.cfg; touch d/long.log; git add -f d/long.log",
			"git update-index --skip-worktree old.log; git update-index --chmod=+x run.sh",
		} {
			c := acquire(t, w, base, "")
			want := sh(t, c.Dir, script+"; git write-tree")
			require.Equal(t, strings.TrimSpace(want), treeOf(t, w, snapshot(t, c)), script)
		}
		require.Contains(t, refusal(t, w, base, "git rm -q --cached run.sh"), `"run.sh" was taken out of git's index`)
		require.Contains(t, refusal(t, w, base, "git update-index --split-index"), "split or sparse")
	}
}

func TestTheFilesWinOverAStaleOrStrangeIndex(t *testing.T) {
	t.Parallel()
	outside := gittest.At(t, t.TempDir())
	outside.Write(files{"private": "not the worker's"})
	repo := gittest.New(t, files{".gitignore": "*.log\n", "old.log": "1", "a": "1\n"})
	repo.Commit("Second", files{"b": "2"})
	w, base := start(t, repo)
	for script, want := range map[string][]string{
		"echo 2 >a; touch n x.log; git add -f .; echo 1 >a; rm n x.log": nil,
		"touch n; git add n; chmod +x n a":                              {"a", "n"},
		"git rm -q a":                                                   {"a"},
		"git reset -q HEAD~1":                                           nil,
		"rm -rf .git; git init -q; git add -A":                          nil,
		"head -c 70 .git/index >i; mv i .git/index":                     nil,
		"rm .git/index; mkfifo .git/index":                              nil,
		"git init -q n; cd n; touch f; git add f; git -c user.name=a -c user.email=b commit -qm x; cd ..; git add -A":  {"n/f"},
		"ln -s " + outside.Dir + " l.log; git update-index --add --cacheinfo 100644,$(git rev-parse :a),l.log/private": nil,
	} {
		require.Equal(t, want, changed(t, w, base, work(t, w, base, script)), script)
	}
}

func TestAFileAddedByForceIsCheckedLikeAnyOther(t *testing.T) {
	t.Parallel()
	w, base := start(t, gittest.New(t, files{".gitignore": "dist\n.env\ngen\n", "run.sh": "echo"}))
	c := acquire(t, w, base, "v1")
	sh(t, c.Dir, "mkdir dist; touch dist/app dist/other gen; git add -f gen; git update-index --chmod=+x run.sh")
	require.NoError(t, c.SetupDone(t.Context(), nil))
	sh(t, c.Dir, "touch .env; git add -f .env dist/app")
	var checked []string
	commit, _, err := c.Snapshot(t.Context(), workspace.SnapshotOptions{Exclude: []string{".env"}, Check: func(path string, _ io.Reader) error {
		checked = append(checked, path)
		return nil
	}})
	require.NoError(t, err)
	require.Equal(t, []string{"dist/app"}, changed(t, w, base, commit), "neither Setup's nor an excluded one")
	require.Equal(t, []string{"dist/app"}, checked)
}

func TestAChangeToASubmoduleIsNeverDropped(t *testing.T) {
	t.Parallel()
	lib := gittest.New(t, files{"lib.c": "code"})
	first := lib.Git("rev-parse", "HEAD")
	lib.Commit("The same files", nil)
	repo := gittest.New(t, files{"a": "1"})
	repo.Git("submodule", "add", "-q", lib.Dir, "third/lib")
	repo.Git("submodule", "add", "-q", lib.Dir, "empty")
	repo.Commit("Add submodules", nil)
	repo.Git("submodule", "deinit", "-q", "empty")
	w, base := start(t, repo)
	const submodule = "git -c protocol.file.allow=always submodule -q "
	moved := `the submodule "third/lib" was moved to ` + first[:12]
	for script, want := range map[string]string{
		"git update-index --cacheinfo 160000," + first + ",third/lib":        moved,
		"git -C third/lib checkout -q HEAD~1":                                moved,
		"git -C third/lib checkout -q -b old HEAD~1":                         moved,
		"cd third/lib; git checkout -q -b old HEAD~1; git pack-refs --all":   moved,
		"git -C third/lib checkout -q HEAD~1; git commit -qam Move":          moved,
		"cd third/lib; touch new; git add new; git commit -qm x":             `the submodule "third/lib" was moved`,
		submodule + "update --init empty; git -C empty checkout -q " + first: `the submodule "empty" was moved`,
		"git update-index --cacheinfo 160000," + first + ",empty":            `the submodule "empty" was moved`,
		submodule + "add " + lib.Dir + " added":                              `"added" is a new submodule`,
		"git update-index --add --cacheinfo 160000," + first + ",added":      `"added" is a new submodule`,
		"git update-index --force-remove third/lib":                          `the submodule "third/lib" was taken out`,
	} {
		require.Contains(t, refusal(t, w, base, script), want, script)
	}
	for script, want := range map[string][]string{
		"git rm -q empty": {".gitmodules", "empty"},
		"git update-index --force-remove third/lib; rm -rf third":        {"third/lib"},
		"git -C third/lib checkout -q -b same; touch n":                  {"n"},
		submodule + "update --init empty; git add -A":                    nil,
		"cd third/lib; git checkout -q HEAD~1; git checkout -q HEAD@{1}": nil,
	} {
		require.Equal(t, want, changed(t, w, base, work(t, w, base, script)), script)
	}

	c := acquire(t, w, base, "v1")
	sh(t, c.Dir, "git -C third/lib checkout -q HEAD~1")
	require.NoError(t, c.SetupDone(t.Context(), nil))
	require.Equal(t, base, snapshot(t, c), "what Setup moved is no part of the work")
}
