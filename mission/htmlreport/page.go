package htmlreport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/tier"
)

const (
	maxUnits = 2000
	// maxQuoted is shared among the units' diffs, logs and errors.
	maxQuoted = 12 << 20
	maxDiff   = 256 << 10
	maxLog    = 16 << 10
	maxText   = 8 << 10
	// maxListed bounds a list that may grow with the plan, such as a unit's needs.
	maxListed = 50
	maxPassed = 1000
)

// page is what the template shows.
type page struct {
	mission.Report
	Title, Tally, Spending string
	Elapsed                time.Duration
	// Shown are the units and milestones on the page, and Omitted counts the rest.
	Shown    []*unit
	Omitted  int
	Statuses []mission.Status
	// MorePassed counts what passed and is not listed.
	MorePassed int
	// Cautions head the page, and MoreCautions counts those that are left out.
	Cautions     []words.Caution
	MoreCautions int
	// OwnTests are the units with a proof that rests on tests of their own.
	OwnTests        []*unit
	Graph           graph
	Timeline        timeline
	ByUnit, ByModel []cost
	Logs            []output
}

// unit is a unit or a milestone.
type unit struct {
	mission.UnitReport
	Task                ids.Unit
	Name, Anchor        string
	Milestone, Critical bool
	Spent               string
	Took                time.Duration
	Waits               []*unit
	Setbacks            []string
	Checks              []check
	Logs                []output
	Diff                diff

	needs []*unit
	spans []*span
	end   time.Duration
	// after is the unit whose end let this one start.
	after *unit
}

// check is a proof, with what it printed.
type check struct {
	Command, Output string
	Own, Flaky      bool
}

type output struct{ Title, Text string }

// cost is one bar of a chart. Anchor is set if it stands for a unit.
type cost struct {
	Name, Anchor, Amount string
	Percent              float64
	usd                  tier.USD
}

func newPage(e *evidence) *page {
	r := e.report
	p := &page{Report: r, Title: words.Title(r.Goal), Tally: words.Tally(r.Units), Spending: words.Spending(r), Elapsed: e.history.now}
	all := units(e)
	path := markCritical(all)
	p.Shown = choose(all)
	p.Omitted = len(all) - len(p.Shown)
	for i, u := range p.Shown {
		u.Anchor = fmt.Sprint("u", i)
	}
	flaky := map[string]bool{}
	for _, command := range r.Flaky {
		flaky[command] = true
	}
	for _, u := range p.Shown {
		u.quote(e, flaky, maxQuoted/len(p.Shown))
		if len(u.OwnTests) > 0 {
			p.OwnTests = append(p.OwnTests, u)
		}
		if !slices.Contains(p.Statuses, u.Status) {
			p.Statuses = append(p.Statuses, u.Status)
		}
	}
	p.Rulings = slices.DeleteFunc(slices.Clone(r.Rulings), func(v mission.Ruling) bool { return v.Unit != "" && v.Verdict == council.Go && p.Omitted > 0 })
	cautions := words.Cautions(r)
	p.Cautions = cautions[:min(len(cautions), maxListed)]
	p.MoreCautions = len(cautions) - len(p.Cautions)
	p.Parked = r.Parked[:min(len(r.Parked), maxListed)]
	p.Graph = newGraph(p.Shown)
	p.Timeline = newTimeline(p.Shown, path, &e.history)
	p.costs(all, &e.history)
	for _, log := range []struct {
		task  ids.Task
		title string
	}{{ids.Guards, "Guards"}, {ids.Council, "Council"}, {ids.Questions, "The plan's questions"}} {
		if text := readLog(e.logs[log.task], 4*maxLog); text != "" {
			p.Logs = append(p.Logs, output{log.title, text})
		}
	}
	p.Passed = r.Passed[:min(len(r.Passed), maxPassed)]
	p.MorePassed = len(r.Passed) - len(p.Passed)
	return p
}

// units returns the units and milestones, mission by mission.
func units(e *evidence) []*unit {
	r := e.report
	var all []*unit
	byTask := map[ids.Unit]*unit{}
	order := map[string]int{}
	for i, report := range slices.Concat(r.Units, r.Milestones) {
		u := &unit{UnitReport: report, Task: report.UnitID(), Name: words.Name(r, report), Milestone: i >= len(r.Units)}
		u.Spent = amount(u.Cost, e.history.unmetered[u.Task.Work()])
		u.spans = e.history.of(u.Task)
		for _, s := range u.spans { // proofs overlap, and waiting does not count
			u.Took += max(0, s.to-max(s.from, u.end))
			u.end = max(u.end, s.to)
		}
		all = append(all, u)
		byTask[u.Task] = u
	}
	for _, u := range all {
		for _, id := range u.Needs {
			if need := byTask[u.Task.Mission().Unit(id)]; need != nil {
				u.needs = append(u.needs, need)
			}
		}
	}
	for i, m := range r.Missions {
		order[m.ID] = i
	}
	slices.SortStableFunc(all, func(a, b *unit) int { return order[a.Mission] - order[b.Mission] })
	return all
}

