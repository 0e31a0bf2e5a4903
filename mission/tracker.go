package mission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// Event is a committed record of a run. Its types and their data are listed in
// docs/formats.md; a [Tracker] reads them all.
type Event struct {
	Run string `json:"run"`
	ledger.Record
	// Replayed marks the earlier events that a resume hands to [Config.Observe].
	Replayed bool `json:"replayed,omitempty"`
}

// Tracker folds the events of one run, in order, into a [Report]. Its zero
// value is ready. It is not safe for concurrent use.
type Tracker struct {
	report   Report
	spending journal.Spending
	units    []*tracked
	byTask   map[string]*tracked
	line     land.State
	// delivered is how much of the line the branch holds.
	delivered int
}

type tracked struct {
	UnitReport
	milestone  bool
	gated      bool // it has parked
	supersedes []string
}

// Apply folds an event in, and returns a line that tells a person of it. Most
// events have none, nor has the progress of a T0 unit. The line may hold any
// text that a worker printed.
func (t *Tracker) Apply(e Event) (line string) {
	if err := t.apply(e.Record, &line); err != nil {
		t.report.Warnings = append(t.report.Warnings, err.Error())
	}
	return line
}

func (t *Tracker) apply(rec ledger.Record, line *string) error {
	r := &t.report
	switch rec.Type {
	case journal.TypeCreated:
		return journal.Decode(rec, r.describe)
	case journal.TypeOpened:
		return journal.Decode(rec, r.open)
	case journal.TypeEnded:
		t.idle()
		return r.end(rec)
	case journal.TypeClosed:
		return journal.Decode(rec, func(c journal.Closed) { r.Successor = c.Successor })
	case journal.TypeInherited:
		r.Status = Interrupted
	case journal.TypeWarning:
		return journal.Decode(rec, func(w journal.Warning) { r.Warnings, *line = append(r.Warnings, w.Message), "warning: "+w.Message })
	case journal.TypeStored:
		return journal.Decode(rec, t.store)
	case journal.TypeFinished:
		return journal.Decode(rec, func(f journal.Finished) {
			if i := slices.IndexFunc(r.Missions, func(m MissionReport) bool { return m.ID == f.Mission }); i >= 0 {
				r.Missions[i].Commit = f.Commit
			}
		})
	case journal.TypeRuling:
		return journal.Decode(rec, func(v journal.Ruling) {
			r.Rulings = append(r.Rulings, Ruling{v.Mission, v.Unit, v.Decision})
			*line = fmt.Sprintf("council: %s on %s", v.Decision.Verdict, cmp.Or(v.Unit, v.Mission))
			if v.Decision.Unreached {
				*line = "council: too few votes on " + cmp.Or(v.Unit, v.Mission)
			}
			for _, vote := range v.Decision.Votes {
				*line += fmt.Sprintf("\n  %s: %s: %s", vote.Member, cmp.Or(string(vote.Verdict), "no vote"), cmp.Or(vote.Reason, vote.Error))
			}
		})
	case journal.TypeWorking:
		return journal.Decode(rec, func(w journal.Working) {
			r.Unmetered = r.Unmetered || w.Unmetered
			if u := t.unit(w.Task); u != nil {
				u.Model, u.CacheMiss = w.Model, cmp.Or(w.CacheMiss, u.CacheMiss)
			}
		})
	case journal.TypeVetted:
		return journal.Decode(rec, func(v journal.Vetted) {
			if u := t.unit(v.Task); u != nil {
				u.OwnTests = v.OwnTests
			}
		})
	case journal.TypeMoved:
		return journal.Decode(rec, func(m journal.Moved) { *line = t.move(m.Move) })
	case journal.TypeDelivered:
		return journal.Decode(rec, func(d journal.Delivered) {
			r.Branch, r.Commit = d.Branch, d.Commit
			for ; t.delivered < min(d.Units, len(t.line.Line)); t.delivered++ {
				u := t.unit(t.line.Line[t.delivered].Unit)
				u.Status, u.Step = Delivered, ""
			}
		})
	case journal.TypeFlaky:
		return journal.Decode(rec, func(f journal.Flaky) {
			if !slices.Contains(r.Flaky, f.Command) {
				r.Flaky, *line = append(r.Flaky, f.Command), fmt.Sprintf("flaky: `%s` failed and then passed on %.12s", f.Command, f.Commit)
			}
		})
	case journal.TypeReserved:
		return journal.Decode(rec, func(v journal.Reserved) {
			t.spending.Reserve(v)
			t.charge(v, v.Worst)
		})
	case journal.TypeSettled:
		return journal.Decode(rec, func(s journal.Settled) {
			v := t.spending.Settle(s)
			t.charge(v, s.Cost.Sub(v.Worst))
		})
	case swarm.EventOpened:
		return journal.Decode(rec, func(e swarm.Event) { t.reopen(e.Spec) })
	default:
		if strings.HasPrefix(rec.Type, "task.") {
			return journal.Decode(rec, func(e swarm.Event) { *line = t.task(rec, e) })
		}
	}
	return nil
}

