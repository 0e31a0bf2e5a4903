package workspace_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/workspace"
)

const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

func TestApply(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	w, base := start(t, gittest.New(t, files{"a": lines, "d/b": "b", "d/c": "c"}))
	const top, bottom = "sed -i.o s/1/x/ a; rm a.o; ", "sed -i.o s/9/y/ a; rm a.o; "
	for _, c := range []struct {
		ours, theirs, both string
		conflict           bool
	}{
		{ours: "true", theirs: top},
		{ours: top, theirs: "true"},
		{ours: "rm d/b", theirs: "rm d/c"},
		{ours: "touch d/x", theirs: "touch d/y; chmod +x a"},
		{ours: top, theirs: bottom},
		{ours: top, theirs: "chmod +x a"},
		{ours: "touch n", theirs: "rm -r d; touch d"},
		{ours: "touch n", theirs: "rm a; mkdir a; touch a/x"},
		{ours: "touch n m", theirs: "touch n"},
		{ours: "mv a z", theirs: top, both: top + "mv a z"},
		{ours: top, theirs: "mv a z"},
		{ours: top, theirs: "echo other >a", conflict: true},
		{ours: "rm a", theirs: top, conflict: true},
		{ours: "mv a y", theirs: "mv a z", conflict: true},
		{ours: "touch n", theirs: "mkdir n; touch n/x", conflict: true},
		{ours: "mkdir n; touch n/x", theirs: "touch n", conflict: true},
		{ours: "touch d/x", theirs: "rm -r d; touch d", conflict: true},
	} {
		// A commit with no parent shows that history plays no part.
		onto, err := w.Commit(ctx, treeOf(t, w, work(t, w, base, c.ours)), "", "Unrelated")
		require.NoError(t, err)
		merge, err := w.Apply(ctx, onto, base, work(t, w, base, c.theirs))
		require.NoError(t, err)
		require.Equal(t, c.conflict, len(merge.Conflicts) > 0, "%+v", c)
		if c.both == "" {
			c.both = c.ours + "\n" + c.theirs
		}
		if !c.conflict {
			require.Equal(t, treeOf(t, w, work(t, w, base, c.both)), merge.Tree, "%+v", c)
		}
	}

	merge, err := w.Apply(ctx, work(t, w, base, "echo ours >a"), base, work(t, w, base, "echo theirs >a"))
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, merge.Conflicts)
	require.Regexp(t, `^<{7} \w+\nours\n={7}\ntheirs\n>{7} \w+\n$`, read(t, w, merge.Tree, "a"))
}

func TestPickAndCount(t *testing.T) {
	ctx := t.Context()
	w, base := start(t, gittest.New(t, files{"a": "1", "d/b": "1", "f": "1"}))
	const picked = "rm -r d f; mkdir f; touch f/x n; "
	to := work(t, w, work(t, w, base, picked), "echo 2 >a; touch f/y")
	tree, err := w.Pick(ctx, base, to, []string{"d/b", "f", "n", "never/there"})
	require.NoError(t, err)
	require.Equal(t, []string{"d/b", "f", "f/x", "f/y", "n"}, changed(t, w, base, tree))
	tree, err = w.Pick(ctx, base, to, []string{"d/b", "f/x", "n"})
	require.NoError(t, err)
	require.Equal(t, treeOf(t, w, work(t, w, base, picked)), tree)
	n, err := w.Count(ctx, base, to)
	require.NoError(t, err)
	require.Equal(t, 2, n)
}

func TestPatchesTravelBetweenStores(t *testing.T) {
	ctx := t.Context()
	repo := gittest.New(t, files{"a": lines, "gone": "x", "dos": "a\r\n", ".gitattributes": "* -diff"})
	w, base := start(t, repo)
	const edit = `sed -i.o 's/5/five /' a; rm a.o gone; printf 'b\r\n\xff\n' >>dos; printf '\0\1' >bin; ln -s a link; touch $'e\nmpty'; chmod +x bin; `
	to := work(t, w, base, edit)
	diff, err := w.Diff(ctx, base, to)
	require.NoError(t, err)
	require.Contains(t, diff, "\n-5\n+five \n")
	require.Contains(t, diff, "+\uFFFD\n")
	patch, err := w.Patch(ctx, base, to)
	require.NoError(t, err)

	repo.Commit("Move the lines", files{"a": "0\n1\ntwo\n" + lines[4:]})
	other, moved := start(t, repo)
	tree, err := other.ApplyPatch(ctx, moved, patch)
	require.NoError(t, err)
	require.Equal(t, treeOf(t, other, work(t, other, moved, edit)), tree)
	for _, bad := range [][]byte{patch, []byte("not a patch")} {
		_, err = other.ApplyPatch(ctx, work(t, other, moved, "echo new >a"), bad)
		require.ErrorIs(t, err, objects.ErrPatch)
	}

	id := func(w *workspace.Workspace, from, to string) string {
		id, err := w.PatchID(ctx, from, to)
		require.NoError(t, err)
		return id
	}
	require.Equal(t, id(w, base, to), id(other, moved, tree))
	for _, more := range []string{`printf '\0\2' >bin`, `sed -i.o 's/five /five/' a; rm a.o`, "chmod -x bin"} {
		require.NotEqual(t, id(w, base, to), id(w, base, work(t, w, base, edit+more)), more)
	}
}

