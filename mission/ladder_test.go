package mission_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// withModels gives the run a small model in two tiers, as the built-in ones have, and a large one.
func (r *rig) withModels() {
	cheap := tier.Dollars(0.001)
	dear := tier.Dollars(0.01)
	r.cfg.Models = tier.Registry{
		{ID: "small", Provider: "test", Tier: tier.T1, InputPer1k: cheap, OutputPer1k: cheap},
		{ID: "small", Provider: "test", Tier: tier.T2, InputPer1k: cheap, OutputPer1k: cheap},
		{ID: "large", Provider: "test", Tier: tier.T3, InputPer1k: dear, OutputPer1k: dear},
	}
}

// forLarge is a unit that only the large model can do.
func forLarge(id string) mission.Unit {
	return asks(id, "echo $MODEL >> "+id+".txt; echo Tried $MODEL.", "grep -q large "+id+".txt")
}

func TestTheThirdAttemptStartsAfreshOnAnotherModel(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withModels()
	agent := r.shellAgent()
	report := r.deliver(mission.Options{Units: []mission.Unit{forLarge("a")}})
	assert.Equal(t, "large\n", r.Read(report.Branch, "a.txt"))
	prompts := agent.prompts["a"]
	require.Len(t, prompts, 3)
	assert.Regexp(t, `(?s)# Your work so far.*Tried small.*not accepted`, prompts[1])
	assert.Regexp(t, `(?s)holds nothing of it.*grep -q large.*Tried small`, prompts[2])
	require.Len(t, report.Units[0].Tries, 3)
	diff, err := r.runs().DiffOfTry(t.Context(), report.Run, "a", 2)
	require.NoError(t, err)
	assert.Contains(t, diff, "+small\n+small\n")
}

func TestARetryCanPinAModel(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withModels()
	r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{forLarge("a")}}
	opts.Units[0].Attempts = 1
	report, _ := r.runPlan(opts.Plan())
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "a", Model: "large"}))
	report, err := r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, "small\nlarge\n", r.Read(report.Branch, "a.txt"))
}

func TestTheLearnedRouteStartsOnWhatHasDelivered(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withModels()
	agent := r.shellAgent()
	r.deliver(mission.Options{Units: []mission.Unit{forLarge("a")}})
	history, err := r.runs().History()
	require.NoError(t, err)
	require.Len(t, history, 2)
	agent.called()

	r.cfg.Route = mission.RouteLearned
	weak := asks("weak", "echo $MODEL > weak.txt", "true")
	report := r.deliver(mission.Options{Units: []mission.Unit{forLarge("b"), weak}})
	assert.Equal(t, map[string]int{"b": 1, "weak": 1}, agent.called())
	assert.Equal(t, "small\n", r.Read(report.Branch, "weak.txt"), "with a weak proof the ladder is the default")
}

func TestTheFirstCandidateWhoseChangePassesWins(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withModels()
	worker := r.shellAgent()
	var small atomic.Int32
	worker.after = func(ctx context.Context, task agent.Task) error {
		if task.Model.ID == "small" && small.Add(1) == 2 { // one fails, and one never ends
			<-ctx.Done()
		}
		return ctx.Err()
	}
	unit := forLarge("a")
	unit.Candidates = 3
	report := r.deliver(mission.Options{Units: []mission.Unit{unit}})
	assert.Equal(t, "large\n", r.Read(report.Branch, "a.txt"))
	assert.Equal(t, "large", report.Units[0].Model)
	assert.Equal(t, 1, report.Units[0].Attempts)

	worker.called()
	unit.Proofs = []string{"true"}
	_, err := r.run(unit)
	assert.Equal(t, fault.Baseline, fault.CauseOf(err))
	assert.Empty(t, worker.called())
}

// failing has the agent end with each of the errors in turn, after its command.
func (a *shellAgent) failing(errs ...error) {
	var calls atomic.Int32
	a.after = func(context.Context, agent.Task) error {
		if n := int(calls.Add(1)); n <= len(errs) {
			return errs[n-1]
		}
		return nil
	}
}

var errOutage = fault.Because(fault.Outage, model.ErrUnavailable)

func TestWhateverStopsAnAgentItsFilesAreKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shellAgent().failing(errors.New("the program crashed"), errOutage)
	opts := mission.Options{Units: []mission.Unit{adds("a")}}
	report, err := r.runPlan(opts.Plan())
	require.Equal(t, fault.Infra, fault.OriginOf(err), "a model that has never answered is not waited for")
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, "a\na\na\n", r.Read(report.Branch, "a.txt"))
	assert.Equal(t, 1, report.Units[0].Attempts)
}

func TestAModelThatHasAnsweredIsWaitedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shellAgent().failing(nil, errOutage)
	r.cfg.OutageWait = 50 * time.Millisecond
	var waits []event.Waiting
	r.cfg.Observe = func(e mission.Event) {
		payload, _ := e.Payload()
		if w, ok := payload.(event.Waiting); ok {
			waits = append(waits, w)
		}
	}
	report := r.deliver(mission.Options{Units: inTurn(adds("a"), adds("b"))})
	assert.Equal(t, "b\nb\n", r.Read(report.Branch, "b.txt"))
	assert.Len(t, waits, 1)
}

func TestAUsageLimitSaysWhenToResume(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	until := time.Now().Add(time.Hour).Truncate(time.Second)
	r.shellAgent().failing(fault.LimitedUntil(until, model.ErrUnavailable), fault.LimitedUntil(time.Now(), model.ErrUnavailable))
	opts := mission.Options{Units: []mission.Unit{adds("a")}}
	report, err := r.runPlan(opts.Plan())
	assert.True(t, until.Equal(fault.ResumeAt(err)), "%v", err)
	assert.True(t, until.Equal(report.ResumeAt))

	r.cfg.Wait = true
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Zero(t, report.ResumeAt)
	assert.Equal(t, "a\na\na\n", r.Read(report.Branch, "a.txt"))
}

func TestACouncilThatHasVotedIsWaitedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withModels()
	var votes atomic.Int32
	r.cfg.Council = nil
	r.cfg.Models = r.cfg.Models[2:]
	r.cfg.OutageWait = 50 * time.Millisecond
	r.cfg.Providers = model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) {
		return model.ProviderFunc(func(context.Context, model.Request) (model.Response, error) {
			if votes.Add(1) == 2 {
				return model.Response{}, errOutage
			}
			return model.Response{Message: model.Message{Role: model.Assistant, Text: `{"verdict": "GO", "reason": "fine"}`}, Stop: model.StopEnd, Usage: &tier.Usage{Input: 1, Output: 1}}, nil
		}), nil
	})
	r.deliver(mission.Options{Tier: tier.T3, Units: []mission.Unit{writes("a")}})
	assert.EqualValues(t, 3, votes.Load())
}

func TestACandidatesQuestionOutranksAChangeThatFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withModels()
	r.shellAgent()
	unit := asks("a", `if [ $MODEL = large ]; then echo 'Which?' > $MUSTER_ASK; else touch junk; fi`, "test -s a.txt")
	unit.Candidates = 2
	report, err := r.run(unit)
	require.ErrorIs(t, err, mission.ErrParked)
	assert.Equal(t, "Which?", report.Units[0].Question)
}
