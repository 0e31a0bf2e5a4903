package reliability

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cache"
	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// explode is the frame that each stack must show.
func explode() { panic("out of cheese") }

type explodingAgent struct{ agent.Agent }

func (explodingAgent) Run(context.Context, agent.Task) (agent.Result, error) {
	explode()
	return agent.Result{}, nil
}

// chattyAgent reports its progress from a goroutine of its own, as a CLI's reader does.
type chattyAgent struct{ agent.Agent }

func (a chattyAgent) Run(ctx context.Context, task agent.Task) (agent.Result, error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		task.Progress("thinking")
	}()
	<-done
	return a.Agent.Run(ctx, task)
}

type explodingMember struct{}

func (explodingMember) Seat() council.Seat { return council.Seat{Name: "member"} }

func (explodingMember) Vote(context.Context, council.Question) (council.Vote, error) {
	explode()
	return council.Vote{}, nil
}

type explodingCache struct {
	cache.Store
	onGet bool
}

func (c explodingCache) Get(ctx context.Context, key string) ([]byte, bool, error) {
	if c.onGet {
		explode()
	}
	return c.Store.Get(ctx, key)
}

func (c explodingCache) Put(ctx context.Context, key string, value []byte) error {
	if !c.onGet {
		explode()
	}
	return c.Store.Put(ctx, key, value)
}

func TestPanics(t *testing.T) {
	unit := asks("a")
	unit.Tier = tier.T2
	plan := func(ctx context.Context, h *mission.Handle) error {
		if _, err := h.Swarm(ctx, []string{"What is there?"}, mission.AgentOptions{}); err != nil {
			return err
		}
		return mission.Options{Units: []mission.Unit{unit}}.Plan()(ctx, h)
	}
	// nthConfirm explodes when it is asked for the nth time.
	nthConfirm := func(n int32) func(*mission.Config) {
		return func(c *mission.Config) {
			c.Confirm = func(context.Context, mission.Preview) (bool, error) {
				if n--; n == 0 {
					explode()
				}
				return true, nil
			}
		}
	}
	for name, c := range map[string]struct {
		spoil func(*mission.Config)
		plan  mission.Plan
		// harmless is set if the run needs the piece so little that it is delivered.
		harmless, remote, unstored bool
	}{
		"plan": {plan: func(ctx context.Context, h *mission.Handle) error {
			defer explode()
			return plan(ctx, h)
		}},
		"provider": {spoil: func(c *mission.Config) {
			c.Providers = scripted(func(_ context.Context, _ string, req model.Request) (string, error) {
				if fileOf(req.Messages) != "" {
					explode()
				}
				return "", nil
			})
		}},
		"source of providers": {spoil: func(c *mission.Config) {
			c.Providers = model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) { explode(); return nil, nil })
		}},
		"agent":          {spoil: func(c *mission.Config) { c.Agent = explodingAgent{agent.Builtin()} }},
		"council member": {spoil: func(c *mission.Config) { c.Council = []council.Member{explodingMember{}} }},
		"runner": {spoil: func(c *mission.Config) {
			c.Runner = func(*workspace.Workspace, job.Runner) (job.Runner, error) {
				return runnerFunc(func(context.Context, job.Job, job.Hooks) (job.Result, error) { explode(); return job.Result{}, nil }), nil
			}
		}},
		"Confirm of a question": {spoil: nthConfirm(1), unstored: true},
		"Confirm of a mission":  {spoil: nthConfirm(2)},
		"credential source": {remote: true, spoil: func(c *mission.Config) {
			var pushes atomic.Int32 // the first only checks the branch, before the run is stored
			c.Credentials = workspace.CredentialFunc(func(_ context.Context, r workspace.CredentialRequest) (workspace.Credential, error) {
				if r.Push && pushes.Add(1) > 1 {
					explode()
				}
				return workspace.Credential{}, nil
			})
		}},
		"observer": {harmless: true, spoil: func(c *mission.Config) { c.Observe = func(mission.Event) { explode() } }},
		"Notify": {harmless: true, spoil: func(c *mission.Config) {
			c.Notify = func(context.Context, mission.Notice) error { explode(); return nil }
		}},
		"Activity": {harmless: true, spoil: func(c *mission.Config) {
			c.Agent, c.Activity = chattyAgent{agent.Builtin()}, func(_, _, _ string) { explode() }
		}},
		"cache read":  {harmless: true, spoil: func(c *mission.Config) { c.Cache = explodingCache{cache.Memory(), true} }},
		"cache write": {harmless: true, spoil: func(c *mission.Config) { c.Cache = explodingCache{cache.Memory(), false} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := newRepo(t)
			cfg := config(t, repo.Dir)
			if c.remote {
				repo = repo.Bare()
				cfg.Repo = repo.ServeOverHTTP(gittest.HTTPConfig{}).URL
			}
			spoiled, first := cfg, c.plan
			if first == nil {
				first = plan
				c.spoil(&spoiled)
			}
			report, err := mission.Run(t.Context(), spoiled, first)
			if c.harmless {
				require.NoError(t, err)
			} else {
				require.Equal(t, fault.Infra, fault.OriginOf(err), err)
				require.Equal(t, mission.Failed, report.Status)
			}
			text, err := json.Marshal(report)
			require.NoError(t, err)
			require.Contains(t, string(text), "out of cheese")
			require.Contains(t, string(text), "reliability.explode(", "the stack")
			require.Equal(t, c.unstored, report.Run == "")

			cfg.Resume = report.Run
			report, err = mission.Run(t.Context(), cfg, plan)
			require.NoError(t, err)
			requireDelivered(t, repo, report, "a")
			require.Equal(t, 1, report.Units[0].Attempts)
		})
	}
}

