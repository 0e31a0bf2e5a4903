package workspace_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/workspace"
)

// refusal returns why what script makes of base cannot be committed.
func refusal(t *testing.T, w *workspace.Workspace, base, script string) string {
	t.Helper()
	c := acquire(t, w, base, "")
	sh(t, c.Dir, script)
	_, _, err := c.Snapshot(t.Context(), workspace.SnapshotOptions{})
	require.NoError(t, c.Release())
	require.Error(t, err, script)
	require.Equal(t, fault.Code, fault.OriginOf(err), err)
	return err.Error()
}

func TestMergesFollowTheAttributes(t *testing.T) {
	t.Parallel()
	const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	fired := filepath.Join(t.TempDir(), "fired")
	repo := gittest.New(t, files{
		".gitattributes":      "[attr]log merge=union\nCHANGES merge=union\nlock -merge\n*.dat binary\nown merge=mine\nwide conflict-marker-size=32\ndos text eol=crlf merge=union\n",
		"docs/.gitattributes": "*.md log\nCHANGES !merge",
		"CHANGES":             lines, "docs/deep/news.md": lines, "docs/CHANGES": lines, "lock": lines, "x.dat": lines, "own": lines, "wide": lines, "dos": lines, "plain": lines,
	})
	env := withSettings(t, "[merge \"mine\"]\ndriver = touch "+fired+"\n")
	w := openWith(t, workspace.Config{Repo: repo.Dir, Env: env})
	base := fetch(t, w)
	for _, c := range []struct{ path, ours, theirs, want string }{
		{"CHANGES", "echo a >>CHANGES", "echo b >>CHANGES", lines + "a\nb\n"},
		{"docs/deep/news.md", "echo a >>docs/deep/news.md", "echo b >>docs/deep/news.md", lines + "a\nb\n"},
		{"dos", `printf 'a\r\n' >>dos`, `printf 'b\r\n' >>dos`, lines + "a\nb\n"},
		{"plain", "echo a >>plain; echo 'plain merge=union' >>.gitattributes", "echo b >>plain", lines + "a\nb\n"},
		{"own", "echo a >>own", "{ echo b; seq 9; } >own", "b\n" + lines + "a\n"},
		{"plain", "echo a >>plain", "echo b >>plain; echo 'plain merge=union' >>.gitattributes", ""},
		{"docs/CHANGES", "echo a >>docs/CHANGES", "echo b >>docs/CHANGES", ""},
		{"lock", "echo a >>lock", "{ echo b; seq 9; } >lock", ""},
		{"x.dat", "echo a >>x.dat", "{ echo b; seq 9; } >x.dat", ""},
		{"wide", "echo a >>wide", "echo b >>wide", ""},
	} {
		ours := work(t, w, base, c.ours)
		theirs := work(t, w, base, c.theirs)
		merge, err := w.Apply(t.Context(), ours, base, theirs)
		require.NoError(t, err)
		patch, err := w.Patch(t.Context(), base, theirs)
		require.NoError(t, err)
		patched, err := w.ApplyPatch(t.Context(), ours, patch)
		if c.want == "" {
			require.Equal(t, []string{c.path}, merge.Conflicts, c.theirs)
			require.ErrorIs(t, err, objects.ErrPatch, c.theirs)
		} else {
			require.Empty(t, merge.Conflicts, c.theirs)
			require.Equal(t, c.want, read(t, w, merge.Tree, c.path))
			require.NoError(t, err, c.theirs)
			require.Equal(t, merge.Tree, patched)
		}
		if c.path == "wide" {
			require.Contains(t, read(t, w, merge.Tree, c.path), "\n<<<<<<< ")
		}
	}
	require.NoFileExists(t, fired)

	merge, err := w.Apply(t.Context(), work(t, w, base, "echo a >>plain; mv plain docs/moved.md"), base, work(t, w, base, "echo b >>plain"))
	require.NoError(t, err)
	require.Equal(t, lines+"a\nb\n", read(t, w, merge.Tree, "docs/moved.md"))
}

func withFilters(t *testing.T, env ...string) (*workspace.Workspace, string) {
	t.Helper()
	repo := gittest.New(t, files{
		".gitattributes":         "[attr]large filter=lfs -text\n*.psd large\n",
		"secrets/.gitattributes": "* filter=git-crypt\n.gitattributes !filter\n*.pub -filter\n",
		"secrets/old.key":        "\x00GITCRYPT\x00cipher", "logo.psd": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "a.txt": "plain",
	})
	w := openWith(t, workspace.Config{Repo: repo.Dir, Env: append(append(gittest.Env(t), "GIT_LFS_SKIP_SMUDGE=1"), env...)})
	return w, fetch(t, w)
}