func (r *Report) describe(m journal.Meta) {
	r.Run, r.Goal, r.Repo, r.Owner, r.Started = m.Run, m.Goal, m.Repo, m.Owner, m.Created
	r.Base, r.BaseRef, r.DefaultBranch = m.Base, m.BaseRef, m.DefaultBranch
	if n := len(m.Ancestors); n > 0 {
		r.Parent = m.Ancestors[n-1]
	}
}

func (r *Report) open(o journal.Opened) {
	r.Status, r.Origin, r.Error, r.Ended = Running, "", "", Report{}.Ended
	r.Budget, r.Agent, r.Sandbox = o.Budget, o.Agent, o.Sandbox
}

func (r *Report) end(rec ledger.Record) error {
	return journal.Decode(rec, func(e journal.Ended) {
		r.Status, r.Origin, r.Error, r.Ended = Status(e.Status), e.Origin, e.Error, rec.Time
	})
}

func (t *Tracker) store(s journal.Stored) {
	t.report.Missions = append(t.report.Missions, MissionReport{ID: s.Mission, Hash: s.Hash, Guards: s.Guards})
	if t.byTask == nil {
		t.byTask = make(map[string]*tracked, len(s.Units))
	}
	for _, o := range s.Units {
		u := &tracked{
			UnitReport: UnitReport{ID: o.ID, Status: Pending, Model: o.Model, Mission: s.Mission, Tier: o.Tier, Needs: o.Needs, Proofs: o.Proofs},
			milestone:  o.Milestone, supersedes: o.Supersedes,
		}
		t.units, t.byTask[s.Mission+"/"+o.ID] = append(t.units, u), u
	}
}

// unit returns the unit or milestone that a task belongs to, or nil.
func (t *Tracker) unit(task string) *tracked {
	if u := t.byTask[task]; u != nil {
		return u
	}
	return t.byTask[task[:max(0, strings.LastIndexByte(task, '/'))]]
}

func (t *Tracker) charge(v journal.Reserved, amount tier.USD) {
	if t.report.CostByModel == nil {
		t.report.CostByModel = map[string]tier.USD{}
	}
	t.report.CostByModel[v.Model] = t.report.CostByModel[v.Model].Add(amount)
	if u := t.unit(v.Task); u != nil {
		u.Cost = u.Cost.Add(amount)
	}
}

func (t *Tracker) move(m land.Move) (line string) {
	for _, e := range t.line.Line[m.Keep:] {
		t.unit(e.Unit).Commit = ""
	}
	for _, e := range m.Landed {
		t.unit(e.Unit).Commit = e.Commit
	}
	t.line.Apply(m)
	for _, r := range m.Evicted {
		t.unit(r.Unit).Step = ""
	}
	if len(m.Evicted) > 0 && m.Evicted[0].Broke != nil {
		line = fmt.Sprintf("rewound past %s, which broke `%s`", t.unit(m.Evicted[0].Unit).ID, m.Evicted[0].Broke.Proof.Command)
	}
	return line
}

// reopen follows the scheduler, for which what failed or was in flight is
// pending again on a resume.
func (t *Tracker) reopen(mission string) {
	t.idle()
	for _, u := range t.units {
		if u.Mission == mission && u.Status == Failed {
			u.Status, u.Origin, u.Error = Pending, "", ""
		}
	}
}

// idle notes that nothing is in flight.
func (t *Tracker) idle() {
	for _, u := range t.units {
		if u.Step != Landed {
			u.Step = ""
		}
	}
}

// Report returns how the run stands after the events so far. It shares
// nothing that a later Apply changes.
func (t *Tracker) Report() Report {
	r := t.report
	r.Cost = t.spending.Total.Add(tier.Dollars(0))
	r.CostByModel, r.Missions = maps.Clone(r.CostByModel), slices.Clone(r.Missions)
	r.Units = make([]UnitReport, 0, len(t.units))
	superseded := map[*tracked]string{}
	for _, u := range t.units {
		for _, task := range u.supersedes {
			if u.Commit != "" {
				superseded[t.byTask[task]] = u.ID
			}
		}
	}
	stuck := map[*tracked]bool{}
	for _, u := range t.units {
		view := u.UnitReport
		if view.SupersededBy = superseded[u]; u.Status == Pending && t.stuck(u, stuck) {
			view.Status = Blocked
		}
		if u.milestone {
			r.Milestones = append(r.Milestones, view)
		} else {
			r.Units = append(r.Units, view)
		}
	}
	return r
}

// stuck reports whether u, or something that it waits for, failed or was rejected.
func (t *Tracker) stuck(u *tracked, known map[*tracked]bool) bool {
	if u.Status != Pending || u.Step != "" {
		return u.Status == Failed || u.Status == Rejected
	}
	stuck, ok := known[u]
	if !ok {
		stuck = slices.ContainsFunc(u.Needs, func(need string) bool { return t.stuck(t.byTask[u.Mission+"/"+need], known) })
		known[u] = stuck
	}
	return stuck
}
