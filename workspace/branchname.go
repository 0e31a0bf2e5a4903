package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/git"
)

// maxNamePart leaves room for ".lock" in the name of a file.
const maxNamePart = 250

// CheckName returns nil if a name that a person chose is good for a new branch: it is
// valid, the repository lacks it, and the user's checkout has no such branch, of its own
// or as last fetched from a remote, and no such tag. Otherwise the error matches
// [ErrBranchName], unless the repository could not be asked.
func (w *Workspace) CheckName(ctx context.Context, branch string) error {
	if err := checkChosenName(branch); err != nil {
		return fmt.Errorf("%w: %w", ErrBranchName, err)
	}
	conn, err := w.connect(ctx, w.origin, false)
	if err != nil {
		return err
	}
	switch err := conn.checkNameIsFree(ctx, branch); {
	case errors.Is(err, ErrMoved):
		return fmt.Errorf("%w: %s exists in %s", ErrBranchName, branch, w.URL())
	case errors.Is(err, ErrRefused):
		return fmt.Errorf("%w: %w", ErrBranchName, err)
	case err != nil || w.userDir() == "/":
		return err
	}
	cmd := w.user
	cmd.Dir = w.userDir()
	// A valid name has nothing that a pattern would read otherwise.
	out, err := cmd.Output(ctx, "for-each-ref", "--count=1", "--format=%(refname:short)", "refs/heads/"+branch, "refs/remotes/*/"+branch)
	if found := strings.TrimSpace(out); found != "" {
		return fmt.Errorf("%w: %s exists in %s", ErrBranchName, found, cmd.Dir)
	}
	if err != nil {
		return err
	}
	// Git takes a name for a tag before a branch, so `git merge NAME` would merge the tag.
	out, err = cmd.Output(ctx, "tag", "--list", "--no-column", branch)
	if strings.TrimSpace(out) != "" {
		return fmt.Errorf("%w: git would take %s for the tag of that name in %s", ErrBranchName, branch, cmd.Dir)
	}
	return err
}

// checkChosenName also refuses what git would store, and then take for something else.
func checkChosenName(branch string) error {
	tooLong := func(part string) bool { return len(part) > maxNamePart }
	switch {
	case strings.HasPrefix(branch, "refs/"):
		return fmt.Errorf("%q names a ref: leave out refs/heads/", branch)
	case branch == "@" || git.IsID(branch):
		return fmt.Errorf("git would take %q for a commit", branch)
	case !utf8.ValidString(branch) || slices.ContainsFunc(strings.Split(branch, "/"), tooLong):
		return fmt.Errorf("%.60q is too long, or is not UTF-8", branch)
	}
	return checkBranch(branch)
}