func TestGCFreesOnlyWhatNobodyNeeds(t *testing.T) {
	ctx := t.Context()
	cfg := workspace.Config{Repo: gittest.New(t, files{"a": "1"}).Dir, Dir: t.TempDir()}
	gc := func(opts workspace.GCOptions) int64 {
		t.Helper()
		freed, err := workspace.GC(ctx, cfg.Dir, opts)
		require.NoError(t, err)
		return freed
	}
	w := openWith(t, cfg)
	base := fetch(t, w)
	parked, done, lost := work(t, w, base, "echo parked >a"), work(t, w, base, "echo done >a"), work(t, w, base, "seq 9999 >a")
	require.NoError(t, w.Keep(ctx, "parked", parked))
	require.NoError(t, w.Keep(ctx, "done", done))
	lent, idle := acquire(t, w, base, ""), acquire(t, w, base, "")
	require.NoError(t, idle.Release())

	require.Zero(t, gc(workspace.GCOptions{MaxAge: time.Hour}))
	require.Positive(t, gc(workspace.GCOptions{}))
	require.NoDirExists(t, idle.Dir)
	require.FileExists(t, filepath.Join(lent.Dir, "a"))
	require.NotEmpty(t, read(t, w, lost, "a"), "an open workspace loses nothing")
	require.NoError(t, lent.Release())
	require.NoError(t, w.Close())

	require.Positive(t, gc(workspace.GCOptions{Needed: func(run string) bool { return run == "parked" }}))
	gc(workspace.GCOptions{})
	w = openWith(t, cfg)
	require.Equal(t, "parked\n", sh(t, acquire(t, w, parked, "").Dir, "git fsck 2>/dev/null; cat a"))
	for _, commit := range []string{done, lost} {
		_, err := w.Tree(ctx, commit)
		require.Error(t, err)
	}
	require.NoError(t, w.Forget(ctx, "parked"))
	require.NoError(t, w.Close())
	gc(workspace.GCOptions{})
	w = openWith(t, cfg)
	_, err := w.Tree(ctx, base)
	require.Error(t, err)
	require.Equal(t, base, fetch(t, w))
}

func TestSubmodulesOfALocalRepository(t *testing.T) {
	t.Parallel()
	lib := gittest.New(t, files{"lib.c": "code"})
	repo := gittest.New(t, files{"a": "1"})
	repo.Git("submodule", "add", "-q", lib.Dir, "third/lib")
	lib.Commit("Move on", nil)
	repo.Git("submodule", "add", "-q", lib.Dir, "unused")
	repo.Commit("Add submodules", nil)
	repo.Git("submodule", "deinit", "-q", "unused")
	w, base := start(t, repo)

	commit := work(t, w, base, `test "$(cat third/lib/lib.c)" = code; test -z "$(ls -A unused)"; test -z "$(git status --porcelain)"
		git submodule -q update --init third/lib; touch n unused/junk third/lib/lib.o`)
	require.Equal(t, []string{"n"}, changed(t, w, base, commit))
	require.Equal(t, []string{"third/lib"}, changed(t, w, base, work(t, w, base, `test ! -e third/lib/lib.o; test -z "$(ls -A unused)"; rm -rf third`)))

	// What Setup puts in a submodule lasts until the submodule moves.
	c := acquire(t, w, base, "v1")
	sh(t, c.Dir, "git -c protocol.file.allow=always submodule -q update --init")
	require.NoError(t, c.SetupDone(t.Context(), nil))
	require.Equal(t, base, snapshot(t, c))
	c = acquire(t, w, base, "v1")
	require.False(t, c.NeedsSetup())
	require.Equal(t, "code", sh(t, c.Dir, "git status --porcelain; cat unused/lib.c"))
	require.NoError(t, c.Release())
	repo.Git("update-index", "--cacheinfo", "160000,"+lib.Commit("Move again", nil)+",unused")
	repo.Git("commit", "-qm", "Move the submodule")
	c = acquire(t, w, fetch(t, w), "v1")
	require.True(t, c.NeedsSetup())
	require.Empty(t, sh(t, c.Dir, "ls -A unused"))

	require.NoError(t, os.WriteFile(filepath.Join(c.Dir, "third/lib/lib.c"), nil, 0o644))
	_, _, err := c.Snapshot(t.Context(), workspace.SnapshotOptions{})
	require.ErrorContains(t, err, "third/lib/lib.c is in the submodule third/lib")
}
