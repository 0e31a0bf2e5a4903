package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/objects"
)

// CheckBranch returns nil if [Workspace.Deliver] could create branch now, as
// far as that shows without a push: a server's rules and hooks do not. It
// changes nothing. The error is [ErrMoved] if the branch exists, [ErrRefused]
// if another's name is in its way or the repository's files are not writable,
// and otherwise as Deliver's.
func (w *Workspace) CheckBranch(ctx context.Context, branch string) error {
	if err := checkBranch(branch); err != nil {
		return err
	}
	conn, err := w.connect(ctx, w.origin, true)
	if err == nil {
		err = conn.checkNameIsFree(ctx, branch)
	}
	if err == nil {
		err = conn.checkMayPush(ctx, branch)
	}
	if err != nil {
		return fmt.Errorf("the branch %s could not be delivered: %w", branch, err)
	}
	return nil
}

func (conn connection) checkNameIsFree(ctx context.Context, branch string) error {
	refs, err := conn.list(ctx, "refs/heads/*")
	if err != nil {
		return err
	}
	for _, ref := range slices.Sorted(maps.Keys(refs.IDs)) {
		other := strings.TrimPrefix(ref, "refs/heads/")
		if other == branch {
			return fmt.Errorf("%w: %s has it already: rename or delete it", ErrMoved, conn.to.clean)
		}
		if nested(other, branch) {
			return conn.inTheWay(other)
		}
	}
	return nil
}

// nested reports whether one name is a folder of the other. Git cannot hold both.
func nested(a, b string) bool { return strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/") }

func (conn connection) inTheWay(other string) error {
	return fmt.Errorf("%w: the branch %q is in its way in %s, as git cannot hold both names: rename that one, with `git branch -m`", ErrRefused, other, conn.to.clean)
}

// checkMayPush goes through a push up to the point where it would send something.
func (conn connection) checkMayPush(ctx context.Context, branch string) error {
	commit, err := conn.w.emptyCommit()
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"push", "--dry-run", "--porcelain", "--no-verify"}, conn.destination())
	_, err = conn.run(ctx, "", append(args, commit+":refs/heads/"+branch)...)
	if err != nil || !conn.to.local() {
		return err
	}
	return conn.checkWritable(branch)
}

// emptyCommit returns a commit to try things with.
func (w *Workspace) emptyCommit() (string, error) {
	tree, err := w.db.Write("tree", 0, strings.NewReader(""))
	if err != nil {
		return "", err
	}
	commit, err := w.db.WriteCommit(tree, "", objects.FixedIdent, "never sent")
	return commit.String(), err
}

// checkWritable looks at the folders of a local repository that a push writes in.
func (conn connection) checkWritable(branch string) error {
	common := conn.w.local.common
	folders := []string{filepath.Join(common, "objects"), filepath.Join(common, "reftable")}
	heads := filepath.Join(common, "refs", "heads")
	for dir := filepath.Dir(filepath.Join(heads, branch)); len(dir) >= len(heads); dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil {
			continue
		}
		if info.IsDir() {
			folders = append(folders, dir)
		} else if dir != heads { // a name that differs only in case, where the file system ignores that
			return conn.inTheWay(strings.TrimPrefix(dir, heads+"/"))
		}
		break
	}
	for _, dir := range folders {
		if err := unix.Access(dir, unix.W_OK); err != nil && !os.IsNotExist(err) {
			return fmt.Errorf("%w: %s is not writable (%w): run as its owner, or name a clone of your own", ErrRefused, dir, err)
		}
	}
	return nil
}
