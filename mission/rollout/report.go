package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Report is how a rollout stands.
type Report struct {
	Rollout string `json:"rollout"`
	// Status is [mission.Delivered] if every repository's is. Otherwise it is running
	// or interrupted, or with Origin and Cause that of the repository which most needs a look.
	Status mission.Status `json:"status"`
	Origin fault.Origin   `json:"origin"`
	Cause  fault.Cause    `json:"cause,omitempty"`
	// Cost and Budget are those of all the repositories together.
	Cost   tier.USD `json:"cost_usd"`
	Budget tier.USD `json:"budget_usd"`
	// Unmetered is set if an agent ran whose cost is not in Cost.
	Unmetered bool `json:"unmetered,omitempty"`
	// NeedsList says that the list had credentials. They are not stored, so a resume must be given it again.
	NeedsList bool `json:"needs_list,omitempty"`
	// Repos are in the order of the list.
	Repos []RepoReport `json:"repos"`
}

// RepoReport is how one repository stands.
type RepoReport struct {
	// Repo is its absolute path, or its URL without a credential.
	Repo string `json:"repo"`
	// Status is that of its run, or [mission.Pending] before that. It is
	// [mission.Failed] too if the run could not start, or lacks its pull request.
	Status mission.Status `json:"status"`
	Origin fault.Origin   `json:"origin"`
	Cause  fault.Cause    `json:"cause,omitempty"`
	Error  string         `json:"error,omitempty"`
	// Run is the id of its run, or of that run's last successor.
	Run    string `json:"run"`
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Unchanged says that it was delivered with nothing to change, and so needs no pull request.
	Unchanged   bool     `json:"unchanged,omitempty"`
	PullRequest string   `json:"pull_request,omitempty"`
	Cost        tier.USD `json:"cost_usd"`
	Unmetered   bool     `json:"unmetered,omitempty"`
}

// Status reports on a stored rollout, also while it is live in another process.
// Of cfg it uses what [mission.Open] does.
func Status(ctx context.Context, cfg mission.Config, id string) (Report, error) {
	s, err := locate(cfg, id)
	if err != nil {
		return Report{}, err
	}
	// Asked first, as one that ends in between has its end in the log.
	live, err := s.ledger.Leased(ctx, id)
	if err != nil {
		return Report{}, err
	}
	if err := s.load(ctx); err != nil {
		return Report{}, err
	}
	report, err := s.report(ctx)
	if live && report.Status == mission.Interrupted {
		report.Status = mission.Running
		report.Origin = ""
	}
	return report, err
}

// report is not to be called while repositories are under way in this process.
func (s *stored) report(ctx context.Context) (Report, error) {
	report := Report{Rollout: s.id, NeedsList: s.state.created.HadCredentials}
	budget, err := s.budget.Status(ctx)
	if err != nil {
		return report, err
	}
	report.Cost = budget.Spent
	report.Budget = budget.Limit
	for _, repo := range s.state.created.Repos {
		row, err := s.repoReport(ctx, repo)
		if err != nil {
			return report, err
		}
		report.Repos = append(report.Repos, row)
		report.Unmetered = report.Unmetered || row.Unmetered
	}
	worst := report.worst()
	if !s.state.unfinishedSince.IsZero() && worst.Status != mission.Delivered {
		worst = RepoReport{Status: mission.Interrupted, Origin: fault.Infra}
	}
	report.Status = worst.Status
	report.Origin = worst.Origin
	report.Cause = worst.Cause
	return report, nil
}

func (s *stored) repoReport(ctx context.Context, repo string) (RepoReport, error) {
	run, err := s.runOf(ctx, repo)
	state := s.repo(repo)
	row := RepoReport{
		Repo: repo, Status: run.Status, Origin: run.Origin, Cause: run.Cause, Error: run.Error,
		Run: run.Run, Branch: run.Branch, Commit: run.Commit, Unchanged: run.Status == mission.Delivered && !hasChange(run),
		PullRequest: state.published.URL, Cost: run.Cost, Unmetered: run.Unmetered,
	}
	// A person may have taken the run further since.
	if state.failed.Error != "" && run.Status != mission.Running && !run.Ended.After(state.failedAt) {
		row.Status = mission.Failed
		row.Origin = state.failed.Origin
		row.Cause = ""
		row.Error = state.failed.Error
	} else if run.Status == mission.Delivered && s.lacksPullRequest(repo, run) {
		row.Status = mission.Pending
	}
	return row, err
}

// runOf returns the report of a repository's run, which is pending and has no id if none is stored.
func (s *stored) runOf(ctx context.Context, repo string) (mission.Report, error) {
	last := mission.Report{Status: mission.Pending, Cost: tier.Dollars(0)}
	for id := s.repo(repo).run; id != ""; id = last.Successor {
		report, err := s.runs.Status(ctx, id)
		if isUnknown(err) {
			break
		}
		if err != nil {
			return last, err
		}
		last = report
	}
	return last, nil
}

func isUnknown(err error) bool { return errors.Is(err, mission.ErrUnknownRun) }

func hasChange(run mission.Report) bool { return run.Branch != "" && run.Commit != run.Base }

// lacksPullRequest reports whether the run should have one, and none shows it as it stands.
func (s *stored) lacksPullRequest(repo string, run mission.Report) bool {
	shown := s.repo(repo).published
	return s.state.opened.PullRequests && hasChange(run) && (shown.Commit != run.Commit || shown.Status != run.Status)
}

func (r Report) worst() RepoReport {
	return slices.MaxFunc(r.Repos, func(a, b RepoReport) int { return a.urgency() - b.urgency() })
}

// urgency ranks troubles in the order in which one run's status does.
func (r RepoReport) urgency() int {
	switch {
	case r.Status == mission.Delivered:
		return 0
	case r.Origin == fault.Infra:
		return 5
	case r.Cause == fault.Budget:
		return 4
	case r.Status == mission.Refused:
		return 3
	case r.Status == mission.Failed:
		return 2
	}
	return 1
}

// err returns the error of a rollout that has ended by itself.
func (r Report) err() error {
	left := slices.DeleteFunc(slices.Clone(r.Repos), func(row RepoReport) bool { return row.Status == mission.Delivered })
	if len(left) == 0 {
		return nil
	}
	worst := r.worst()
	err := fmt.Errorf("%d of %d repositories are not delivered; %s is %s", len(left), len(r.Repos), worst.Repo, worst.Status)
	switch {
	case worst.Origin == "":
		return fault.Errorf(fault.Policy, "%w: %w", err, mission.ErrParked)
	case worst.Cause == fault.Budget:
		err = fmt.Errorf("%w: %w", err, model.ErrBudget)
	default:
		err = fmt.Errorf("%w: %s", err, worst.Error)
	}
	return fault.Because(worst.Cause, fault.Wrap(worst.Origin, err))
}