func TestRawContentIsNeverCommittedUnderAFilter(t *testing.T) {
	t.Parallel()
	w, base := withFilters(t)
	fired := filepath.Join(t.TempDir(), "fired")
	for script, want := range map[string]string{
		"echo raw >secrets/new.key":                                 `"secrets/new.key" is under the git filter "git-crypt"`,
		"mkdir -p secrets/a/b; echo raw >secrets/a/b/c":             `"secrets/a/b/c" is under the git filter "git-crypt"`,
		"echo raw >secrets/old.key":                                 `"secrets/old.key" is under the git filter "git-crypt"`,
		"mv a.txt secrets/":                                         `"secrets/a.txt" is under the git filter "git-crypt"`,
		"mv logo.psd secrets/logo":                                  `"secrets/logo" is under the git filter "git-crypt"`,
		"rm secrets/.gitattributes; echo raw >secrets/new.key":      `"secrets/new.key" is under the git filter "git-crypt"`,
		"echo raw >':new.psd'":                                      `":new.psd" is under the git filter "lfs"`,
		"echo raw >logo.psd":                                        `"logo.psd" is under the git filter "lfs"`,
		"echo '*.env filter=sops' >>.gitattributes; echo 1 >.a.env": `".a.env" is under the git filter "sops"`,
		"echo '*.txt large' >>.gitattributes":                       `"a.txt" is under the git filter "lfs"`,
		"git config filter.x.clean 'touch " + fired + "'; echo 'n filter=x' >>.gitattributes; echo 1 >n": `"n" is under the git filter "x"`,
	} {
		require.Contains(t, refusal(t, w, base, script), want, script)
	}
	require.NoFileExists(t, fired)

	for script, want := range map[string][]string{
		"echo 2 >a.txt; echo public >secrets/id.pub":   {"a.txt", "secrets/id.pub"},
		"rm secrets/old.key logo.psd":                  {"logo.psd", "secrets/old.key"},
		"mv secrets/old.key secrets/new.key":           {"secrets/new.key", "secrets/old.key"},
		"mv secrets vault":                             {"secrets/.gitattributes", "secrets/old.key", "vault/.gitattributes", "vault/old.key"},
		"cp logo.psd copy.psd; chmod +x logo.psd":      {"copy.psd", "logo.psd"},
		"ln -s old.key secrets/link":                   {"secrets/link"},
		"echo '*.none filter=unused' >>.gitattributes": {".gitattributes"},
	} {
		commit := work(t, w, base, script)
		require.Equal(t, want, changed(t, w, base, commit), script)
		merge, err := w.Apply(t.Context(), work(t, w, base, "touch other"), base, commit)
		require.NoError(t, err)
		require.Empty(t, merge.Conflicts, script)
	}
}

func TestNoMergeOrPatchPutsRawContentUnderAFilter(t *testing.T) {
	t.Parallel()
	w, base := withFilters(t)
	rule := work(t, w, base, "echo '*.env filter=git-crypt' >>.gitattributes; touch by-rule")
	file := work(t, w, base, "echo raw >prod.env; touch by-file")
	for _, c := range []struct{ onto, to, kept string }{{rule, file, "by-file"}, {file, rule, "by-rule"}} {
		merge, err := w.Apply(t.Context(), c.onto, base, c.to)
		require.NoError(t, err)
		require.Equal(t, []string{`prod.env (left out: it is under the git filter "git-crypt", which does not run here)`}, merge.Conflicts)
		require.Equal(t, []string{c.kept}, changed(t, w, c.onto, merge.Tree))

		patch, err := w.Patch(t.Context(), base, c.to)
		require.NoError(t, err)
		_, err = w.ApplyPatch(t.Context(), c.onto, patch)
		require.ErrorIs(t, err, objects.ErrPatch)
		require.ErrorContains(t, err, `"prod.env" is under the git filter "git-crypt"`)
	}
}

func TestTheUserCanNameAFilterThatNeedNotRun(t *testing.T) {
	t.Parallel()
	w, base := withFilters(t, "MUSTER_SKIP_FILTERS=nbstripout, lfs")
	require.Equal(t, "raw\n", read(t, w, work(t, w, base, "echo raw >new.psd"), "new.psd"))
	require.Contains(t, refusal(t, w, base, "echo raw >secrets/new.key"), "git-crypt")
}
