package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// replayHistory appends results to the output file until enough commits count,
// or the history ends.
func replayHistory(ctx context.Context, o options, progress io.Writer) error {
	earlier, err := readResults(o.out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	done := map[string]bool{}
	counted := 0
	for _, r := range earlier {
		done[r.Commit] = true
		if r.Outcome != uncounted {
			counted++
		}
	}
	r, err := newReplayer(ctx, o)
	if err != nil {
		return err
	}
	commits, err := r.history.commits(ctx, o.from)
	if err != nil {
		return err
	}
	for _, c := range commits {
		if counted >= o.commits {
			break
		}
		if done[c.id] {
			continue
		}
		files, err := r.history.changedFiles(ctx, c.parent, c.id)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(files, isCode) {
			continue
		}
		res, err := r.replay(ctx, c)
		if err != nil {
			return fmt.Errorf("commit %s: %w", c.id, err)
		}
		err = appendResult(o.out, res)
		if err != nil {
			return err
		}
		if res.Outcome != uncounted {
			counted++
		}
		fmt.Fprintf(progress, "%.10s %s\n", c.id, res)
	}
	return nil
}

// replayer replays the commits of one repository, one at a time.
type replayer struct {
	options
	history history
	suite   suite
	// suiteFirst is set after a commit that did not count. Such commits come in
	// stretches, and the suite alone tells that sooner than a mission.
	suiteFirst bool
}

func newReplayer(ctx context.Context, o options) (*replayer, error) {
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return nil, err
	}
	o.dir = dir
	err = os.MkdirAll(dir, 0o700)
	if err != nil {
		return nil, err
	}
	h, err := copyHistory(ctx, o.repo, filepath.Join(dir, "repo.git"))
	if err != nil {
		return nil, err
	}
	return &replayer{options: o, history: h, suite: suite{o, h, map[string]bool{}}}, nil
}

func (r *replayer) replay(ctx context.Context, c commit) (result, error) {
	if r.suiteFirst {
		ok, err := r.suite.passesAround(ctx, c)
		if !ok {
			return result{Commit: c.id, Outcome: uncounted}, err
		}
	}
	res, err := r.runMission(ctx, c)
	if err != nil {
		return res, err
	}
	ok := res.Outcome == landed && res.passedBefore
	if !ok {
		ok, err = r.suite.passesAround(ctx, c)
	}
	r.suiteFirst = !ok
	if !ok {
		return result{Commit: c.id, Outcome: uncounted}, err
	}
	return res, nil
}

func (r *replayer) runMission(ctx context.Context, c commit) (result, error) {
	message, err := r.history.message(ctx, c)
	if err != nil {
		return result{}, err
	}
	cfg := mission.FromEnv()
	cfg.Goal = "Maintain the project."
	cfg.Repo = string(r.history)
	cfg.Base = c.parent
	cfg.StateDir = filepath.Join(r.dir, "state")
	cfg.Agent = author{r.history, c}
	cfg.Council = []council.Member{}
	cfg.NoCache = true
	plan := mission.Options{
		Setup: r.setup,
		Units: []mission.Unit{{ID: "commit", Prompt: message, Proofs: []string{r.test}}},
	}.Plan()
	report, runErr := mission.Run(ctx, cfg, plan)
	if ctx.Err() != nil {
		return result{}, ctx.Err()
	}
	res := resultOf(c, report, runErr)
	if res.Outcome != landed {
		return res, nil
	}
	differing, err := r.history.changedFiles(ctx, report.Commit, c.id)
	if len(differing) > 0 {
		res.Outcome = failed
		res.Reasons = []string{fmt.Sprintf("what was delivered differs from the commit in %q", differing)}
	}
	return res, err
}

func resultOf(c commit, report mission.Report, runErr error) result {
	res := result{Commit: c.id, Run: report.Run}
	var unit mission.UnitReport
	if len(report.Units) > 0 {
		unit = report.Units[0]
	}
	res.Attempts = unit.Attempts
	res.Evidence = unit.Evidence
	// A proof that failed before the change is either graded so, or among OwnTests.
	res.passedBefore = unit.Evidence != mission.ProofWasRed && len(unit.OwnTests) == 0
	res.Edits = unit.Edits
	res.LostTests = unit.LostTests
	switch {
	case runErr == nil:
		res.Outcome = landed
	case errors.Is(runErr, mission.ErrParked):
		res.Outcome = parked
		res.Reasons = unit.Contested
		if len(res.Reasons) == 0 {
			for _, p := range report.Parked {
				res.Reasons = append(res.Reasons, p.Reason)
			}
		}
	case report.Status == mission.Refused || report.Origin == fault.Policy || report.Cause == fault.Forbidden:
		res.Outcome = refused
		res.Reasons = []string{runErr.Error()}
	default:
		res.Outcome = failed
		res.Reasons = []string{runErr.Error()}
	}
	return res
}

// author is an agent that makes one commit's tree, whatever it is told.
type author struct {
	history history
	commit  commit
}

func (author) Profile() agent.Profile {
	return agent.Profile{Name: "replay", Models: tier.Registry{{ID: "replay", Provider: "replay", Tier: tier.T3, Local: true}}}
}

func (a author) Run(ctx context.Context, t agent.Task) (agent.Result, error) {
	err := a.history.write(ctx, a.commit, t.Dir)
	if err != nil {
		return agent.Result{}, err
	}
	// A commit may add a file that is ignored, as its author did with git add -f.
	added, err := a.history.git(ctx, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", a.commit.parent, a.commit.id)
	if err != nil || added == "" {
		return agent.Result{}, err
	}
	var output strings.Builder
	exit, err := t.Shell.Run(ctx, agent.Command{
		Args:   []string{"git", "--literal-pathspecs", "add", "-f", "--pathspec-from-file=-", "--pathspec-file-nul"},
		Stdin:  strings.NewReader(added),
		Stdout: io.Discard,
		Stderr: &output,
	})
	if err == nil && exit != 0 {
		err = fmt.Errorf("git add -f: %s", &output)
	}
	return agent.Result{}, err
}
