package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// A result goes into a model's context, so lists and texts are cut.
const (
	maxListed = 30
	maxText   = 2000
)

func head[T any](list []T) []T { return list[:min(len(list), maxListed)] }

type budgetView struct {
	Budget tier.USD `json:"budget_usd"`
	Left   tier.USD `json:"budget_left_usd"`
}

// budgetView also returns the session's runs.
func (s *session) budgetView(ctx context.Context) (budgetView, []string, error) {
	status, err := s.budget.Status(ctx)
	limit := cmp.Or(s.cfg.Mission.Budget, status.Limit, mission.DefaultBudget())
	return budgetView{Budget: limit, Left: limit.Sub(status.Spent)}, status.Runs, err
}

type guideView struct {
	Repo      string    `json:"repo"`
	Setup     []string  `json:"setup"`
	Guards    []string  `json:"guards"`
	Protect   []string  `json:"protect,omitempty"`
	Unprotect []string  `json:"unprotect,omitempty"`
	LeastTier tier.Tier `json:"least_tier,omitempty"`
	// CommandsPark says that each command unit waits for a person.
	CommandsPark bool `json:"commands_park"`
	budgetView
}

func (c Config) guideView(budget budgetView) guideView {
	repo, _ := workspace.CleanURL(c.Mission.Repo) // one that is not valid fails each run, with the reason
	return guideView{
		Repo: repo, Setup: c.Settings.Setup, Guards: c.Settings.Guards, Protect: c.Settings.Protect,
		Unprotect: c.Unprotect, LeastTier: c.Settings.Tier, CommandsPark: !c.AllowCommands, budgetView: budget,
	}
}

type previewView struct {
	Base string `json:"base"`
	// LeftOut are the person's uncommitted changes, which the run will not see.
	LeftOut   []string      `json:"uncommitted_and_left_out,omitempty"`
	Guards    []string      `json:"guards"`
	UnitCount int           `json:"unit_count"`
	Units     []unitPreview `json:"units"`
	Warnings  []string      `json:"warnings,omitempty"`
	budgetView
}

type unitPreview struct {
	ID    string    `json:"id"`
	Tier  tier.Tier `json:"tier"`
	Model string    `json:"model,omitempty"`
	Parks string    `json:"parks,omitempty"`
}

func viewPreview(p mission.Preview, budget budgetView) previewView {
	view := previewView{Base: p.Base, LeftOut: head(p.Uncommitted), Guards: p.Guards, UnitCount: len(p.Units), Warnings: head(p.Warnings), budgetView: budget}
	for _, u := range head(p.Units) {
		view.Units = append(view.Units, unitPreview{ID: u.ID, Tier: u.Tier, Model: u.Model, Parks: u.Parks})
	}
	return view
}

type sessionView struct {
	Runs []runLine `json:"runs"`
	budgetView
}

type runLine struct {
	Run    string         `json:"run"`
	Status mission.Status `json:"status"`
	Title  string         `json:"title"`
	Branch string         `json:"branch,omitempty"`
	Cost   tier.USD       `json:"cost_usd"`
}

type runView struct {
	Run    string         `json:"run"`
	Status mission.Status `json:"status"`
	Origin fault.Origin   `json:"origin,omitempty"`
	Error  string         `json:"error,omitempty"`
	Next   string         `json:"next"`
	Branch string         `json:"branch,omitempty"`
	Commit string         `json:"commit,omitempty"`
	Cost   tier.USD       `json:"cost_usd"`
	budgetView
	Unmetered bool `json:"unmetered,omitempty"`
	// Counts covers all units, and Units starts with those that need a look.
	Counts   map[mission.Status]int `json:"counts"`
	Units    []unitView             `json:"units"`
	Warnings []string               `json:"warnings,omitempty"`
}

type unitView struct {
	ID       string           `json:"id"`
	Status   mission.Status   `json:"status"`
	Step     mission.Step     `json:"step,omitempty"`
	Attempts int              `json:"attempts,omitempty"`
	Evidence mission.Evidence `json:"evidence,omitempty"`
	Error    string           `json:"error,omitempty"`
	// Summary and Question are an agent's words, which nothing has checked.
	Summary   string   `json:"agent_summary,omitempty"`
	Question  string   `json:"question,omitempty"`
	Parked    string   `json:"waits_for_person,omitempty"`
	Contested []string `json:"contested,omitempty"`
	LostTests []string `json:"lost_tests,omitempty"`
}

func viewRun(r mission.Report, budget budgetView) runView {
	view := runView{
		Run: r.Run, Status: r.Status, Origin: r.Origin, Error: words.Clip(r.Error, maxText), Next: next(r), Branch: r.Branch, Commit: r.Commit,
		Cost: r.Cost, budgetView: budget, Unmetered: r.Unmetered, Counts: map[mission.Status]int{}, Warnings: head(r.Warnings),
	}
	reasons := map[string]string{}
	for _, p := range r.Parked {
		if !p.Approved && p.Question == "" {
			reasons[p.Unit] = p.Reason
		}
	}
	units := slices.Concat(r.Units, r.Milestones)
	for _, u := range units {
		view.Counts[u.Status]++
	}
	slices.SortStableFunc(units, func(a, b mission.UnitReport) int { return interest(b) - interest(a) })
	for _, u := range head(units) {
		view.Units = append(view.Units, unitView{
			ID: u.ID, Status: u.Status, Step: u.Step, Attempts: u.Attempts, Evidence: u.Evidence, Error: words.Clip(u.Error, maxText),
			Summary: words.Clip(u.Summary, maxText/4), Question: u.Question, Parked: reasons[u.ID], Contested: head(u.Contested), LostTests: head(u.LostTests),
		})
	}
	return view
}

func interest(u mission.UnitReport) int {
	switch {
	case u.Status == mission.Parked:
		return 3
	case u.Status == mission.Failed || u.NeedsReader():
		return 2
	case u.Step != "":
		return 1
	}
	return 0
}

// next tells the calling model what it can do now.
func next(r mission.Report) string {
	asks := slices.ContainsFunc(r.Parked, func(p mission.ParkedUnit) bool { return !p.Approved && p.Question != "" })
	undecided := slices.ContainsFunc(r.Parked, func(p mission.ParkedUnit) bool { return !p.Approved })
	switch {
	case r.Successor != "":
		return "The person has taken this run over. Leave it to them."
	case asks:
		return "An agent has a question. Call answer, after asking the person if it is theirs to decide."
	case r.Status == mission.Running:
		return "Call status with wait_seconds until it ends."
	case r.Status == mission.Delivered:
		return "Read the diff, and tell the person the branch."
	case r.Cause == fault.Budget:
		return "The budget is spent, for every run of this server. Tell the person: only they can raise it."
	case undecided:
		return fmt.Sprintf("Only the person can approve or reject. Ask them to run `muster status %s` in a terminal and decide there, then call resume.", r.Run)
	case r.Status == mission.Refused:
		return "The same plan would be refused again. Mend it and start a new run, or tell the person."
	case r.Status == mission.Failed && r.Origin != fault.Infra:
		return "Read the errors, the logs and the diffs. Call resume for fresh attempts, or start a mended plan."
	}
	return "Call resume."
}
