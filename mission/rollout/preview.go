package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/mission/pullrequest"
)

// Preview says what a rollout is about to do.
type Preview struct {
	Repos        []string `json:"repos"`
	Parallel     int      `json:"parallel"`
	PullRequests bool     `json:"pull_requests"`
	// First is the plan on the first repository on which it can start. Its MaxCost
	// is that of the whole rollout, and its Warnings name those that were passed over.
	First mission.Preview `json:"first"`
}

// DryRun checks the list, and says what [Run] would do. Like [mission.DryRun] it
// stores nothing, and runs no command and no model.
func DryRun(ctx context.Context, cfg Config, plan mission.Plan) (Preview, error) {
	if cfg.Resume != "" {
		return Preview{}, invalid.Errorf("a dry run cannot resume: the status of %s shows what is left of it", cfg.Resume)
	}
	entries, err := cfg.entries()
	if err != nil {
		return Preview{}, err
	}
	return preview(ctx, cfg, entries, plan)
}

func (c Config) entries() ([]entry, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	return parseEntries(c.Repos, c.Mission.Env)
}

// preview fails if the list or the plan is wrong, or if no repository could start.
func preview(ctx context.Context, cfg Config, entries []entry, plan mission.Plan) (Preview, error) {
	p := Preview{Repos: cfg.describe(entries).Repos, Parallel: cmp.Or(cfg.Parallel, defaultParallel), PullRequests: cfg.PullRequests}
	if err := checkEntries(ctx, cfg, entries); err != nil {
		return p, err
	}
	var firstErr error
	var passedOver []string
	for _, e := range entries {
		first, err := previewRepo(ctx, cfg, e, plan)
		if err == nil {
			p.First = first
			p.First.Warnings = append(passedOver, first.Warnings...)
			return p, nil
		}
		if ctx.Err() != nil || isWrongEverywhere(err) {
			return p, err
		}
		if firstErr == nil {
			firstErr = err
		}
		passedOver = append(passedOver, e.repo+" cannot start: "+err.Error())
	}
	return p, firstErr
}

func previewRepo(ctx context.Context, cfg Config, e entry, plan mission.Plan) (mission.Preview, error) {
	run := cfg.forRepo(e)
	if cfg.PullRequests {
		if _, err := pullrequest.Prepare(ctx, &run); err != nil {
			return mission.Preview{}, err
		}
	}
	return mission.DryRun(ctx, run, plan)
}

// isWrongEverywhere reports whether the plan has a mistake that does not depend on a repository's files.
func isWrongEverywhere(err error) bool {
	mistakes, _ := errors.AsType[mission.Mistakes](err)
	return slices.ContainsFunc(mistakes, func(m mission.Mistake) bool { return !strings.HasSuffix(m.Path, ".for_each") })
}
