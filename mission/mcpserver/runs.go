package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
)

// maxLive bounds the runs at once, and so the agents and commands on the machine.
const maxLive = 4

// draftFile has the plan as the calling model wrote it. A resume admits it again,
// so a server with other settings runs nothing under the old ones.
const draftFile = "draft.yaml"

// liveRun is a run that this server is running.
type liveRun struct {
	stop context.CancelFunc
	// ended is closed once the run has left session.live.
	ended chan struct{}
}

// own returns the report of a run that the calling model started in this session. A
// person's runs, and their amendments of its own, are not for it to read or steer.
func (s *session) own(ctx context.Context, run string) (mission.Report, error) {
	r, err := s.runs.Status(ctx, run)
	if errors.Is(err, mission.ErrUnknownRun) || err == nil && (r.SharedBudget != s.budget.Name() || r.Parent != "") {
		return mission.Report{}, fmt.Errorf("this session has no run %.100q: the tool runs lists those that it has", run)
	}
	return r, err
}

func (s *session) configFor(goal string, p plan) mission.Config {
	cfg := s.cfg.Mission
	cfg.Goal = asInFile(goal)
	cfg.PlanDigest = p.whole.Digest
	return cfg
}

// start begins a new run, and returns its id once it is stored.
func (s *session) start(goal, draft string) (string, error) {
	p, err := s.cfg.admit(draft)
	if err != nil {
		return "", err
	}
	cfg := s.configFor(goal, p)
	s.mu.Lock()
	defer s.mu.Unlock()
	run, err := s.launch(cfg, func(ctx context.Context, h *mission.Handle) error {
		dir, err := cfg.RunDir(h.RunID())
		if err != nil {
			return err
		}
		for name, text := range map[string]string{GoalFile: cfg.Goal, ContractFile: cfg.Contract, PlanFile: p.text, draftFile: draft} {
			path := filepath.Join(dir, name)
			if err := disk.ReplaceDurably(path, path+".tmp", []byte(text), 0o600); err != nil {
				return err
			}
		}
		return p.whole.Options.Plan()(ctx, h)
	})
	return run, p.draft.Locate(err)
}

// resume goes on with one of the session's runs, unless it is live. The caller holds s.mu.
func (s *session) resume(r mission.Report) error {
	if s.live[r.Run] != nil || r.Status == mission.Delivered {
		return nil
	}
	draft, err := os.ReadFile(filepath.Join(r.Dir, draftFile))
	if err != nil {
		return fmt.Errorf("this machine does not have the plan of run %s: %w", r.Run, err)
	}
	p, err := s.cfg.admit(string(draft))
	if err != nil {
		return err
	}
	cfg := s.configFor(r.Goal, p)
	cfg.Resume = r.Run
	cfg.Base = ""
	_, err = s.launch(cfg, p.whole.Options.Plan())
	return err
}

// launch starts or resumes a run, and returns once its ledger says so. The caller holds s.mu.
func (s *session) launch(cfg mission.Config, plan mission.Plan) (string, error) {
	if len(s.live) >= maxLive {
		return "", fmt.Errorf("%d runs are live, which is the most: wait for one to end, or stop one", len(s.live))
	}
	opened := make(chan struct{})
	observe := cfg.Observe
	cfg.Observe = func(e mission.Event) {
		if observe != nil {
			observe(e)
		}
		if !e.Replayed && e.Type == (event.Opened{}).Type() {
			close(opened)
		}
	}
	ctx, stop := context.WithCancel(s.life)
	run, err := mission.Start(ctx, cfg, plan)
	if err != nil {
		stop()
		return "", err
	}
	select {
	case <-opened:
	case <-run.Done():
		if r, err := run.Wait(); r.Run == "" {
			stop()
			return "", err
		}
	}
	l := &liveRun{stop: stop, ended: make(chan struct{})}
	s.live[run.ID()] = l
	s.running.Go(func() {
		<-run.Done()
		s.retire(ctx, run.ID(), l)
	})
	return run.ID(), nil
}

// retire takes note that a run has ended. An answer that came too late for it to see is acted on now.
func (s *session) retire(ctx context.Context, run string, l *liveRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(l.ended)
	defer l.stop()
	delete(s.live, run)
	if r, err := s.own(ctx, run); err == nil && r.Status == mission.Pending {
		_ = s.resume(r) // it stays pending, and the resume tool then says why
	}
}

// await returns when the run is not live here, or ctx is done.
func (s *session) await(ctx context.Context, run string) {
	for l := s.liveRun(run); l != nil; l = s.liveRun(run) {
		select {
		case <-l.ended:
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) liveRun(run string) *liveRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[run]
}
