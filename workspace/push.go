package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/ledger"
)

// refLockWait is how long a lock on one of Muster's refs in a local repository may be held.
const refLockWait = 3 * time.Second

// Deliver creates branch at commit in the repository, or moves it forward to
// there. Doing it twice is harmless. It fails with [ErrMoved] if the branch
// holds other commits, and with [ErrCheckedOut] if a working tree has it.
func (w *Workspace) Deliver(ctx context.Context, branch, commit string) error {
	if err := errors.Join(checkBranch(branch), w.checkCommits(ctx, commit)); err != nil {
		return err
	}
	conn, err := w.connect(ctx, w.origin, true)
	if err == nil {
		err = conn.update(ctx, []string{commit + ":refs/heads/" + branch})
	}
	if err != nil {
		return fmt.Errorf("deliver %s: %w", branch, err)
	}
	return nil
}

// Replace moves branch to commit, whatever that loses, but only from was, or if that
// is empty, only from nowhere. It fails with [ErrMoved] if the branch is anywhere else
// but at commit, and otherwise as Deliver does.
func (w *Workspace) Replace(ctx context.Context, branch, was, commit string) error {
	if err := errors.Join(checkBranch(branch), w.checkCommits(ctx, cmp.Or(was, commit), commit)); err != nil {
		return err
	}
	ref := "refs/heads/" + branch
	conn, err := w.connect(ctx, w.origin, true)
	if err == nil {
		err = conn.update(ctx, []string{commit + ":" + ref}, "--force-with-lease="+ref+":"+was)
	}
	if err != nil {
		return fmt.Errorf("deliver %s: %w", branch, err)
	}
	return nil
}

// Branch returns the commit that the repository has at branch now, or "".
func (w *Workspace) Branch(ctx context.Context, branch string) (string, error) {
	if err := checkBranch(branch); err != nil {
		return "", err
	}
	conn, err := w.connect(ctx, w.origin, false)
	if err != nil {
		return "", err
	}
	refs, err := conn.list(ctx, "refs/heads/"+branch)
	return refs.IDs["refs/heads/"+branch], err
}

// Share pushes commits, for another machine to Obtain. Refs under refs/muster/<run>/
// hold them: their number goes by the calls that run at once, not by the commits.
func (w *Workspace) Share(ctx context.Context, run string, commits ...string) (err error) {
	if err := errors.Join(checkRun(run), w.checkCommits(ctx, commits...)); err != nil || len(commits) == 0 {
		return err
	}
	conn, err := w.connect(ctx, w.origin, true)
	if err != nil {
		return err
	}
	c, first := w.carriers.take(run)
	defer func() {
		if err == nil || !first { // or else the next call is the first
			w.carriers.put(run, c)
		}
	}()
	var specs []string
	if first {
		// A run's first commit is its base, which every worker has. A ref at it tells their
		// pushes to leave out its history, even once the remote's branches have moved on.
		specs = append(specs, commits[0]+":"+sharedRefs(run)+commits[0])
		commits = commits[1:]
	}
	tip, err := w.carry(ctx, c.tip, slices.Compact(slices.Sorted(slices.Values(commits))))
	if err != nil {
		return err
	}
	if tip != c.tip {
		// It is forced, since a push that seemed to fail may have moved the ref.
		specs = append(specs, "+"+tip.String()+":"+sharedRefs(run)+c.name)
	}
	if err := conn.update(ctx, specs); err != nil {
		return err
	}
	c.tip = tip
	return nil
}

// Obtain fetches those of commits that the store lacks, with their submodules.
// With no commits, it fetches all that the run has shared. They stay while the
// workspace is open; call Keep to have them stay longer. Unless Fetch has been
// called, the first call for each run also does [Workspace.FetchTags].
func (w *Workspace) Obtain(ctx context.Context, run string, commits ...string) error {
	if err := checkRun(run); err != nil {
		return err
	}
	var missing []string
	for _, commit := range commits {
		if err := w.checkCommits(ctx, commit); errors.Is(err, odb.ErrMissing) {
			missing = append(missing, commit)
		} else if err != nil {
			return err
		}
	}
	if len(missing) > 0 || len(commits) == 0 {
		conn, err := w.connect(ctx, w.origin, false)
		if err != nil {
			return err
		}
		mark := fetchedRef("run", run)
		pattern := sharedRefs(run) + "*"
		if len(commits) > 0 {
			err = conn.downloadAny(ctx, mark, pattern, missing...)
		} else {
			err = conn.downloadRefs(ctx, mark, pattern)
			if last := w.store.get(mark); last != "" {
				commits = []string{last}
			}
		}
		if err != nil {
			return err
		}
	}
	for _, commit := range commits {
		if err := w.fetchSubmodules(ctx, w.origin, commit, ""); err != nil {
			return err
		}
	}
	return w.fetchTagsFor(ctx, run)
}

// Unshare removes the run's refs from the repository.
func (w *Workspace) Unshare(ctx context.Context, run string) error {
	if err := checkRun(run); err != nil {
		return err
	}
	conn, err := w.connect(ctx, w.origin, true)
	if err != nil {
		return err
	}
	refs, err := conn.list(ctx, sharedRefs(run)+"*")
	if err != nil {
		return err
	}
	var specs []string
	for name := range refs.IDs {
		if strings.HasPrefix(name, sharedRefs(run)) && checkBranch(name) == nil {
			specs = append(specs, ":"+name)
		}
	}
	return conn.update(ctx, specs)
}

func sharedRefs(run string) string { return "refs/muster/" + run + "/" }

// update pushes refspecs. The server compares and swaps each ref.
func (conn connection) update(ctx context.Context, specs []string, flags ...string) error {
	if err := conn.sendLFS(ctx, specs); err != nil {
		return err
	}
	for chunk := range slices.Chunk(specs, 500) {
		all := slices.Concat([]string{"push", "--porcelain", "--no-verify"}, flags, conn.destination(), chunk)
		_, err := conn.run(ctx, "", all...)
		if errors.Is(err, errRefBusy) { // the rival may have pushed the same
			conn.clearStaleLocks(chunk)
			_, err = conn.run(ctx, "", all...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clearStaleLocks removes the locks that a killed push left on the refs that are being pushed.
func (conn connection) clearStaleLocks(specs []string) {
	for _, spec := range specs {
		_, ref, _ := strings.Cut(spec, ":")
		if conn.to.local() {
			lock := filepath.Join(conn.w.local.common, ref+".lock")
			if info, err := os.Stat(lock); err == nil && time.Since(info.ModTime()) > refLockWait*3/4 {
				_ = os.Remove(lock) // the push says so if it is still there
			}
		}
	}
}

func checkRun(run string) error {
	if err := ledger.CheckName(run); err != nil {
		return fmt.Errorf("the run's id: %w", err)
	}
	return nil
}

// checkBranch follows `git check-ref-format --branch`.
func checkBranch(branch string) error {
	bad := branch == "HEAD" || strings.HasPrefix(branch, "-") || strings.HasSuffix(branch, ".") ||
		strings.Contains(branch, "..") || strings.Contains(branch, "@{") ||
		strings.ContainsAny(branch, " ~^:?*[\\") || strings.ContainsFunc(branch, unicode.IsControl)
	for part := range strings.SplitSeq(branch, "/") {
		bad = bad || part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock")
	}
	if bad {
		return fmt.Errorf("%q is not a valid name for a branch", branch)
	}
	return nil
}
