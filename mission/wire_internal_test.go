package mission

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/tier"
)

// fakeHost stands in for a run, where only the wire is tested.
type fakeHost struct {
	onMission func(context.Context, Options) (MissionReport, error)
	onAsk     func(context.Context, question) (string, error)
}

func (fakeHost) runID() string { return "the-run" }
func (fakeHost) parallel() int { return 3 }

func (h fakeHost) mission(ctx context.Context, opts Options) (MissionReport, error) {
	return h.onMission(ctx, opts)
}

func (h fakeHost) ask(ctx context.Context, q question) (string, error) { return h.onAsk(ctx, q) }

// OverWire returns the plan as a run would see it in another process. The pipe
// has no buffer, so two ends that both write would stop.
func OverWire(t *testing.T, plan Plan) Plan {
	return func(ctx context.Context, h *Handle) error {
		runEnd, planEnd := net.Pipe()
		var server sync.WaitGroup
		defer server.Wait()
		server.Go(func() { assert.NoError(t, ServePlan(planEnd, plan)) })
		return RemotePlan(runEnd)(ctx, h)
	}
}

// fill gives everything in v a value of its own that is not zero.
func fill(t *testing.T, v reflect.Value, n *int) {
	*n++
	switch {
	case v.Type() == reflect.TypeFor[tier.USD]():
		v.Set(reflect.ValueOf(tier.Dollars(float64(*n) / 1e9)))
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(int64(*n), 1).UTC()))
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprintf("\xff\x00<%d>", *n))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(-*n))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(t, v.Index(0), n) // the second stays zero
	case v.Kind() == reflect.Map:
		key := reflect.New(v.Type().Key()).Elem()
		element := reflect.New(v.Type().Elem()).Elem()
		fill(t, key, n)
		fill(t, element, n)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field, n)
		}
	default:
		t.Fatalf("check that a %s survives gob, which drops a pointer to a zero value, and fill it here", v.Type())
	}
}

func TestWireCarriesEveryField(t *testing.T) {
	var want struct {
		Options Options
		Agent   AgentOptions
		Report  MissionReport
	}
	fill(t, reflect.ValueOf(&want).Elem(), new(int))
	want.Report.Units = append(want.Report.Units, UnitReport{Cost: tier.Dollars(0)})
	host := fakeHost{
		onMission: func(_ context.Context, opts Options) (MissionReport, error) {
			assert.Equal(t, want.Options, opts)
			return want.Report, errors.New("it fell short")
		},
		onAsk: func(_ context.Context, q question) (string, error) {
			assert.Equal(t, want.Agent, q.Options)
			return q.Prompt + "\xfe", nil
		},
	}
	require.NoError(t, callPlan(t.Context(), OverWire(t, func(ctx context.Context, h *Handle) error {
		assert.Equal(t, "the-run", h.RunID())
		assert.Equal(t, 3, h.host.parallel())
		report, err := h.Mission(ctx, want.Options)
		assert.Equal(t, want.Report, report)
		assert.EqualError(t, err, "it fell short")
		answer, err := h.Agent(ctx, "\xff", want.Agent)
		assert.Equal(t, "\xff\xfe", answer)
		return err
	}), host))
}

func TestWireKeepsWhatAnErrorIs(t *testing.T) {
	mistakes := Mistakes{{Path: "units[0]", ID: "a", Message: "no", Cause: fault.NoModel}}
	all := []error{errors.New("plain"), mistakes, fault.Because(fault.Proof, fault.Errorf(fault.Model, "both"))}
	for _, sentinel := range wireSentinels {
		all = append(all, sentinel, fault.Errorf(fault.Policy, "wrapped: %w", sentinel))
	}
	same := func(want, got error) {
		assert.EqualError(t, got, want.Error())
		assert.Equal(t, fault.OriginOf(want), fault.OriginOf(got), want)
		assert.Equal(t, fault.CauseOf(want), fault.CauseOf(got), want)
		for name, sentinel := range wireSentinels {
			assert.Equal(t, errors.Is(want, sentinel), errors.Is(got, sentinel), "%v is %s", want, name)
		}
		wantMistakes, _ := errors.AsType[Mistakes](want)
		gotMistakes, _ := errors.AsType[Mistakes](got)
		assert.Equal(t, wantMistakes, gotMistakes)
	}
	for _, sent := range all {
		own := func(context.Context, *Handle) error { return sent }
		same(callPlan(t.Context(), own, fakeHost{}), callPlan(t.Context(), OverWire(t, own), fakeHost{}))

		original := fmt.Errorf("of the run: %w", sent)
		host := fakeHost{onMission: func(context.Context, Options) (MissionReport, error) { return MissionReport{}, original }}
		var seen []error
		wraps := func(ctx context.Context, h *Handle) error {
			_, err := h.Mission(ctx, Options{})
			seen = append(seen, err)
			return errors.Join(errors.New("first"), fmt.Errorf("then: %w", err))
		}
		direct := callPlan(t.Context(), wraps, host)
		remote := callPlan(t.Context(), OverWire(t, wraps), host)
		same(seen[0], seen[1])
		same(direct, remote)
		assert.ErrorIs(t, remote, original)
	}
}

