package mission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/swarm"
)

// Verification counts what [Runs.Verify] found to hold.
type Verification struct {
	Run    string `json:"run"`
	Commit string `json:"commit"`
	// Records are in unbroken hash chains, and Specs match their hashes.
	Records int `json:"records"`
	Specs   int `json:"specs"`
	// Commits are on the delivered branch, one for each unit.
	Commits int `json:"commits"`
	// Proofs passed again on Commit.
	Proofs int `json:"proofs"`
}

// Verify checks a run's ledgers and the hashes of its specs, and that its
// branch is at the commit on which the ledger shows a full check. With rerun,
// it runs the guards and the landed proofs on that commit again. It appends
// nothing to the run.
func (r *Runs) Verify(ctx context.Context, run string, rerun bool) (Verification, error) {
	v := Verification{Run: run}
	s, err := r.load(ctx, run)
	if err != nil {
		return v, err
	}
	defer s.ws.Close()
	hashes, checked := map[string]string{}, map[string]bool{s.Meta.Base: true}
	for _, log := range []ledger.Log{swarm.EventsLog, swarm.ParkedLog, swarm.ApprovalsLog, swarm.RejectionsLog, journal.SpecsLog, journal.AnswersLog} {
		for rec, err := range r.cfg.Ledger.Read(ctx, run, log, 0) {
			switch rec.Type {
			case journal.TypeStored:
				err = journal.Decode(rec, func(m journal.Stored) { hashes[m.Mission] = m.Hash })
			case journal.TypeChecked:
				err = journal.Decode(rec, func(c journal.Checked) { checked[c.Commit] = true })
			}
			if err != nil {
				return v, err
			}
			v.Records++
		}
	}
	missions, err := r.verifySpecs(ctx, run, hashes)
	if v.Specs = len(missions); err != nil {
		return v, err
	}
	d := s.Delivered
	if d.Commit == "" {
		return v, nil
	}
	if v.Commit = d.Commit; !checked[d.Commit] || d.Units > s.Line.Floor || s.after(d.Units) != d.Commit {
		return v, unverified("the ledger shows no full check of the delivered commit %.12s", d.Commit)
	}
	if at, err := s.ws.Branch(ctx, d.Branch); err != nil {
		return v, err
	} else if at == "" {
		return v, unverified("the branch %s is gone; it was delivered at %.12s", d.Branch, d.Commit)
	} else if at != d.Commit {
		return v, unverified("the branch %s is at %.12s, and was delivered at %.12s", d.Branch, at, d.Commit)
	}
	if v.Commits, err = s.ws.Count(ctx, s.Meta.Base, d.Commit); err != nil {
		return v, err
	} else if v.Commits != d.Units {
		return v, unverified("the branch has %d commits on the base, for %d units", v.Commits, d.Units)
	}
	if rerun {
		v.Proofs, err = r.rerun(ctx, s.State, missions)
	}
	return v, err
}

func unverified(format string, args ...any) error {
	return fault.Errorf(fault.Code, "the run does not verify: "+format, args...)
}

// verifySpecs holds each stored spec, and its file, against the recorded hash.
func (r *Runs) verifySpecs(ctx context.Context, run string, hashes map[string]string) ([]*engine.Mission, error) {
	specs, err := journal.ReadAll[journal.Spec](ctx, r.cfg.Ledger, run, journal.SpecsLog)
	if err != nil {
		return nil, err
	}
	var missions []*engine.Mission
	for _, stored := range specs {
		m, err := readSpec(stored)
		if err != nil {
			return nil, err
		}
		want, announced := hashes[stored.Mission]
		if announced && want != m.Spec.Hash {
			return nil, unverified("the spec of %s has the hash %s, and the events say %s", stored.Mission, m.Spec.Hash, want)
		}
		delete(hashes, stored.Mission)
		var view bytes.Buffer
		if text, err := r.cfg.layout().Run(run).ReadSpec(stored.Mission); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if err == nil && (json.Compact(&view, text) != nil || !bytes.Equal(view.Bytes(), specView(m.Spec.Hash, stored))) {
			return nil, unverified("specs/%s.json is not the spec that ran", stored.Mission)
		}
		missions = append(missions, m)
	}
	for mission := range hashes {
		return nil, unverified("the spec of %s is missing from the ledger", mission)
	}
	return missions, nil
}

// rerun proves the delivered commit in a scratch run, which shares only the line.
func (r *Runs) rerun(ctx context.Context, state *journal.State, missions []*engine.Mission) (int, error) {
	cfg := r.cfg
	cfg.Ledger, cfg.Repo, cfg.Goal, cfg.Resume, cfg.Portable, cfg.Runner = ledger.Memory(), state.Meta.Repo, state.Meta.Goal, "", false, nil
	cfg, err := cfg.withDefaults()
	if err != nil {
		return 0, err
	}
	s := &session{cfg: cfg, meta: state.Meta}
	defer s.close(ctx)
	if err := s.connect(ctx, cfg.Repo); err != nil {
		return 0, err
	}
	if s.journal, err = journal.Open(ctx, cfg.Ledger, s.meta.Run, func(ledger.Record) {}); err != nil {
		return 0, err
	}
	d := state.Delivered
	var line journal.Moved
	line.Landed = state.Line.Line[:d.Units]
	if err := s.journal.Record(ctx, s.meta, line, journal.Checked{Floor: d.Units, Commit: d.Commit}); err != nil {
		return 0, err
	}
	e := engine.New(s.engineConfig())
	for _, m := range missions {
		if _, began := state.Baselines[m.Spec.ID]; began {
			e.Add(m)
		}
	}
	return e.Rerun(ctx)
}