func TestPanicInOpeningFreesTheLease(t *testing.T) {
	t.Parallel()
	cfg, plan := config(t, newRepo(t).Dir), mission.Options{Units: []mission.Unit{writes("a")}}.Plan()
	report, err := mission.Run(t.Context(), cfg, plan)
	require.NoError(t, err)
	cfg.Resume = report.Run
	spoiled := cfg
	spoiled.Runner = func(*workspace.Workspace, job.Runner) (job.Runner, error) { explode(); return nil, nil }
	_, err = mission.Run(t.Context(), spoiled, plan)
	require.ErrorIs(t, err, fault.ErrPanic)
	_, err = mission.Run(t.Context(), cfg, plan)
	require.NoError(t, err)
}

// The observer does not get past the first event until the run has ended.
func TestSlowObserverStallsNothing(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	cfg := config(t, repo.Dir)
	runs := open(t, cfg)
	var seen []mission.Event
	cfg.Observe = func(e mission.Event) {
		if seen = append(seen, e); len(seen) > 1 {
			return
		}
		for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if r, err := runs.Status(t.Context(), e.Run); err == nil && r.Status == mission.Delivered {
				return
			}
		}
		t.Error("the run waited for its observer")
	}
	report, err := mission.Run(t.Context(), cfg, work().Plan())
	require.NoError(t, err)
	requireDelivered(t, repo, report, "a", "b", "c")
	for i, e := range seen {
		require.EqualValues(t, i+1, e.Seq)
	}
	require.Equal(t, (event.Ended{}).Type(), seen[len(seen)-1].Type)
}

func TestInterruptedRunLeavesASlowObserverBehind(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cfg := config(t, newRepo(t).Dir)
	cfg.Providers = scripted(func(_ context.Context, _ string, req model.Request) (string, error) {
		if !isVote(req) && strings.HasPrefix(fileOf(req.Messages), "b") {
			cancel()
		}
		return "written", ctx.Err()
	})
	var last atomic.Value
	cfg.Observe = func(e mission.Event) {
		<-ctx.Done()
		time.Sleep(2 * time.Second)
		last.Store(e.Type)
	}
	report, _ := mission.Run(ctx, cfg, work().Plan())
	require.Equal(t, mission.Interrupted, report.Status)
	require.NotEqual(t, (event.Ended{}).Type(), last.Load(), "it waited for every event")
}
