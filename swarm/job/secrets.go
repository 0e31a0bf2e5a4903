package job

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/redact"
)

// cacheMarks, in a cache's folder, has a file for each job that may have left a
// secret there. A mark that outlasts its job has the cache dropped.
const cacheMarks = "secrets"

// expose readies the checkout and the cache for a command that is handed access. The
// caller calls done when the command has ended, however it ended.
func (r *run) expose(access accessValues) (done func() error, err error) {
	if !access.isSecret() {
		return func() error { return nil }, nil
	}
	if err := r.checkout.MarkSecrets(r.temp.path); err != nil {
		return nil, err
	}
	mark := filepath.Join(r.cache.path, cacheMarks, rand.Text())
	if err := errors.Join(os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, nil, 0o600)); err != nil {
		return nil, err
	}
	since, err := changeTime(mark)
	if err != nil {
		return nil, err
	}
	return func() error {
		// Only the values of now can be looked for, so this cannot wait for a later job.
		if r.scrubCache(newScrubber(access.secrets()), since) != nil {
			return nil // the mark stays
		}
		return os.Remove(mark)
	}, nil
}

func (r *run) scrubCache(s *scrubber, since time.Time) error {
	if s.inSettings.Empty() {
		return nil
	}
	return eachWritten(context.Background(), r.cache.data(), since, withinLevels(2), func(f written) error {
		found, err := s.find(f)
		if err != nil || len(found.secrets) == 0 {
			return err
		}
		return f.clear(found)
	})
}

// withinLevels returns a test for the paths that have at most n parts.
func withinLevels(n int) func(name string) bool {
	return func(name string) bool { return strings.Count(name, "/") < n }
}

// isMarked reports whether a cache has a mark.
func isMarked(cache string) bool {
	marks, _ := os.ReadDir(filepath.Join(cache, cacheMarks))
	return len(marks) > 0
}

// splitSecrets divides the secrets of Setup into those that the work is handed too, and the rest.
func splitSecrets(forSetup, forWork accessValues) (both, setupOnly []redact.Secret) {
	handed := map[string]bool{}
	for _, s := range forWork.secrets() {
		handed[s.Value] = true
	}
	for _, s := range forSetup.secrets() {
		if handed[s.Value] {
			both = append(both, s)
		} else {
			setupOnly = append(setupOnly, s)
		}
	}
	return both, setupOnly
}

// setupScrub is the clearing of secrets from what one run of Setup wrote.
type setupScrub struct {
	*run
	hidden  *scrubber // what the work must not find
	handed  *scrubber // what it is handed itself
	putBack []string
}

// scrubSetup clears the secrets of Setup from what it has written in the checkout
// and the home folder since a time. A value that the work is handed too stays,
// and then what Setup made serves this job only.
func (r *run) scrubSetup(ctx context.Context, access accessValues, since time.Time) error {
	if err := r.removeFromHome(slices.Collect(maps.Keys(access.homeFiles))...); err != nil {
		return err
	}
	s := &setupScrub{run: r, hidden: newScrubber(r.setupOnly), handed: newScrubber(r.handedToBoth)}
	if r.job.Kind == KindSetup {
		s.hidden = newScrubber(access.secrets())
	}
	err := eachWritten(ctx, r.home(), since, withinLevels(3), func(f written) error { return s.entry(ctx, f, "~/") })
	if err == nil {
		err = eachWritten(ctx, r.dir, since, r.mayBeSettings, func(f written) error { return s.entry(ctx, f, "") })
	}
	if err != nil {
		return fmt.Errorf("clearing secrets from what setup wrote: %w", err)
	}
	return r.checkout.PutBack(ctx, s.putBack)
}

// mayBeSettings is false for most of what lies in the folders that Setup made, such as node_modules.
func (r *run) mayBeSettings(name string) bool {
	dir, base := path.Split(name)
	return dir == "" || r.checkout.TracksFolder(path.Clean(dir)) || strings.HasPrefix(base, ".env") ||
		base == "config" && strings.Contains("/"+dir, "/.git/")
}

// entry clears one entry of the checkout, or of the home folder if place is "~/".
func (s *setupScrub) entry(ctx context.Context, f written, place string) error {
	isTracked := place == "" && s.checkout.TracksFile(f.name)
	if place == "" && f.info.IsDir() && s.checkout.TracksFolder(f.name) {
		return nil
	}
	find := func(with *scrubber) (finding, error) {
		found, err := with.find(f)
		if isTracked && len(found.secrets) > 0 {
			found.secrets = s.notCommitted(ctx, f.name, found.secrets)
		}
		return found, err
	}
	stays, err := find(s.handed)
	if err != nil {
		return err
	}
	s.setupIsPrivate = s.setupIsPrivate || len(stays.secrets) > 0
	found, err := find(s.hidden)
	if err != nil || len(found.secrets) == 0 {
		return err
	}
	note := func(outcome string) {
		fmt.Fprintln(s.log, oneLine(s.redact(fmt.Sprintf("setup wrote the value of %s to %s%s, %s", found.secrets[0].Name, place, f.name, outcome))))
	}
	switch {
	case isTracked: // with a mask in it, it could become part of a change
		note("which is put back")
		s.putBack = append(s.putBack, f.name)
		return nil
	case found.mask == nil:
		note("which is removed")
	default:
		note("where it is masked")
	}
	return f.clear(found)
}

// notCommitted leaves out the secrets that a file held before the job, which are not the job's doing.
func (r *run) notCommitted(ctx context.Context, name string, found []redact.Secret) []redact.Secret {
	before, err := r.cfg.Workspace.ReadFile(ctx, r.job.Commit, name)
	if err != nil {
		return found
	}
	held, _, _ := r.secrets.FindUnpacking(bytes.NewReader(before)) // bytes can always be read
	return slices.DeleteFunc(found, func(s redact.Secret) bool {
		return strings.Contains(name, s.Value) || slices.ContainsFunc(held, func(old redact.Secret) bool { return old.Value == s.Value })
	})
}
