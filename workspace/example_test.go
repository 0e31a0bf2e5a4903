package workspace_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/workspace"
)

// Change a file in a checkout, and deliver the result as a branch.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	must(err)
	defer func() { must(os.RemoveAll(dir)) }()
	setUp := exec.Command("sh", "-c", "git init -q repo && git -C repo -c user.name=Test -c user.email=test@example.com commit --allow-empty -m Start")
	setUp.Dir, setUp.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	must(setUp.Run())

	w, err := workspace.Open(ctx, workspace.Config{Repo: filepath.Join(dir, "repo"), Dir: filepath.Join(dir, "state"), Env: os.Environ()})
	must(err)
	defer w.Close()
	base, err := w.Fetch(ctx, "")
	must(err)

	c, err := w.Acquire(ctx, base.Commit, "work", "")
	must(err)
	must(os.WriteFile(filepath.Join(c.Dir, "hello.txt"), []byte("hello\n"), 0o644))
	commit, _, err := c.Snapshot(ctx, workspace.SnapshotOptions{Message: "Say hello"})
	must(err)
	must(c.Release())

	must(w.Deliver(ctx, "muster/hello", commit))
	files, err := w.Files(ctx, commit)
	must(err)
	fmt.Println(files)
	// Output: [hello.txt]
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
