package swarm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

func release() Spec {
	return Spec{ID: "run", Tasks: []Task{{ID: "eu", Gate: "deploy", Command: "ship eu"}, {ID: "us", Gate: "deploy"}}}
}

// park runs the release until both tasks are parked.
func park(t *testing.T, store ledger.Store) (Config, *calls) {
	executor := &calls{}
	cfg := Config{Ledger: store, Executor: executor}
	_, err := Run(t.Context(), release(), cfg)
	require.ErrorIs(t, err, ErrParked)
	require.Empty(t, executor.ids)
	return cfg, executor
}

func decide(t *testing.T, store ledger.Store, run, task string, approved bool) {
	_, err := Decide(t.Context(), store, run, Decision{Task: task, By: "ops", Approved: approved})
	assert.NoError(t, err)
}

func TestOnlyTheApprovedTaskRuns(t *testing.T) {
	cfg, executor := park(t, ledger.Dir(t.TempDir()))
	decide(t, cfg.Ledger, "run", "us", true)
	report, err := Run(t.Context(), release(), cfg)
	require.ErrorIs(t, err, ErrParked)
	require.Equal(t, []Status{Parked, Done}, statuses(report))
	require.Equal(t, []string{"us"}, executor.ids)
	require.Len(t, records(t, cfg.Ledger, "run", tasklog.ParkedLog), 2)

	parks, err := Parks(t.Context(), cfg.Ledger, "run")
	require.NoError(t, err)
	require.Equal(t, "ship eu", parks[0].Command)
	require.False(t, parks[0].Time.IsZero())
	require.Nil(t, parks[0].Decision)
	require.Equal(t, "approved by ops", parks[1].Decision.String())
}

func TestARejectionIsFinalInItsRunOnly(t *testing.T) {
	cfg, executor := park(t, ledger.Dir(t.TempDir()))
	decide(t, cfg.Ledger, "run", "eu", false)
	decide(t, cfg.Ledger, "run", "us", true)
	for range 2 {
		report, err := Run(t.Context(), release(), cfg)
		require.ErrorIs(t, err, ErrRejected)
		require.EqualError(t, err, `task "eu" was rejected by ops`)
		require.Equal(t, fault.Policy, fault.OriginOf(err))
		require.Equal(t, []Status{Rejected, Done}, statuses(report))
	}

	copyRun(t, cfg.Ledger, "run", "proposal")
	cfg.Run = "proposal"
	_, err := Run(t.Context(), release(), cfg)
	require.ErrorIs(t, err, ErrParked)
	require.Equal(t, []string{"us"}, executor.ids)
	decide(t, cfg.Ledger, "proposal", "eu", true)
	_, err = Run(t.Context(), release(), cfg)
	require.NoError(t, err)
	require.Equal(t, []string{"us", "eu"}, executor.ids)
}

func TestDecideRefusesAndAppendsNothing(t *testing.T) {
	cfg, _ := park(t, ledger.Memory())
	decide(t, cfg.Ledger, "run", "us", true)
	try := func(run string, d Decision) error {
		_, err := Decide(t.Context(), cfg.Ledger, run, d)
		return err
	}
	require.ErrorIs(t, try("other", Decision{Task: "eu"}), ErrNotParked)
	require.ErrorIs(t, try("run", Decision{Task: "asia"}), ErrNotParked)
	require.ErrorIs(t, try("run", Decision{Task: "eu", Digest: "old"}), ErrStale)
	require.ErrorIs(t, try("run", Decision{Task: "us"}), ErrDecided)
	require.ErrorContains(t, try("run", Decision{Task: "eu", Approved: true, Done: true}), "never started")
	require.ErrorContains(t, try("run", Decision{Task: "eu", Done: true}), "both rejected and")
	require.Len(t, records(t, cfg.Ledger, "run", tasklog.ApprovalsLog), 1)
	require.Empty(t, records(t, cfg.Ledger, "run", tasklog.RejectionsLog))
}

func TestAnApprovalDoesNotCoverAnotherCommandUnderTheSameHash(t *testing.T) {
	spec := release()
	spec.Hash = "kept"
	executor := &calls{}
	cfg := Config{Ledger: ledger.Memory(), Executor: executor}
	_, err := Run(t.Context(), spec, cfg)
	require.ErrorIs(t, err, ErrParked)
	decide(t, cfg.Ledger, "run", "eu", true)
	spec.Tasks[0].Command = "ship everywhere"
	_, err = Run(t.Context(), spec, cfg)
	require.ErrorIs(t, err, ErrMismatch)
	require.Empty(t, executor.ids)
}

func TestWaitTakesDecisionsUntilNoneIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := ledger.Memory()
		time.AfterFunc(time.Second, func() { decide(t, store, "run", "eu", true) })
		time.AfterFunc(time.Minute, func() { decide(t, store, "run", "us", false) })
		report, err := Run(t.Context(), release(), Config{Ledger: store, Wait: true,
			Checkpoint: func(_ context.Context, wave []Task) (string, error) { return fmt.Sprint("wave of ", len(wave)), nil },
			Executor: doing(func(_ context.Context, a Attempt) error {
				assert.Equal(t, &Approval{Checkpoint: "wave of 2"}, a.Approval)
				return nil
			})})
		require.ErrorIs(t, err, ErrRejected)
		require.Equal(t, []Status{Done, Rejected}, statuses(report))
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		report, err := Run(ctx, release(), Config{Ledger: ledger.Memory(), Wait: true, Executor: &calls{}})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, []Status{Parked, Parked}, statuses(report))
	})
}

func TestDecisionsCountWhileLiveWithoutWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, shipped := ledger.Memory(), make(chan struct{})
		spec := release()
		spec.Tasks = append(spec.Tasks, Task{ID: "slow"})
		_, err := Run(t.Context(), spec, Config{Ledger: store, Executor: doing(func(_ context.Context, a Attempt) error {
			switch a.Task.ID {
			case "eu":
				close(shipped)
			case "slow":
				time.Sleep(time.Second)
				decide(t, store, "run", "eu", true)
				<-shipped
				// This one comes between two polls, just before the run would end.
				time.Sleep(pollInterval / 2)
				decide(t, store, "run", "us", true)
			}
			return nil
		})})
		require.NoError(t, err)
	})
}

const roleVar = "SWARM_TEST_ROLE"

// child is the test binary as a second process. It says "ready", and goes on
// when its input ends.
func child(role, dir string) int {
	pause := func() {
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
	var err error
	if role == "run" {
		_, err = Run(context.Background(), release(), Config{Ledger: ledger.Dir(dir), Executor: doing(func(context.Context, Attempt) error { pause(); return nil })})
	} else {
		pause()
		_, err = Decide(context.Background(), ledger.Dir(dir), "run", Decision{Task: "eu", By: role, Approved: role == "approver"})
	}
	if err != nil {
		fmt.Print(err)
		return 1
	}
	return 0
}

type process struct {
	*exec.Cmd
	in  io.Closer
	out *bufio.Reader
}

func startChild(t *testing.T, role, dir string) process {
	cmd := exec.CommandContext(t.Context(), os.Args[0], dir)
	cmd.Env = append(os.Environ(), roleVar+"="+role, "GORACE=atexit_sleep_ms=0")
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	require.NoError(t, errors.Join(errIn, errOut, cmd.Start()))
	p := process{cmd, in, bufio.NewReader(out)}
	line, err := p.out.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ready\n", line)
	return p
}

func TestKilledAfterAnApprovedStart(t *testing.T) {
	dir := t.TempDir()
	cfg, executor := park(t, ledger.Dir(dir))
	decide(t, cfg.Ledger, "run", "eu", true)
	p := startChild(t, "run", dir)
	require.NoError(t, p.Process.Kill())
	require.Error(t, p.Wait())

	for range 2 {
		_, err := Run(t.Context(), release(), cfg)
		require.ErrorIs(t, err, ErrParked)
		require.Empty(t, executor.ids)
	}
	parks, err := Parks(t.Context(), cfg.Ledger, "run")
	require.NoError(t, err)
	require.True(t, parks[0].Uncertain)
	require.Nil(t, parks[0].Decision)

	_, err = Decide(t.Context(), cfg.Ledger, "run", Decision{Task: "eu", Digest: parks[0].Digest, Approved: true, Done: true})
	require.NoError(t, err)
	executor.then = func(_ context.Context, a Attempt) error {
		assert.True(t, a.Approval.Done)
		return nil
	}
	report, _ := Run(t.Context(), release(), cfg)
	require.Equal(t, []Status{Done, Parked}, statuses(report))
}

func TestRivalProcessesLeaveOneDecision(t *testing.T) {
	for range 10 {
		dir := t.TempDir()
		cfg, _ := park(t, ledger.Dir(dir))
		rivals := []process{startChild(t, "approver", dir), startChild(t, "rejecter", dir)}
		for _, p := range rivals {
			require.NoError(t, p.in.Close())
		}
		var refusals []string
		for _, p := range rivals {
			said, err := io.ReadAll(p.out)
			require.NoError(t, err)
			if p.Wait() != nil {
				refusals = append(refusals, string(said))
			}
		}
		approvals, rejections := records(t, cfg.Ledger, "run", tasklog.ApprovalsLog), records(t, cfg.Ledger, "run", tasklog.RejectionsLog)
		require.Equal(t, 1, len(approvals)+len(rejections))
		winner := []string{"rejected by rejecter", "approved by approver"}[len(approvals)]
		require.Equal(t, []string{`task "eu" is already decided: ` + winner}, refusals)
	}
}
