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
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// Verification counts what [Runs.Verify] found to hold.
type Verification struct {
	Run    string `json:"run"`
	Commit string `json:"commit"`
	// Records are in unbroken hash chains, and Specs match their hashes.
	Records int `json:"records"`
	Specs   int `json:"specs"`
	// Commits are on the delivered branch, one for each unit that changed a file.
	Commits int `json:"commits"`
	// Proofs passed again on Commit.
	Proofs int `json:"proofs"`
	// Flaky are those of them that also failed there, this time.
	Flaky []string `json:"flaky,omitempty"`
}

// Verify checks a run's ledgers and the hashes of its specs, and that its
// branch is at the commit on which the ledger shows a full check. With rerun,
// it runs what that check recorded, [Report.Passed], again and cleanly. It
// appends nothing to the run.
func (r *Runs) Verify(ctx context.Context, run string, rerun bool) (Verification, error) {
	v := Verification{Run: run}
	s, err := r.fold(ctx, run, nil)
	if err != nil {
		return v, err
	}
	for _, log := range []ledger.Log{tasklog.EventsLog, tasklog.ParkedLog, tasklog.ApprovalsLog, tasklog.RejectionsLog, tasklog.SteeringLog, journal.SpecsLog, journal.AnswersLog, journal.StopsLog} {
		for _, err := range r.cfg.Ledger.Read(ctx, run, log, 0) {
			if err != nil {
				return v, err
			}
			v.Records++
		}
	}
	missions, err := r.verifySpecs(ctx, s)
	v.Specs = len(missions)
	v.Commit = string(s.Delivered.Commit)
	if err != nil || v.Commit == "" {
		return v, err
	}
	v.Commits, err = r.verifyBranch(ctx, s)
	if err != nil || !rerun {
		return v, err
	}
	v.Proofs, v.Flaky, err = r.rerun(ctx, s, missions)
	return v, err
}

func unverified(format string, args ...any) error {
	return fault.Errorf(fault.Code, "the run does not verify: "+format, args...)
}

// verifySpecs holds each stored spec, and its file, against the recorded hash.
func (r *Runs) verifySpecs(ctx context.Context, s *journal.State) (spec.Missions, error) {
	run := s.Created.Run
	specs, err := journal.ReadAll[journal.Spec](ctx, r.cfg.Ledger, run, journal.SpecsLog)
	if err != nil {
		return nil, err
	}
	var missions spec.Missions
	for _, stored := range specs {
		m, err := readSpec(stored)
		if err != nil {
			return nil, err
		}
		if announced := s.Mission(m.ID); announced != nil && announced.Hash != m.Graph.Hash {
			return nil, unverified("the spec of %s has the hash %s, and the events say %s", m.ID, m.Graph.Hash, announced.Hash)
		}
		missions = append(missions, m)
		text, err := r.cfg.layout().Run(run).ReadSpec(string(m.ID))
		if errors.Is(err, fs.ErrNotExist) {
			continue // it is only a view
		}
		if err != nil {
			return nil, err
		}
		var view bytes.Buffer
		if json.Compact(&view, text) != nil || !bytes.Equal(view.Bytes(), specView(m.Graph.Hash, stored)) {
			return nil, unverified("specs/%s.json is not the spec that ran", m.ID)
		}
	}
	for _, announced := range s.Missions {
		if missions.Mission(announced.ID) == nil {
			return nil, unverified("the spec of %s is missing from the ledger", announced.ID)
		}
	}
	return missions, nil
}

// verifyBranch holds the repository's branch against the ledger, and counts its commits.
func (r *Runs) verifyBranch(ctx context.Context, s *journal.State) (commits int, err error) {
	d := s.Delivered
	if s.Passed == nil || !s.DeliveredChecked {
		return 0, unverified("the ledger shows no full check of the delivered commit %s", d.Commit.Short())
	}
	ws, err := r.openRepo(ctx, s)
	if err != nil {
		return 0, err
	}
	defer ws.Close()
	at, err := ws.Branch(ctx, d.Branch)
	switch {
	case err != nil:
		return 0, err
	case at == "":
		return 0, unverified("the branch %s is gone; it was delivered at %s", d.Branch, d.Commit.Short())
	case at != string(d.Commit) && s.Closed.Amended:
		return 0, unverified("its successor %s has moved the branch %s: verify that run", s.Closed.Successor, d.Branch)
	case at != string(d.Commit):
		return 0, unverified("the branch %s is at %.12s, and was delivered at %s", d.Branch, at, d.Commit.Short())
	}
	commits, err = ws.Count(ctx, string(s.Line.Base), at)
	if err == nil && commits != s.DeliveredCommits {
		err = unverified("the branch has %d commits on the base, for %d units", commits, s.DeliveredCommits)
	}
	return commits, err
}

// rerun proves the delivered commit again, on this machine.
func (r *Runs) rerun(ctx context.Context, s *journal.State, missions spec.Missions) (proofs int, flaky []string, err error) {
	cfg := r.cfg
	cfg.Runner = nil
	cfg, err = cfg.withJobDefaults()
	if err != nil {
		return 0, nil, err
	}
	site, err := openSite(ctx, cfg, s.Created.Repo, s.Created.Owner)
	if err != nil {
		return 0, nil, err
	}
	defer site.close()
	if err := site.repo.Store.FetchTags(ctx); err != nil {
		return 0, nil, err
	}
	return engine.Rerun(ctx, site.forEngine(s.Created, cfg.Parallel), missions, s.Passed, s.Delivered.Commit)
}
