package doctor

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/checkout"
	"github.com/muster/muster/mission/pullrequest"
	"github.com/muster/muster/tier"
)

// Level is how a check came out.
type Level string

// A run can start unless a check has failed. What is absent is not needed.
const (
	OK     Level = "ok"
	Absent Level = "absent"
	Warn   Level = "warn"
	Fail   Level = "fail"
)

// Check is one finding.
type Check struct {
	Name   string `json:"name"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func (c Check) failed() bool { return c.Level == Fail }

// Report is all the findings.
type Report struct {
	// Ready is set if no check has failed.
	Ready  bool    `json:"ready"`
	Checks []Check `json:"checks"`
}

// Run checks git, the state dir, the sandbox and its limits, keys, agents, the repository and
// its remote. cfg.Repo defaults to the working directory, and cfg.Models to the
// built-in ones. What is wrong is in the report: the only error is ctx's.
func Run(ctx context.Context, cfg mission.Config) (Report, error) {
	cfg.Repo = cmp.Or(cfg.Repo, ".")
	if len(cfg.Models) == 0 {
		cfg.Models = tier.Builtin()
	}
	checks := []Check{git(ctx), stateDir(cfg.StateDir)}
	// Without these, the repository could only repeat their failure.
	canOpen := !slices.ContainsFunc(checks, Check.failed)
	checks = append(checks, containment(ctx, cfg.Env)...)
	checks = append(checks, workers(ctx, cfg.Env, cfg.Models)...)
	if canOpen {
		repo := repository(ctx, "repository", cfg)
		checks = append(checks, repo)
		if !repo.failed() {
			checks = append(checks, remote(ctx, cfg)...)
		}
	}
	if ctx.Err() != nil {
		return Report{}, ctx.Err()
	}
	return Report{Ready: !slices.ContainsFunc(checks, Check.failed), Checks: checks}, nil
}

// remote checks what only a pull request needs, so none of its findings is a failure.
func remote(ctx context.Context, cfg mission.Config) (checks []Check) {
	cfg.Base = "HEAD" // so that unpushed commits are not held against the remote
	if checkout.Is(cfg.Repo) {
		if _, err := checkout.UseRemote(ctx, &cfg); err != nil {
			return []Check{{Name: "remote", Level: Absent, Detail: "none, so branches are delivered here, and --pr cannot be used"}}
		}
		c := repository(ctx, "remote", cfg)
		if c.failed() {
			c.Level = Warn
			return []Check{c}
		}
		checks = append(checks, c)
	}
	if _, err := pullrequest.Prepare(ctx, &cfg); err != nil {
		return append(checks, Check{Name: "--pr", Level: Absent, Detail: err.Error()})
	}
	return append(checks, Check{Name: "--pr", Level: OK, Detail: "there is a token for the forge's API"})
}
