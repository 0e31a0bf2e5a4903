package mission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// Preview says what a run is about to do.
type Preview struct {
	Repo    string `json:"repo"`
	Base    string `json:"base"`
	BaseRef string `json:"base_ref,omitempty"`
	// Branch is empty for muster/<run>. Signing is the format of the commits' signatures, if they get any.
	Branch  string `json:"branch,omitempty"`
	Signing string `json:"signing,omitempty"`
	// Uncommitted are changes in the user's checkout that the run will not see.
	Uncommitted []string `json:"uncommitted,omitempty"`
	// Snapshot has those that a run with [Config.Uncommitted] has just taken, as Base.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	Agent    string    `json:"agent"`
	Sandbox  string    `json:"sandbox"`
	Council  []string  `json:"council"`
	// MaxCost is what is left of the budget, or zero if no priced model can be called.
	MaxCost   tier.USD `json:"max_cost_usd"`
	Unmetered bool     `json:"unmetered,omitempty"`
	// Question is set, and Mission is not, when the plan starts by asking an
	// agent, so that its units are not known yet.
	Question string            `json:"question,omitempty"`
	Mission  string            `json:"mission,omitempty"`
	Hash     string            `json:"hash,omitempty"`
	Setup    []string          `json:"setup,omitempty"`
	Guards   []string          `json:"guards,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Units    []UnitPreview     `json:"units"`
	// Amends is the run that it takes over. Dropped are the units of that one which
	// it lacks, and Effects those that have started there.
	Amends  string   `json:"amends,omitempty"`
	Dropped []string `json:"dropped,omitempty"`
	Effects []Effect `json:"effects,omitempty"`
	// Protected says what prompt units may not change, Unprotect aside.
	Protected []string `json:"protected,omitempty"`
	// Warnings name what would stop the run, or one of its units, as things are.
	Warnings []string `json:"warnings,omitempty"`
}

// UnitPreview is a unit as it was compiled: with its tier and its model.
type UnitPreview struct {
	Unit
	// Parks is why it will wait for a person, if it will.
	Parks string `json:"parks,omitempty"`
	// Fate is what an amendment makes of it, and Why the reason where that is not plain.
	Fate Fate   `json:"fate,omitempty"`
	Why  string `json:"why,omitempty"`
}

// DryRun says what [Run] would do first. The plan's first call returns an
// error, so a later mission, or one that is made from an agent's answer, is
// not shown. It stores no run, and runs no command and no model.
func DryRun(ctx context.Context, cfg Config, plan Plan) (Preview, error) {
	if cfg.Resume != "" {
		return Preview{}, invalid("a dry run cannot resume: the status of run %s shows what is left of it", cfg.Resume)
	}
	cfg.Runner = nil
	cfg, err := cfg.withDefaults()
	if err != nil {
		return Preview{}, err
	}
	d, err := draftNew(ctx, cfg, text.NewID())
	if err != nil {
		return Preview{}, err
	}
	defer d.site.close()
	left, err := d.dryLeft(ctx)
	if err != nil {
		return Preview{}, err
	}
	if err := d.checkSigning(ctx); err != nil {
		return Preview{}, err
	}
	dry := &dryRun{draft: d, left: left, first: make(chan Preview, 1)}
	err = callPlan(ctx, plan, dry)
	if len(dry.first) == 0 {
		return d.preview(), err
	}
	return <-dry.first, nil
}

// errDryRun stops a plan at its first call.
var errDryRun = errors.New("a dry run ends at the plan's first call")

// dryRun is a [host] that keeps the preview of the first call, and does nothing.
type dryRun struct {
	draft *draft
	// left is what is left of the budget.
	left  tier.USD
	first chan Preview
}

func (r *dryRun) runID() string { return r.draft.created.Run }
func (r *dryRun) parallel() int { return r.draft.cfg.Parallel }

func (r *dryRun) mission(ctx context.Context, opts Options) (MissionReport, error) {
	d := r.draft
	x, err := d.complete(ctx, ids.NthMission(1), opts, d.created.Base)
	if err != nil {
		return MissionReport{}, err
	}
	m, err := d.compile(ids.NthMission(1), x.Options, nil)
	if err != nil {
		return MissionReport{}, x.onPlan(err)
	}
	p, err := d.previewMission(ctx, m, x.Options, d.created.Base, r.left)
	if err != nil {
		return MissionReport{}, err
	}
	p.Warnings = append(d.refusals(ctx, m), p.Warnings...)
	return MissionReport{}, r.stop(p)
}

func (r *dryRun) ask(_ context.Context, q question) (string, error) {
	d := r.draft
	if _, err := d.route(q); err != nil {
		return "", err
	}
	return "", r.stop(d.previewQuestion(q.Prompt, r.left))
}

func (r *dryRun) stop(p Preview) error {
	select {
	case r.first <- p:
	default:
	}
	return errDryRun
}

// preview describes the run, without a mission or a question.
func (d *draft) preview() Preview {
	p := Preview{
		Repo: d.created.Repo, Base: string(d.created.Base), BaseRef: d.created.BaseRef, Uncommitted: d.uncommitted, Snapshot: d.snapshot,
		Branch: d.created.Branch, Signing: d.site.repo.Store.Signing(),
		Agent: d.profile.Name, Sandbox: d.site.sandbox(), Council: []string{"rules"}, MaxCost: tier.Dollars(0), Units: []UnitPreview{},
	}
	if amends := d.created.Amends; amends != nil {
		p.Amends = amends.From
		p.Effects = effectsOf(amends.Effects)
		p.Warnings = d.droppedSnapshot()
		if d.amended[0].state.Ended.Status == Running && d.cfg.Resume == "" {
			p.Warnings = append(p.Warnings, "run "+amends.From+" is live. It is stopped first, once no effect of it is under way, and what it does until then is taken over too")
		}
	}
	for _, member := range d.cfg.Council {
		p.Council = append(p.Council, member.Seat().Name)
	}
	return p
}

// previewQuestion describes a run that starts with a question, and has left to spend.
func (d *draft) previewQuestion(prompt string, left tier.USD) Preview {
	p := d.preview()
	p.Question = prompt
	d.price(&p, true, left)
	return p
}

// previewMission describes a mission that starts on a commit, in a run that has left to spend.
func (d *draft) previewMission(ctx context.Context, m *spec.Mission, opts Options, start ids.Commit, left tier.USD) (Preview, error) {
	p := d.preview()
	p.Mission = string(m.ID)
	p.Hash = m.Graph.Hash
	p.Setup = opts.Setup
	p.Guards = opts.Guards
	p.Env = opts.Env
	for i, view := range opts.Units {
		u := m.Units[i]
		view.Tier = u.Tier
		view.Model = u.Model
		view.Attempts = u.Attempts
		p.Units = append(p.Units, UnitPreview{Unit: view, Parks: u.Gate})
		// A run that waits cannot be given more once the unit is approved.
		if u.Parks() && d.cfg.Wait {
			p.Warnings = append(p.Warnings, d.cannotStart(view.ID, u.Access)...)
		}
	}
	d.price(&p, slices.ContainsFunc(m.Units, (*spec.Unit).IsPrompt), left)
	p.Protected = protect.New(d.site.repo, nil, nil, opts.Protect).Describe(protect.Unit{})
	carried, err := d.carried(ctx, m, start)
	if carried != nil {
		p.addFates(*carried)
	}
	return p, err
}

// addFates says what an amendment makes of each unit.
func (p *Preview) addFates(c event.Carried) {
	p.Dropped = c.Dropped
	for i := range p.Units { // the milestones come after them
		past := c.Units[i]
		u := &p.Units[i]
		u.Fate = past.Fate
		u.Why = past.Why
		switch {
		case past.Work.Intact || past.ApprovedOn != "":
			u.Parks = ""
		case past.MustPark:
			u.Parks = cmp.Or(u.Parks, "an effect has started before it")
		}
	}
}

// price says what may be spent: by the council, and by the agent if it is used.
func (d *draft) price(p *Preview, usesAgent bool, left tier.USD) {
	isPaid := func(m tier.Model) bool { return m.InputPer1k.Add(m.OutputPer1k).Cmp(tier.Dollars(0)) > 0 }
	p.Unmetered = usesAgent && d.profile.Unmetered
	spends := usesAgent && !d.profile.Unmetered && slices.ContainsFunc(d.models, isPaid)
	for _, member := range d.cfg.Council {
		m, known := d.cfg.Models.Find(member.Seat().Name)
		spends = spends || !known || isPaid(m)
	}
	if spends && left.Cmp(tier.Dollars(0)) > 0 {
		p.MaxCost = left
	}
}

// refusals lists what a real run of the mission would be refused for.
func (d *draft) refusals(ctx context.Context, m *spec.Mission) []string {
	var list []string
	if reason := engine.Veto(ctx, m); reason != "" {
		list = append(list, "the council will say NO_GO: "+reason)
	}
	list = slices.Concat(list, d.cannotStart("the setup", m.Setup.Access), d.cannotStart("the proofs", m.ProofAccess))
	for _, u := range m.Units {
		if !u.Parks() {
			list = append(list, d.cannotStart(u.ID.Name(), u.Access)...)
		}
	}
	return list
}

// cannotStart returns a warning if some of the access is not at hand.
func (d *draft) cannotStart(who string, a job.Access) []string {
	if err := d.site.lacks(a); err != nil {
		return []string{fmt.Sprintf("%s cannot start: %v", who, err)}
	}
	return nil
}