// choose keeps maxUnits units, in their order: first those that need a person,
// then the critical path.
func choose(all []*unit) []*unit {
	if len(all) <= maxUnits {
		return all
	}
	rank := func(u *unit) int {
		switch {
		case u.Status == mission.Failed || u.Status == mission.Parked || u.Status == mission.Rejected:
			return 0
		case u.Critical:
			return 1
		}
		return 2
	}
	kept := map[*unit]bool{}
	for _, u := range slices.SortedStableFunc(slices.Values(all), func(a, b *unit) int { return rank(a) - rank(b) })[:maxUnits] {
		kept[u] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(u *unit) bool { return !kept[u] })
}

// quote fills in a unit's long texts, in about room bytes.
func (u *unit) quote(e *evidence, flaky map[string]bool, room int) {
	u.Diff = newDiff(e.diffs[string(u.Task)], min(maxDiff, room/2))
	setbacks := e.history.setbacks[u.Task]
	setbacks = setbacks[max(0, len(setbacks)-maxListed):]
	each := min(maxLog, room/2/(len(u.Proofs)+len(setbacks)+2))
	u.Error = clip(u.Error, each)
	if u.Status == mission.Pending && len(setbacks) > 0 {
		u.Error = "" // it is the last setback
	}
	for _, text := range setbacks {
		u.Setbacks = append(u.Setbacks, clip(text, each))
	}
	for i, command := range u.Proofs {
		u.Checks = append(u.Checks, check{command, readLog(e.logs[u.Task.Proof(i)], each), slices.Contains(u.OwnTests, command), flaky[command]})
	}
	if text := readLog(e.logs[u.Task.Work()], each); text != "" && u.Milestone {
		u.Logs = append(u.Logs, output{"Output", text})
	} else if text != "" {
		u.Logs = append(u.Logs, output{"The worker's output", text})
	}
	u.Waits = u.needs[:min(len(u.needs), maxListed)]
}

// amount never shows a cost that is not known as zero.
func amount(usd tier.USD, unmetered bool) string {
	switch {
	case unmetered && usd.Float() > 0:
		return usd.String() + " + unmetered"
	case unmetered:
		return "unmetered"
	case usd.IsSet():
		return usd.String()
	}
	return ""
}

func (p *page) costs(all []*unit, h *history) {
	rest := p.Cost
	for _, u := range all {
		rest = rest.Sub(u.Cost)
		if u.Spent != "" {
			p.ByUnit = append(p.ByUnit, cost{Name: u.Name, Anchor: u.Anchor, Amount: u.Spent, usd: u.Cost})
		}
	}
	if unmetered := h.unmetered[ids.Council] || h.unmetered[ids.Questions]; unmetered || rest.Float() > 0 {
		p.ByUnit = append(p.ByUnit, cost{Name: "(council and questions)", Amount: amount(rest, unmetered), usd: rest})
	}
	models := slices.AppendSeq(slices.Collect(maps.Keys(p.CostByModel)), maps.Keys(h.unmeteredModels))
	slices.Sort(models)
	for _, id := range slices.Compact(models) {
		p.ByModel = append(p.ByModel, cost{Name: id, Amount: amount(p.CostByModel[id], h.unmeteredModels[id]), usd: p.CostByModel[id]})
	}
	p.ByUnit = chart(p.ByUnit)
	p.ByModel = chart(p.ByModel)
}

// chart puts the dearest first, and scales the bars to it.
func chart(bars []cost) []cost {
	slices.SortStableFunc(bars, func(a, b cost) int { return b.usd.Cmp(a.usd) })
	bars = bars[:min(len(bars), maxUnits)]
	for i := range bars {
		bars[i].Percent = percent(bars[i].usd.Float(), bars[0].usd.Float())
	}
	return bars
}

// percent is rounded to two places, which keeps the page small.
func percent(part, whole float64) float64 { return float64(int(10000*part/cmp.Or(whole, 1))) / 100 }
