package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/workspace"
)

// wideTree has 25 files in each of the folders d0/0 to dN/3, so 100 for each N.
func wideTree(hundreds int) files {
	tree := files{".gitignore": "*.tmp\n"}
	for i := range 100 * hundreds {
		tree[fmt.Sprintf("d%d/%d/f%d", i/100, i/25%4, i%25)] = "1\n"
	}
	return tree
}

func mounted(t *testing.T, w *workspace.Workspace, commit string) *workspace.Checkout {
	t.Helper()
	c, err := w.AcquireWith(t.Context(), commit, workspace.AcquireOptions{Pool: "work", Mounted: true})
	require.NoError(t, err)
	return c
}

func TestAJobSweepsOnlyTheFoldersThatChanged(t *testing.T) {
	t.Parallel()
	hundreds := testenv.Size(10, 1000)
	w, tip := start(t, gittest.New(t, wideTree(hundreds)))
	c := mounted(t, w, tip)
	before := c.Swept()
	require.Greater(t, before, int64(100*hundreds))
	for i := range 8 {
		sh(t, c.Dir, fmt.Sprintf("echo 2 >>d%d/0/f0; echo 2 >d%[1]d/0/new", i))
		next := snapshot(t, c)
		require.Len(t, changed(t, w, tip, next), 2)
		tip = next
		c = mounted(t, w, tip)
		// The root, dN and dN/0, once for the snapshot and once for the next commit. A process that
		// another test is starting may hold a file of the last round open, and so add its folders.
		assert.LessOrEqual(t, c.Swept()-before, int64(2*(hundreds+1+2*(4+26))))
		before = c.Swept()
	}
	require.NoError(t, c.Release())
	c = mounted(t, w, tip)
	assert.LessOrEqual(t, c.Swept()-before, int64(hundreds+1+4+26), "nothing was written")
	require.NoError(t, c.Release())
}

// Each script runs in a watched checkout and in one that is swept whole.
func TestAWatchMissesNoChange(t *testing.T) {
	t.Parallel()
	w, base := start(t, gittest.New(t, wideTree(5)))
	scripts := []string{
		"echo 2 >>d1/1/f1",
		"cp -p d1/1/f2 ../t; echo 2 >d1/1/f2; touch -r ../t d1/1/f2; rm ../t",
		"chmod +x d2/2/f2; truncate -s 0 d3/0/f1; rm d4/1/f1",
		"sed -i s/1/2/ d0/3/f3; ln -sf f1 d0/2/f2; touch d3/3/a.tmp",
		"ln d1/2/f1 d2/0/l; echo 2 >>d2/0/l",
		"ln d1/2/f2 d2/0/m; echo 2 >>d2/0/m; rm d2/0/m",
		"ln d1/2/f3 n; mv n d3/o; echo 2 >>d3/o; mv d3/0/f9 d3/o",
		"ln d1/2/f4 .git/hooks/l; echo 2 >>.git/hooks/l; rm .git/hooks/l",
		"cp -al d4/2 copy; echo 2 >>copy/f1; rm -r copy",
		"git mv d2/3 d0/moved; echo 2 >>d0/moved/f1",
		"mv d3/2 d3/away; echo 2 >>d3/away/f1; mv d3/away d3/2",
		"rm -r d4/3; touch d4/3",
		"mkdir -p d0/0/new/deep; touch d0/0/new/deep/f",
		"chmod 500 d2/1; git update-index --chmod +x d2/1/f1",
		"touch d0/1/b.tmp; git add -f d0/1/b.tmp",
		"git status; git tag left; echo x >.git/info/exclude",
		"echo '* eol=crlf' >d1/3/.gitattributes",
		"for i in {1..9000}; do : >>d0/0/f1; : >>d0/0/f2; done; echo 2 >>d4/0/f7", // more than the kernel's queue holds
	}
	tip := base
	for i, script := range scripts {
		watched := mounted(t, w, tip)
		plain, err := w.Acquire(t.Context(), tip, "plain", "")
		require.NoError(t, err)
		const look = "find . -printf '%p %y %m %s %l\n' | grep -v ' d ' | sort; find . -type d -printf '%p %m\n' | sort; git status --short; grep -rvx 1 d* | sort"
		require.Equal(t, sh(t, plain.Dir, look), sh(t, watched.Dir, look), "after %q", scripts[:i])
		require.NoError(t, watched.Release())
		watched = mounted(t, w, tip)
		var trees [2]string
		var next string
		for j, c := range []*workspace.Checkout{plain, watched} {
			sh(t, c.Dir, script)
			next, trees[j], err = c.Snapshot(t.Context(), workspace.SnapshotOptions{})
			require.NoError(t, err, script)
			require.NoError(t, c.Release())
		}
		require.Equal(t, trees[0], trees[1], script)
		if i%2 == 0 { // the others are undone
			tip = next
		}
	}
}

func TestACheckoutThatAnotherProcessUsedIsSweptWhole(t *testing.T) {
	t.Parallel()
	cfg := workspace.Config{Repo: gittest.New(t, wideTree(5)).Dir, Dir: t.TempDir()}
	ours, theirs := openWith(t, cfg), openWith(t, cfg)
	base := fetch(t, ours)
	require.NoError(t, mounted(t, ours, base).Release())
	c := acquire(t, theirs, base, "")
	outside := filepath.Join(cfg.Dir, "link")
	require.NoError(t, os.Link(filepath.Join(c.Dir, "d1/1/f1"), outside))
	require.NoError(t, os.WriteFile(outside, []byte("2\n"), 0o600))
	require.NoError(t, c.Release())
	c = mounted(t, ours, base)
	assert.Equal(t, "1\n", sh(t, c.Dir, "cat d1/1/f1"))
	require.NoError(t, c.Release())
}
