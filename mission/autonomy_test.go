package mission_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

func vote(verdict council.Verdict, reason string) modeltest.Reply {
	return modeltest.Say(fmt.Sprintf(`{"verdict": %q, "reason": %q}`, verdict, reason))
}

// obey is a model that runs the command in its task, and votes GO.
func obey(req modeltest.Request) modeltest.Reply {
	_, command, ok := strings.Cut(req.Prompt(), "RUN: ")
	switch command, _, _ = strings.Cut(command, "\n"); {
	case len(req.Tools) == 0:
		return vote(council.Go, "fine")
	case !ok || req.Turn() > 0:
		return modeltest.Say("Done.")
	}
	return modeltest.Call("bash", map[string]string{"command": command})
}

// conversations lists the model of each conversation that an agent began.
func conversations(server *modeltest.Server) (models []string) {
	for _, req := range server.Requests() {
		if req.Turn() == 0 && len(req.Tools) > 0 {
			models = append(models, req.Model)
		}
	}
	return models
}

func TestTiers(t *testing.T) {
	r := newRig(t, nil)
	var reviews atomic.Int32
	r.serve(func(req modeltest.Request) modeltest.Reply {
		if len(req.Tools) == 0 && req.Contains("+sloppy") {
			reviews.Add(1)
			return vote(council.NoGo, "too sloppy")
		}
		if req.Contains("too sloppy") && req.Turn() == 0 {
			return modeltest.Call("bash", map[string]string{"command": "echo neat > t3.txt"})
		}
		return obey(req)
	}, tier.T3)
	var notices []mission.Notice
	var lines []string
	var tracker mission.Tracker
	r.cfg.Council = nil
	r.cfg.Notify = func(_ context.Context, n mission.Notice) error {
		notices = append(notices, n)
		return errors.New("the chat is down")
	}
	r.cfg.Observe = func(e mission.Event) {
		if line := tracker.Apply(e); strings.HasPrefix(line, "t0") || strings.HasPrefix(line, "t1") {
			lines = append(lines, line)
		}
	}
	units := []mission.Unit{writes("t0"), writes("t1"), writes("t2"), makes("t3", "sloppy")}
	for i := range units {
		units[i].Tier = tier.Tier(strings.ToUpper(units[i].ID))
	}
	report := r.deliver(mission.Options{Units: units})

	assert.Equal(t, []string{"t1: landed"}, lines)
	require.Len(t, notices, 1)
	assert.Contains(t, notices[0].Diff, "+t2")
	assert.Equal(t, []string{"test -s t2.txt"}, notices[0].Proofs)
	assert.Equal(t, []string{"the reviewer of t2 was not notified: the chat is down"}, report.Warnings)
	assert.Equal(t, int32(1), reviews.Load())
	assert.Equal(t, "neat\n", r.Read(report.Branch, "t3.txt"))
	var rulings []string
	for _, ruling := range report.Rulings {
		rulings = append(rulings, ruling.Unit+" "+string(ruling.Verdict))
	}
	assert.Equal(t, []string{" GO", "t3 NO_GO", "t3 GO"}, rulings)
}

func TestCouncilStopsTheRun(t *testing.T) {
	r := newRig(t, nil)
	trace := r.outside() + "/ran"
	reply := modeltest.Say("Looks good to me!")
	server := r.serve(func(modeltest.Request) modeltest.Reply { return reply }, tier.T3)
	r.cfg.Council = nil
	touch := "echo >> " + trace
	plan := mission.Options{Setup: []string{touch}, Guards: []string{touch}, Units: []mission.Unit{{ID: "a", Command: touch, Proofs: []string{touch}}}}.Plan()
	report, err := r.runPlan(plan)
	assert.ErrorContains(t, err, "could not be reached")
	assert.Equal(t, fault.Infra, report.Origin)

	r.cfg.Resume, reply = report.Run, vote(council.NoGo, "too risky")
	for range 2 {
		report, err = r.runPlan(plan)
		assert.ErrorContains(t, err, "too risky")
		assert.Equal(t, mission.Refused, report.Status)
	}
	assert.Len(t, server.Requests(), 2, "a verdict is not asked for again")
	assert.NoFileExists(t, trace)
}

func TestEscalationAndFallback(t *testing.T) {
	third := asks("a", "echo $MUSTER_ATTEMPT > a.txt", "grep -q 3 a.txt")
	pinned := third
	pinned.Model = "T1"
	for name, c := range map[string]struct {
		unit   mission.Unit
		denied bool
		want   []string
	}{
		"escalates":         {third, false, []string{"T1", "T1", "T2"}},
		"pinned":            {pinned, false, []string{"T1", "T1", "T1"}},
		"falls back":        {third, true, []string{"T1", "spare", "spare", "T2"}},
		"pinned and denied": {pinned, true, []string{"T1"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			server := r.serve(func(req modeltest.Request) modeltest.Reply {
				if c.denied && req.Model == "T1" {
					return modeltest.Fail(http.StatusForbidden, "denied")
				}
				return obey(req)
			}, tier.T1, tier.T2)
			r.cfg.Models = append(r.cfg.Models, server.Model("spare", tier.T1))
			report, err := r.run(c.unit)
			assert.Equal(t, c.want, conversations(server))
			if len(c.want) > 1 {
				require.NoError(t, err)
				assert.Equal(t, tier.T1, report.Units[0].Tier)
			} else {
				assert.Equal(t, fault.Infra, report.Origin)
				assert.Equal(t, tier.Dollars(0), report.Cost)
			}
		})
	}
}

