package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/redact"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/model"
)

// callAgent has an agent do the job, and judges how it ended.
func (r *run) callAgent(ctx context.Context, access accessValues) (Result, error) {
	var output text.Ends
	masked := r.secrets.Writer(io.MultiWriter(&output, r.log))
	answer, err := r.runAgent(ctx, access, masked)
	err = errors.Join(err, masked.Flush())
	res := Result{Answer: answer.Answer, Output: output.String(), Objection: r.objection()}
	switch origin := fault.OriginOf(err); {
	case err == nil:
	case errors.Is(err, fault.ErrPanic), errors.Is(err, model.ErrBudget), isCheckError(err):
		return res, err
	case timedOut(ctx):
		res.Failure = r.timeoutFailure()
		res.Origin = fault.Model
	case ctx.Err() == nil && (origin == fault.Model || origin == fault.Code):
		res.Failure = err.Error()
		res.Origin = fault.Model
	default:
		return res, err
	}
	// An agent may give up on a full disk and still end well.
	if err := r.diskFull(res.Output); err != nil {
		return Result{Output: res.Output}, err
	}
	return res, nil
}

func (r *run) runAgent(ctx context.Context, access accessValues, log io.Writer) (_ agent.Result, err error) {
	call := r.job.Agent
	chosen := r.hooks.Agent
	defer fault.Recover(&err, "agent "+call.Name)
	if chosen == nil {
		if r.cfg.Agents == nil {
			return agent.Result{}, fault.Errorf(fault.Infra, "this runner has no agent %q; set job.Config.Agents", call.Name)
		}
		chosen, err = r.cfg.Agents(call.Name)
		if err != nil {
			return agent.Result{}, fault.Wrap(fault.Infra, err)
		}
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	sh := &shell{run: r, access: access}
	sh.open, sh.stop = context.WithCancel(ctx)
	defer sh.close()
	task := agent.Task{
		Prompt: r.secrets.String(call.Prompt), Dir: r.checkout.Dir, ShellDir: r.box.Inside(r.checkoutMount(access)),
		ReadOnly: r.job.Kind == KindAsk, Schema: call.Schema, Proofs: call.Proofs,
		Owner: r.cfg.Owner, Model: call.Model, Meter: r.hooks.Meter, Shell: sh, Log: log, Progress: r.progress, Redact: r.secrets.String,
	}
	if r.cfg.Models != nil {
		task.Provider = r.cfg.Models.Metered(r.hooks.Meter)
	}
	if r.job.Kind != KindWork {
		return chosen.Run(ctx, task)
	}
	if err := sh.offerObjection(); err != nil {
		return agent.Result{}, err
	}
	if r.hooks.Check == nil {
		return chosen.Run(ctx, task)
	}
	checks := &checker{run: r, access: access, open: ctx, end: end, turn: make(chan struct{}, 1)}
	calls, err := r.serveChecks(ctx, checks)
	if err != nil {
		return agent.Result{}, fmt.Errorf("making the agent's check: %w", err)
	}
	defer func() {
		checks.close()
		sh.close()
		calls.close()
		if cause := context.Cause(ctx); isCheckError(cause) {
			err = cause
		}
	}()
	sh.env = append(sh.env, "MUSTER_CHECK="+filepath.Join(r.box.Inside(r.agentFolder()), checkProgram))
	task.Checker = checks
	return chosen.Run(ctx, task)
}

// shell runs an agent's processes in the job's sandbox.
type shell struct {
	run    *run
	access accessValues
	// env and mounts are added to those of each process.
	env    []string
	mounts []sandbox.Mount

	open    context.Context // ends with the agent's Run
	stop    context.CancelFunc
	running sync.RWMutex
	home    sync.Mutex
}

// close ends any process that the agent left running, and refuses new ones.
func (s *shell) close() {
	s.stop()
	s.running.Lock()
	defer s.running.Unlock()
}

func (s *shell) Run(ctx context.Context, ac agent.Command) (exit int, err error) {
	s.running.RLock()
	defer s.running.RUnlock()
	if err := s.open.Err(); err != nil {
		return 0, err
	}
	linked, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()

	r := s.run
	access := s.access
	var secrets []redact.Secret
	for _, value := range ac.Secrets {
		secrets = append(secrets, redact.Variable("the agent's credential", value)...)
	}
	r.secrets.Add(secrets...)
	if err := s.handOver(ac); err != nil {
		return 0, err
	}
	access.network = access.network || ac.Network
	c := r.command(access, true)
	env := sandbox.ParseEnv(slices.Concat(c.Env, ac.Env, s.env))
	c.Args = ac.Args
	c.Env = env.List()
	c.Mounts = append(c.Mounts, s.mounts...)
	c.Read = append(c.Read, ac.Read...)
	c.Stdin = ac.Stdin
	c.Stdout = ac.Stdout
	c.Stderr = ac.Stderr
	if ac.Redacted {
		flush := r.maskOutput(&c)
		defer func() { err = errors.Join(err, flush()) }()
	}
	exit, err = r.box.Run(linked, c)
	if passed := passedLimit(err); passed != nil {
		return tellOfLimit(c.Stderr, passed)
	}
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return exit, err
}

// handOver puts the files of a command's login in the home folder.
func (s *shell) handOver(ac agent.Command) error {
	s.home.Lock()
	defer s.home.Unlock()
	if len(ac.Secrets)+len(ac.Home) == 0 {
		return nil
	}
	if err := s.run.checkout.MarkSecrets(s.run.temp.path); err != nil {
		return err
	}
	return s.run.putInHome(ac.Home)
}

// maskOutput redacts the output of c. Streams that were one stay one.
func (r *run) maskOutput(c *sandbox.Command) (flush func() error) {
	mask := func(w io.Writer) *redact.Writer {
		if w == nil {
			w = io.Discard
		}
		return r.secrets.Writer(w)
	}
	stdout := mask(c.Stdout)
	stderr := mask(c.Stderr)
	if reflect.ValueOf(c.Stdout).Comparable() && c.Stdout == c.Stderr {
		stderr = stdout
	}
	c.Stdout = stdout
	c.Stderr = stderr
	return func() error { return errors.Join(stdout.Flush(), stderr.Flush()) }
}