// waits is a host whose questions end with their contexts, but for "quick".
var waits = fakeHost{onAsk: func(ctx context.Context, q question) (string, error) {
	if q.Prompt == "quick" && ctx.Err() == nil {
		return "done", nil
	}
	<-ctx.Done()
	return "", ctx.Err()
}}

func TestWireCancelsOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, callPlan(t.Context(), OverWire(t, func(ctx context.Context, h *Handle) error {
			cancelled, cancel := context.WithCancel(ctx)
			timed, release := context.WithTimeout(ctx, time.Hour)
			defer release()
			ended := make(chan error, 2)
			for _, ctx := range []context.Context{cancelled, timed} {
				go func() {
					_, err := h.Agent(ctx, "slow", AgentOptions{})
					ended <- err
				}()
			}
			synctest.Wait()
			cancel()
			assert.ErrorIs(t, <-ended, context.Canceled)
			assert.ErrorIs(t, <-ended, context.DeadlineExceeded)
			_, err := h.Agent(cancelled, "quick", AgentOptions{})
			assert.ErrorIs(t, err, context.Canceled)
			_, err = h.Agent(timed, "quick", AgentOptions{})
			assert.ErrorIs(t, err, context.DeadlineExceeded)

			go func() { _, _ = h.Agent(context.WithoutCancel(ctx), "left running", AgentOptions{}) }()
			synctest.Wait()
			_, err = h.Agent(ctx, "quick", AgentOptions{})
			return err
		}), waits))
	})
}

func TestWireStopsThePlan(t *testing.T) {
	for name, wait := range map[string]Plan{
		"idle": func(ctx context.Context, _ *Handle) error {
			<-ctx.Done()
			return ctx.Err()
		},
		"in a call": func(ctx context.Context, h *Handle) error {
			_, err := h.Agent(context.WithoutCancel(ctx), "slow", AgentOptions{})
			assert.Error(t, ctx.Err())
			return err
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			assert.ErrorIs(t, callPlan(ctx, OverWire(t, wait), waits), context.Canceled, name)
		})
	}
}

func TestWireChecksEachAnswerInItsOwnCall(t *testing.T) {
	host := fakeHost{onAsk: func(_ context.Context, q question) (string, error) {
		assert.EqualError(t, q.check(" "), "it is empty")
		return q.Prompt, q.check(q.Prompt)
	}}
	prompts := make([]string, 200)
	for i := range prompts {
		prompts[i] = fmt.Sprint(i)
	}
	require.NoError(t, callPlan(t.Context(), OverWire(t, func(ctx context.Context, h *Handle) error {
		answers, err := h.Swarm(ctx, prompts, AgentOptions{})
		assert.Equal(t, prompts, answers)
		return err
	}), host))
}

func TestWireLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runEnd, planEnd := net.Pipe()
		served := make(chan error, 1)
		called := make(chan error, 1)
		go func() {
			served <- ServePlan(planEnd, func(ctx context.Context, h *Handle) error {
				_, err := h.Agent(ctx, "slow", AgentOptions{})
				called <- err
				return err
			})
		}()
		time.AfterFunc(time.Second, func() { _ = planEnd.Close() })
		err := callPlan(t.Context(), RemotePlan(runEnd), waits)
		assert.EqualError(t, err, "the connection to the plan is lost: EOF")
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
		assert.ErrorIs(t, <-served, errRunGone)
		assert.ErrorIs(t, <-called, errRunGone)
	})
}

func TestWireRefusesWhatItWouldDrop(t *testing.T) {
	// These are the messages of a later version, which has one more option.
	type Unit struct{ ID, Later string }
	type Options struct{ Units []Unit }
	type wireRequest struct{ Mission Options }
	type wireCall struct {
		Request wireRequest
		Uses    []string
	}
	runEnd, planEnd := net.Pipe()
	var plan sync.WaitGroup
	defer plan.Wait()
	plan.Go(func() {
		in := gob.NewDecoder(planEnd)
		out := gob.NewEncoder(planEnd)
		var message toPlan
		assert.NoError(t, in.Decode(&message))
		assert.NoError(t, out.Encode(struct {
			ID   int
			Call wireCall
		}{1, wireCall{wireRequest{Options{[]Unit{{"a", "set"}}}}, []string{"Options.Units", "Unit.ID", "Unit.Later"}}}))
		assert.NoError(t, in.Decode(&message))
		assert.NoError(t, out.Encode(toRun{Return: &wireOutcome{message.Reply.Err}}))
	})
	err := callPlan(t.Context(), RemotePlan(runEnd), fakeHost{})
	require.ErrorIs(t, err, ErrInvalid)
	assert.ErrorContains(t, err, "the plan sets Unit.Later, which is newer")
}
