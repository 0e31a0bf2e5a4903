package job

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/proof"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/testrun"
	"github.com/muster/muster/internal/text"
)

// bash runs one command of the job, and judges how it ended. The work of a
// unit has bash's own status, since proofs judge it. A proof is held to more.
func (r *run) bash(ctx context.Context, script string, access accessValues) (Result, error) {
	if r.job.Kind == KindProof {
		return r.prove(ctx, script, access)
	}
	var output text.Ends
	exit, err := r.start(ctx, r.process(proof.Bash(script, io.MultiWriter(&output, r.log)), script, access))
	return r.ended(ctx, script, access, proof.Verdict{Exit: exit}, output.String(), err)
}

// setupCommand runs one command of Setup, which may pass over no failure.
func (r *run) setupCommand(ctx context.Context, script string, access accessValues) (Result, error) {
	var output text.Ends
	verdict, err := proof.RunSetup(script, io.MultiWriter(&output, r.log), func(p proof.Process) (exit int, err error) {
		c := r.process(p, script, access)
		if r.job.Kind != KindWork {
			return r.start(ctx, c)
		}
		r.checkout.NoteReads(script, func() { exit, err = r.start(ctx, c) })
		return exit, err
	})
	return r.ended(ctx, script, access, verdict, output.String(), err)
}

// prove runs a proof, and collects what its runners say of each test.
func (r *run) prove(ctx context.Context, script string, access accessValues) (Result, error) {
	reports := sandbox.Mount{Path: filepath.Join(r.temp.path, "r"), At: "/muster/results", Write: true}
	if err := emptyFolder(reports.Path); err != nil {
		return Result{}, err
	}
	collector := &testrun.Collector{
		Checkout: testrun.Folder{Path: r.dir, Inside: r.box.Inside(r.checkoutMount(access))},
		Own:      testrun.Folder{Path: reports.Path, Inside: r.box.Inside(reports)},
		Redact:   r.secrets.String,
	}
	var output text.Ends
	tests := testrun.New(script, os.DirFS(r.dir), time.Now())
	verdict, err := proof.Watch(script, tests, io.MultiWriter(&output, r.log), func(p proof.Process) (exit int, err error) {
		c := r.process(p, script, access)
		c.Mounts = append(c.Mounts, reports)
		c.Args, c.Env, err = collector.Prepare(script, c.Args, c.Env)
		if err != nil {
			return 0, err
		}
		exit, err = r.start(ctx, c)
		tests.Collected = collector.Collect(output.String())
		return exit, err
	})
	finished := err == nil
	res, err := r.ended(ctx, script, access, verdict, output.String(), err)
	res.Tests = tests.Collected.Results
	if err != nil || res.Failure == "" {
		return res, err
	}
	if finished {
		res.MissingProgram = r.missingProgram(script, res.Output, verdict.Exit, access)
		noneRan := verdict.Exit == 0 && verdict.Reason == tests.NoTestRan()
		res.NoTest = res.MissingProgram == "" && (noneRan || verdict.Exit != 0 && tests.FoundNothing(verdict.Exit, res.Output))
	}
	res.Output = testrun.Feedback(res.Tests, res.Output)
	return res, nil
}

// process returns the sandboxed command for a process that runs script.
func (r *run) process(p proof.Process, script string, access accessValues) sandbox.Command {
	c := r.command(access, false)
	c.Args = p.Args
	c.Stdin = p.Stdin
	c.Stdout = p.Stdout
	c.Stderr = p.Stderr
	if r.tools.NeedsPipUser(script) {
		c.Env = append(c.Env, "PIP_USER=1")
	}
	return c
}

func (r *run) start(ctx context.Context, c sandbox.Command) (exit int, err error) {
	flush := r.maskOutput(&c)
	exit, err = r.box.Run(ctx, c)
	return exit, errors.Join(err, flush())
}

// ended returns the result of a script whose run gave this verdict, output and error.
func (r *run) ended(ctx context.Context, script string, access accessValues, verdict proof.Verdict, output string, err error) (Result, error) {
	res := Result{Output: output}
	switch {
	case err != nil && timedOut(ctx):
		res.Failure = r.timeoutFailure()
	case passedLimit(err) != nil:
		res.Failure = passedLimit(err).Error()
	case err != nil:
		return res, err
	case verdict.Exit != 0:
		if err := r.diskFull(output); err != nil {
			return res, err
		}
		res.Failure = r.explain(verdict, script, output, access)
	default:
		res.Failure = verdict.Reason
	}
	if res.Failure != "" {
		res.Origin = fault.Code
	}
	return res, nil
}
