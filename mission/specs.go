package mission

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// mission returns a mission whose spec is stored: the one that the run has, if
// opts are what that was made from, or else a new one.
func (s *session) mission(ctx context.Context, id string, opts Options) (m *engine.Mission, err error) {
	stored, ok := s.specs[id]
	if ok {
		if differ := differences(id, stored.Options, opts.parts()); len(differ) > 0 {
			return nil, mismatch(s.meta.Run, differ)
		}
		if m, err = readSpec(stored); err != nil {
			return nil, err
		}
		if err := s.begin(ctx); err != nil {
			return nil, err
		}
	} else {
		if m, err = s.compile(ctx, id, opts); err != nil {
			return nil, err
		}
		stored = journal.Spec{Mission: id, Options: opts.parts(), Models: modelsOf(m.Spec, s.models)}
		if stored.Canonical, err = m.Spec.Canonical(); err != nil {
			return nil, err
		}
		if err := s.journal.RecordIn(ctx, journal.SpecsLog, stored); err != nil {
			return nil, err
		}
		s.specs[id] = stored
	}
	if !journal.View(s.journal, func(s *journal.State) bool { return s.Stored[id] }) {
		if err := s.journal.Record(ctx, m.Outline()); err != nil {
			return nil, err
		}
	}
	return m, s.dir.WriteSpec(id, specView(m.Spec.Hash, stored))
}

func readSpec(stored journal.Spec) (*engine.Mission, error) {
	spec, err := swarm.ParseSpec(stored.Canonical)
	if err != nil {
		return nil, fmt.Errorf("reading the spec of %s: %w", stored.Mission, err)
	}
	return engine.Read(spec, stored.Models)
}

// specView is the spec for people: the bytes that were hashed, with their hash.
func specView(hash string, stored journal.Spec) []byte {
	return fmt.Appendf(nil, `{"hash":%q,%s`, hash, stored.Canonical[1:])
}

func modelsOf(spec swarm.Spec, models tier.Registry) tier.Registry {
	var used tier.Registry
	seen := map[string]bool{"": true}
	for _, t := range spec.Tasks {
		if !seen[t.Model] {
			m, _ := models.Find(t.Model)
			used, seen[t.Model] = append(used, m), true
		}
	}
	return used
}

// compile makes a new mission, checks that this run can do it, has it
// confirmed, and begins the run.
func (s *session) compile(ctx context.Context, id string, opts Options) (*engine.Mission, error) {
	spec, err := Compile(id, opts, s.models)
	if err != nil {
		return nil, err
	}
	m, err := engine.Read(spec, s.models)
	if err != nil {
		return nil, err
	}
	if err := s.checkFit(m, opts); err != nil {
		return nil, err
	}
	if s.cfg.Confirm != nil {
		preview, err := s.previewMission(ctx, m, opts)
		if err == nil {
			err = s.confirm(ctx, preview)
		}
		if err != nil {
			return nil, err
		}
	}
	return m, s.begin(ctx)
}

// checkFit finds the mistakes that depend on the run, which Compile cannot know.
func (s *session) checkFit(m *engine.Mission, opts Options) error {
	c := &compiler{}
	access := func(p place, field string, a Access) {
		if err := s.lacks(a); err != nil && !s.dry {
			p.fail(field, "%v", err)
		}
	}
	access(place{c: c}, "setup_access", opts.SetupAccess)
	access(place{c: c}, "proof_access", opts.ProofAccess)
	for i, u := range opts.Units {
		p, task := place{c, "units", i, u.ID}, m.Units[i].Task
		if task.Gate == "" { // a parked unit's secret is not needed until it is approved
			access(p, "access", u.Access)
		}
		if u.Local && u.Prompt != "" && s.profile.Remote {
			p.fail("local", "the agent %s may send it to a remote model; use the built-in agent with a local model", s.profile.Name)
		}
		for _, name := range u.Supersedes {
			if strings.Contains(name, "/") && !s.has(name) {
				p.fail("supersedes", "unknown unit %q: no earlier mission has it", name)
			}
		}
	}
	if len(c.mistakes) > 0 {
		return c.mistakes
	}
	return nil
}

// lacks says which of the variables and files are not at hand.
func (s *session) lacks(a Access) error {
	// On other machines, the values are the workers' to have.
	if s.local == nil || s.cfg.Runner != nil || len(a.Env)+len(a.Files) == 0 {
		return nil
	}
	return s.local.CheckAccess(a.job())
}

// has reports whether a stored mission has the unit with this task id.
func (s *session) has(task string) bool {
	s.trackMu.Lock()
	defer s.trackMu.Unlock()
	return s.tracker.byTask[task] != nil
}
