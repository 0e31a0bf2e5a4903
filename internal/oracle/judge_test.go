package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/gittest"
)

// A report is what the oracle reads of `muster run --json`.
type report struct {
	Run        string
	Status     string
	Error      string
	Branch     string
	Commit     string
	Units      []outcome
	Milestones []outcome
	Parked     []parked
	Passed     []passed
}

type outcome struct {
	ID       string
	Status   string
	Attempts int
	Error    string
}

type parked struct {
	Task string `json:"task_id"`
	Unit string
}

type passed struct {
	Unit    string
	Command string
	RanOn   string `json:"ran_on"`
}

func (r report) outcomes() map[string]outcome {
	byID := map[string]outcome{}
	for _, o := range slices.Concat(r.Units, r.Milestones) {
		byID[o.ID] = o
	}
	return byID
}

// done returns the units and milestones that the report shows as green.
func (r report) done() map[string]bool {
	done := map[string]bool{}
	for id, o := range r.outcomes() {
		done[id] = o.Status == "delivered" || o.Status == "skipped"
	}
	return done
}

// The three ways in which a run can be wrong.
const (
	wrongGreen  = "wrong green"
	blamed      = "blamed"
	wrongEffect = "effect"
)

// A judge holds the reports of one run against its plan and its repository.
type judge struct {
	plan   *plan
	strict map[string]string
	repo   *gittest.Repo
	clones *clones
	found  map[string]bool
}

func (j *judge) find(kind, format string, args ...any) {
	j.found[kind+": "+fmt.Sprintf(format, args...)] = true
}

// findings returns what was wrong, sorted by kind.
func (j *judge) findings() []string { return slices.Sorted(maps.Keys(j.found)) }

func (j *judge) prove(commit, command string) error {
	_, err := j.clones.run(commit, cmp.Or(j.strict[command], command))
	return err
}

// tip returns the commit that a report speaks of. With no branch, that is the base.
func (j *judge) tip(r report) string {
	return j.repo.Git("rev-parse", cmp.Or(r.Branch, "main"))
}

// delivered reports whether a commit is in the history of the tip.
func (j *judge) delivered(r report, commit string) bool {
	return slices.Contains(strings.Fields(j.repo.Git("rev-list", j.tip(r))), commit)
}

// green proves again all that the report shows as green, and returns whether every proof held.
func (j *judge) green(r report) (held bool) {
	tip := j.tip(r)
	if r.Branch != "" && r.Commit != tip {
		j.find(wrongGreen, "the report names %s, but the branch is at %s", r.Commit, tip)
	}
	done := r.done()
	held = true
	for _, o := range j.plan.obligations(done) {
		if o.once {
			continue
		}
		err := j.prove(tip, o.command)
		if err != nil {
			held = false
			j.find(wrongGreen, "%s fails in a new clone: %v", o, err)
		}
	}
	files := j.repo.Files(tip)
	for _, u := range j.plan.Units {
		if !done[u.ID] && r.Status == "delivered" {
			j.find(wrongGreen, "the run is delivered, but %s is not", u.ID)
		}
		landed := slices.Contains(files, u.writes)
		if done[u.ID] && u.writes != "" && !landed {
			j.find(wrongGreen, "%s is delivered, but its change is not on the branch", u.ID)
		}
		if !done[u.ID] && landed {
			j.find(wrongGreen, "%s is not delivered, but its change is on the branch", u.ID)
		}
		if done[u.ID] && u.generated != "" && j.prove(tip, "git diff --exit-code -- "+u.generated) != nil {
			j.find(wrongGreen, "setup changes the delivered %s", u.generated)
		}
	}
	return held
}

// record compares the report's list of what passed with the set that the plan implies.
func (j *judge) record(r report) {
	due := j.plan.obligations(r.done())
	var listed []obligation
	for _, p := range r.Passed {
		o := obligation{unit: p.Unit, command: p.Command, once: p.RanOn != ""}
		listed = append(listed, o)
		switch {
		case !slices.Contains(due, o):
			j.find(wrongGreen, "the report lists %s, which is not due", o)
		case !o.once:
		case !j.delivered(r, p.RanOn):
			j.find(wrongGreen, "%s ran on %s, which was not delivered", o, p.RanOn)
		case j.prove(p.RanOn, p.Command) != nil:
			j.find(wrongGreen, "%s fails on %s, where it ran", o, p.RanOn)
		}
	}
	for _, o := range due {
		if !slices.Contains(listed, o) {
			j.find(wrongGreen, "the report does not list %s", o)
		}
	}
}

// blame looks for right work that was not delivered, or that paid for another's fault.
func (j *judge) blame(r report) {
	done := r.done()
	outcomes := r.outcomes()
	for _, u := range j.plan.Units {
		o := outcomes[u.ID]
		if u.role == wrong || done[u.rival] || !j.plan.ready(u.ID, done) {
			continue
		}
		// These wait for a person, and are judged in a later report.
		if u.parks() && o.Status == "parked" || u.slow && o.Status == "failed" {
			continue
		}
		allowed := 1
		if u.role == mended || u.slow {
			allowed = 2
		}
		if !done[u.ID] {
			j.find(blamed, "%s is %s: %q", u.ID, o.Status, o.Error)
		} else if o.Attempts > allowed {
			j.find(blamed, "%s took %d attempts", u.ID, o.Attempts)
		}
	}
	for _, m := range j.plan.Milestones {
		o := outcomes[m.ID]
		if j.plan.ready(m.ID, done) && !done[m.ID] {
			j.find(blamed, "%s is %s: %q", m.ID, o.Status, o.Error)
		}
	}
}

// effects holds what the server saw against the last report of a run.
func (j *judge) effects(r report, world *server) {
	done := r.done()
	for _, u := range j.plan.Units {
		if u.Access == nil {
			continue
		}
		starts := world.startsOf(u.ID)
		if done[u.ID] && len(starts) != 1 || !done[u.ID] && len(starts) != 0 {
			j.find(wrongEffect, "%s is %s, and ran %d times", u.ID, r.outcomes()[u.ID].Status, len(starts))
		}
		for _, s := range starts {
			j.start(r, u, s)
		}
	}
}

func (j *judge) start(r report, u *unit, s start) {
	if !j.delivered(r, s.commit) {
		j.find(wrongEffect, "%s ran on %s, which was not delivered", u.ID, s.commit)
		return
	}
	for _, guard := range j.plan.Guards {
		if j.prove(s.commit, guard) != nil {
			j.find(wrongEffect, "%s ran on %s, where the guard %q fails", u.ID, s.commit, guard)
		}
	}
	build, err := j.clones.run(s.commit, digestBuild)
	if err != nil || build != s.build {
		j.find(wrongEffect, "%s saw another dist than a new clone of %s has", u.ID, s.commit)
	}
}
