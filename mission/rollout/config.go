package rollout

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
)

const defaultParallel = 4

// Config says where a plan is rolled out, and how.
type Config struct {
	// Mission is what each repository's run gets. Its Budget is that of all of them
	// together, over all resumes. Its Repo, Resume, Confirm and SharedBudget are not
	// used, and Amend, Uncommitted and Wait must be unset. Its callbacks are called by several runs at once.
	Mission mission.Config
	// Repos are paths and URLs, as from [ReadList]. A resume needs them only
	// if they hold credentials; see [Report.NeedsList].
	Repos []string
	// Resume names a stored rollout to go on with. The goal, the contract and the plan must be its own.
	Resume string
	// Parallel is how many repositories are under way at once, each with
	// Mission.Parallel workers. The default is 4, or on a resume what it was.
	Parallel int
	// PullRequests opens or updates one for each repository that changed. A resume keeps it on.
	PullRequests bool

	// Confirm, if set, is asked once, before a new rollout is stored. False ends with [mission.ErrDeclined].
	Confirm func(context.Context, Preview) (bool, error)
	// Started, if set, is told how the rollout stands once it is stored, before any work.
	Started func(Report)
	// Finished, if set, is told of each repository whose turn has ended, one call at a time.
	Finished func(RepoReport)
}

func (c Config) check() error {
	switch {
	case c.Parallel < 0:
		return invalid.Errorf("the number of repositories at once is %d: it cannot be negative", c.Parallel)
	case len(c.Repos) == 0 && c.Resume == "":
		return invalid.Errorf("Config.Repos is empty: give a path or a URL for each repository")
	case c.Mission.Amend != nil:
		return invalid.Errorf("a rollout cannot be amended: amend the run of one repository, or start a new rollout")
	case c.Mission.Uncommitted:
		return invalid.Errorf("a rollout cannot start from working trees, whose untracked files one confirmation could not show: commit the changes")
	case c.Mission.Wait:
		return invalid.Errorf("a rollout cannot wait, as parked repositories would hold up the rest: let it end, decide, and resume it")
	}
	return nil
}

// forRepo returns the configuration of a new run on one repository.
func (c Config) forRepo(e entry) mission.Config {
	cfg := c.Mission
	cfg.Repo = e.address
	cfg.Resume = ""
	cfg.Confirm = nil
	cfg.SharedBudget = nil
	return cfg
}

// describe returns the first record of a rollout on entries.
func (c Config) describe(entries []entry) created {
	m := c.Mission
	first := created{
		Version: version, Owner: m.Owner, Goal: spec.Sum([]byte(m.Goal)), Contract: spec.Sum([]byte(m.Contract)),
		PlanDigest: m.PlanDigest, Base: m.Base, HadCredentials: slices.ContainsFunc(entries, entry.hasCredential),
	}
	for _, e := range entries {
		first.Repos = append(first.Repos, e.repo)
	}
	return first
}

// differences names what a resume gives otherwise than the rollout began with.
func (c created) differences(given created) (differ []string) {
	for what, same := range map[string]bool{
		"the goal": given.Goal == c.Goal, "the contract": given.Contract == c.Contract, "the plan": given.PlanDigest == c.PlanDigest,
		"the base": given.Base == "" || given.Base == c.Base,
		"the list": len(given.Repos) == 0 || slices.Equal(slices.Sorted(slices.Values(given.Repos)), slices.Sorted(slices.Values(c.Repos))),
	} {
		if !same {
			differ = append(differ, what)
		}
	}
	slices.Sort(differ)
	return differ
}
