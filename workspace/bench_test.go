package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
)

// sized makes a repository of n files of about 1 KiB, 20 to a folder.
func sized(b *testing.B, n int) *gittest.Repo {
	var stream strings.Builder
	stream.WriteString("commit refs/heads/main\ncommitter Test <test@example.com> 0 +0000\ndata 0\n")
	for i := range n {
		text := strings.Repeat(fmt.Sprintf("line %6d\n", i), 80)
		fmt.Fprintf(&stream, "M 644 inline p%d/d%d/f%d\ndata %d\n%s\n", i/600, i/20, i, len(text), text)
	}
	repo, path := gittest.New(b, nil).Bare(), filepath.Join(b.TempDir(), "stream")
	require.NoError(b, os.WriteFile(path, []byte(stream.String()), 0o644))
	sh(b, repo.Dir, "git fast-import --quiet <'"+path+"'; git symbolic-ref HEAD refs/heads/main")
	return repo
}

// BenchmarkUnit sets the git work of a whole unit beside one `git worktree add`, commit and remove.
func BenchmarkUnit(b *testing.B) {
	for _, n := range []int{200, 20_000} {
		repo := sized(b, n)
		b.Run(fmt.Sprintf("muster/%d", n), func(b *testing.B) {
			w, tip := start(b, repo)
			tip, err := unit(b.Context(), w, tip, "p0/d0/f0", "warm")
			require.NoError(b, err)
			for b.Loop() {
				tip, err = unit(b.Context(), w, tip, "p0/d0/f0", tip)
				require.NoError(b, err)
			}
		})
		b.Run(fmt.Sprintf("worktree/%d", n), func(b *testing.B) {
			tree := gittest.At(b, filepath.Join(b.TempDir(), "tree"))
			for b.Loop() {
				repo.Git("worktree", "add", "-q", "--detach", tree.Dir)
				tree.Write(files{"p0/d0/f0": "new"})
				tree.Git("commit", "-qam", "Change")
				repo.Git("worktree", "remove", tree.Dir)
			}
		})
	}
}

// BenchmarkLanding lands changes to different files on a tip that has moved.
func BenchmarkLanding(b *testing.B) {
	ctx := b.Context()
	w, base := start(b, sized(b, 2000))
	all := work(b, w, base, `for f in p*/d*/f*; do echo >>$f; done`)
	paths, tip := changed(b, w, base, all), base
	for i := 0; b.Loop(); i++ {
		if i%len(paths) == 0 {
			tip = base
		}
		b.StopTimer()
		change, err := w.Pick(ctx, base, all, paths[i%len(paths):][:1])
		require.NoError(b, err)
		b.StartTimer()
		merge, err := w.Apply(ctx, tip, base, change)
		require.NoError(b, err)
		tip, err = w.Commit(ctx, merge.Tree, tip, strconv.Itoa(i))
		require.NoError(b, err)
	}
}
