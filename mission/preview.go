package mission

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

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
	d, err := draftNew(ctx, cfg, newRunID())
	if err != nil {
		return Preview{}, err
	}
	defer d.site.close()
	dry := &dryRun{draft: d, first: make(chan Preview, 1)}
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
	first chan Preview
}

func (r *dryRun) runID() string { return r.draft.created.Run }
func (r *dryRun) parallel() int { return r.draft.cfg.Parallel }

func (r *dryRun) mission(ctx context.Context, opts Options) (MissionReport, error) {
	d := r.draft
	m, err := d.compile(ids.NthMission(1), opts, nil)
	if err != nil {
		return MissionReport{}, err
	}
	p := d.previewMission(m, opts, d.cfg.budget(tier.USD{}))
	p.Warnings = append(d.refusals(ctx, m), p.Warnings...)
	return MissionReport{}, r.stop(p)
}

func (r *dryRun) ask(_ context.Context, q question) (string, error) {
	d := r.draft
	if _, err := d.route(q); err != nil {
		return "", err
	}
	return "", r.stop(d.previewQuestion(q.Prompt, d.cfg.budget(tier.USD{})))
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
		Repo: d.created.Repo, Base: string(d.created.Base), BaseRef: d.created.BaseRef, Uncommitted: d.uncommitted,
		Agent: d.profile.Name, Sandbox: d.site.sandbox(), Council: []string{"rules"}, MaxCost: tier.Dollars(0), Units: []UnitPreview{},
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

// previewMission describes a mission of a run that has left to spend.
func (d *draft) previewMission(m *spec.Mission, opts Options, left tier.USD) Preview {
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
	prompted := slices.ContainsFunc(m.Units, (*spec.Unit).IsPrompt)
	d.price(&p, prompted, left)
	p.Protected = protect.New(d.site.repo, nil, nil, opts.Protect).Describe(protect.Unit{Prompt: prompted})
	return p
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
