package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/workspace/internal/worktree"
)

// A checkout is marked before it is handed a secret, and the mark goes only once
// the checkout is cleared. So one that is idle and marked was in use at a kill.
func markPath(slot string) string { return filepath.Join(slot, "secrets") }

// removeAtEOF waits for the end of its input, then removes its arguments. The
// first rm takes any that is a link, which chmod would follow.
const removeAtEOF = `read -r line; rm -rf -- "$@" || { chmod -R u+rwx -- "$@"; rm -rf -- "$@"; }`

// MarkSecrets must be called before a secret is put in Dir or Home, or given to
// a process there. Release then removes at once all that was written since Setup.
//
// If this process dies first, a shell that watches it removes Dir, Home and the
// paths in also. If that dies too, [Workspace.ClearMarked], [GC] or the next user
// deletes the checkout. Calls after the first do nothing.
func (c *Checkout) MarkSecrets(also ...string) error {
	if c.tree == nil {
		return errReleased
	}
	if c.watcher != nil {
		return nil
	}
	mark, err := os.OpenFile(markPath(c.slot), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer mark.Close()
	// The watcher inherits the lock, so that the next user can wait for it to finish.
	if err := syscall.Flock(int(mark.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	watcher := exec.Command("/bin/sh", slices.Concat([]string{"-c", removeAtEOF, "sh"}, also, c.tree.Contents())...)
	watcher.Dir = "/"
	watcher.Env = append([]string{"LC_ALL=C"}, git.Only(c.w.cfg.Env, "PATH")...)
	watcher.ExtraFiles = []*os.File{mark}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if _, err := watcher.StdinPipe(); err != nil {
		return err
	}
	if err := watcher.Start(); err != nil {
		return fmt.Errorf("watching a checkout that holds secrets: %w", err)
	}
	c.watcher = watcher
	return nil
}

func (c *Checkout) stopWatcher() {
	if c.watcher != nil {
		_ = c.watcher.Process.Kill()
		_ = c.watcher.Wait() // it reports the kill
		c.watcher = nil
	}
}

// clearSecrets removes all that was written since Setup, and then the mark.
func (c *Checkout) clearSecrets() error {
	want := c.want
	want.Clean = false // or what another commit can use would go too
	want.Unread = false
	if err := c.tree.Prepare(context.Background(), want, nil); err != nil {
		return err
	}
	c.stopWatcher()
	return os.Remove(markPath(c.slot))
}

func isMarked(slot string) bool {
	_, err := os.Lstat(markPath(slot))
	return err == nil
}

// deleteIfMarked deletes a checkout that was in use with secrets at a kill. The caller holds its lock.
func deleteIfMarked(slot string) error {
	if !isMarked(slot) {
		return nil
	}
	watched := flock.New(markPath(slot))
	if err := watched.Lock(); err != nil {
		return err
	}
	return errors.Join(worktree.Delete(slot), watched.Unlock())
}

// ClearMarked deletes the idle checkouts that may hold secrets, in all the
// workspaces of [Config.Dir]: those that a killed process had marked with
// [Checkout.MarkSecrets], and those of the layout that has no marks.
func (w *Workspace) ClearMarked() (err error) {
	dir := filepath.Dir(w.store.root)
	for _, name := range names(dir) {
		_, clearErr := clearMarked(filepath.Join(dir, name))
		err = errors.Join(err, clearErr)
	}
	return err
}

// clearMarked is ClearMarked for the workspace in root.
func clearMarked(root string) (freed int64, err error) {
	for _, layout := range []string{checkoutsFolder, unmarkedFolder} {
		for _, pool := range names(filepath.Join(root, layout)) {
			for _, n := range slots(filepath.Join(root, layout, pool)) {
				slot := filepath.Join(root, layout, pool, strconv.Itoa(n))
				remove := deleteIfMarked
				if layout == unmarkedFolder {
					remove = worktree.Delete
				} else if !isMarked(slot) {
					continue
				}
				err = errors.Join(err, ifFree(slot+".lock", func() error {
					before := disk.Size(context.Background(), slot)
					defer func() { freed += max(before-disk.Size(context.Background(), slot), 0) }()
					return remove(slot)
				}))
			}
		}
	}
	return freed, err
}