func TestLocalTextStaysLocal(t *testing.T) {
	r := newRig(t, nil)
	remote, local := r.serve(obey, tier.T1, tier.T2, tier.T3), modeltest.Start(t, obey)
	home := local.Model("home", tier.T1)
	home.Local = true
	top := home
	top.ID, top.Tier = "home-large", tier.T3
	r.cfg.Models, r.cfg.Council = append(r.cfg.Models, home, top), nil
	private := asks("private", "echo $MUSTER_ATTEMPT xyzzy > p.txt", "grep '3 xyzzy' p.txt")
	private.Local = true
	reviewed := makes("reviewed", "xyzzy")
	reviewed.Local, reviewed.Tier = true, tier.T3
	public := asks("public", "git log; echo x > public.txt", "test -s public.txt")
	public.Needs, public.Tier = []string{"private", "reviewed"}, tier.T3
	r.deliver(mission.Options{Units: []mission.Unit{private, reviewed, public}})
	require.NotEmpty(t, remote.Requests())
	for _, req := range remote.Requests() {
		assert.NotContains(t, string(req.Body), "xyzzy")
	}
	assert.ElementsMatch(t, []string{"home", "home", "home-large", "home-large"}, conversations(local))
}

func TestBudgetEndsAndIsRaised(t *testing.T) {
	r := newRig(t, nil)
	var endless atomic.Bool
	endless.Store(true)
	server := r.serve(func(req modeltest.Request) modeltest.Reply {
		if !endless.Load() {
			return obey(req)
		}
		reply := modeltest.Call("bash", map[string]string{"command": fmt.Sprint("echo ", req.N)})
		reply.Usage = &tier.Usage{Input: 1000, Output: 4500} // a cent
		return reply
	}, tier.T1)
	opts := mission.Options{Units: []mission.Unit{writes("free")}}
	for i := range 8 {
		opts.Units = append(opts.Units, makes(fmt.Sprint("u", i), "x"))
	}
	r.cfg.Budget, r.cfg.Parallel = tier.Dollars(0.25), 8
	report, err := r.runPlan(opts.Plan())
	require.ErrorIs(t, err, model.ErrBudget)
	assert.Equal(t, mission.Refused, report.Status)
	assert.Equal(t, "free\n", r.Read(report.Branch, "free.txt"))
	billed := len(server.Requests())
	assert.InDelta(t, 22, billed, 3)
	assert.InDelta(t, float64(billed)/100, report.Cost.Float(), 1e-9)

	r.cfg.Resume, r.cfg.Budget = report.Run, tier.USD{}
	report, _ = r.runPlan(opts.Plan())
	assert.Equal(t, mission.Refused, report.Status)
	assert.LessOrEqual(t, len(server.Requests()), 25, "a resume keeps the budget, and what was spent of it")

	endless.Store(false)
	r.cfg.Budget = tier.Dollars(1)
	r.deliver(opts)
}

func TestConfirmAndDryRun(t *testing.T) {
	r := newRig(t, map[string]string{"check.sh": "false\n"})
	server := r.serve(obey, tier.T1)
	r.Write(map[string]string{"check.sh": "true\n"})
	ship := writes("ship")
	ship.Markers = []mission.Marker{mission.Irreversible}
	plan := mission.Options{Protect: []string{"check.sh"}, Units: []mission.Unit{asks("a", "true", "bash check.sh"), ship}}.Plan()
	r.cfg.Budget = tier.Dollars(3)
	preview, err := mission.DryRun(t.Context(), r.cfg, plan)
	require.NoError(t, err)
	assert.Equal(t, "T1", preview.Units[0].Model)
	assert.Equal(t, "marked irreversible", preview.Units[1].Parks)
	assert.Equal(t, tier.Dollars(3), preview.MaxCost)
	assert.Equal(t, []string{"check.sh"}, preview.Uncommitted)
	assert.Contains(t, strings.Join(preview.Protected, "\n"), "check.sh")

	free, err := mission.DryRun(t.Context(), r.cfg, mission.Options{Units: []mission.Unit{ship}}.Plan())
	require.NoError(t, err)
	assert.Equal(t, tier.Dollars(0), free.MaxCost)

	r.cfg.Confirm = func(context.Context, mission.Preview) (bool, error) { return false, nil }
	for _, plan := range []mission.Plan{plan, func(ctx context.Context, h *mission.Handle) error {
		_, err := h.Swarm(ctx, []string{"one", "two"}, mission.AgentOptions{})
		return err
	}} {
		_, err = r.runPlan(plan)
		assert.ErrorIs(t, err, mission.ErrDeclined)
	}
	assert.Empty(t, server.Requests())
	assert.NoDirExists(t, r.cfg.StateDir+"/runs")
}
