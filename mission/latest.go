package mission

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/internal/reponame"
)

// LatestRun is the run that `latest` names in some place.
type LatestRun struct {
	Run  string `json:"run"`
	Repo string `json:"repo"`
	// OtherRepos is set if Run is a guess: the place has no run of its own, and
	// these repositories have runs too. Nothing should be decided or started on it.
	OtherRepos []string `json:"other_repos,omitempty"`
}

// LatestIn returns the newest run of the repository at place, which is a folder
// in it or its URL. A clone's runs are those on any of its working trees, and
// those on the URL of one of its remotes. If place is in no repository, or that
// has no run, it returns the newest of all. If a run that cannot be read is
// newer than the answer, its error is returned.
func (r *Runs) LatestIn(ctx context.Context, place string) (LatestRun, error) {
	all, unreadable, err := r.newestFirst(ctx)
	if err != nil {
		return LatestRun{}, err
	}
	repos := reponame.New(r.cfg.Env)
	own := repos.OfPlace(ctx, place)
	var latest LatestRun
	var seen []string
	for _, run := range all {
		name := repos.OfAddress(ctx, run.Repo)
		if slices.Contains(own, name) {
			latest = LatestRun{Run: run.Run, Repo: run.Repo}
			break
		}
		switch {
		case latest.Run == "":
			latest = LatestRun{Run: run.Run, Repo: run.Repo}
		case slices.Contains(seen, name):
			continue
		default:
			latest.OtherRepos = append(latest.OtherRepos, run.Repo)
		}
		seen = append(seen, name)
	}
	for run, err := range unreadable {
		// Ids sort by the second in which they were made.
		if run >= latest.Run[:strings.LastIndexByte(latest.Run, '-')+1] {
			return LatestRun{}, err
		}
	}
	if latest.Run == "" {
		return LatestRun{}, invalid("%w: there is no run yet", ErrUnknownRun)
	}
	return latest, ctx.Err()
}

// newestFirst returns the first record of each run, and why any run's cannot be read.
func (r *Runs) newestFirst(ctx context.Context) (all []event.Created, unreadable map[string]error, err error) {
	ids, err := r.cfg.Ledger.Runs(ctx)
	if err != nil {
		return nil, nil, err
	}
	unreadable = map[string]error{}
	for _, run := range slices.Backward(ids) {
		switch meta, err := r.meta(ctx, run); {
		case err == nil:
			all = append(all, meta)
		case !errors.Is(err, ErrUnknownRun):
			unreadable[run] = err
		}
	}
	slices.SortStableFunc(all, func(a, b event.Created) int { return b.Created.Compare(a.Created) })
	return all, unreadable, nil
}
