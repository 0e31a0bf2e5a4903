package job

import (
	"context"
	"errors"
	"io"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/proof"
)

// bash runs one command of the job, and judges how it ended. Setup and the
// work of a unit have bash's own status; a proof is held to more.
func (r *run) bash(ctx context.Context, script string, g grant) (Result, error) {
	start := func(p proof.Process) (int, error) {
		c := r.command(g, false)
		c.Args = p.Args
		c.Stdin = p.Stdin
		c.Stdout = p.Stdout
		c.Stderr = p.Stderr
		if r.tools.NeedsPipUser(script) {
			c.Env = append(c.Env, "PIP_USER=1")
		}
		flush := r.maskOutput(&c)
		exit, err := r.box.Run(ctx, c)
		return exit, errors.Join(err, flush())
	}
	var output ends
	var verdict proof.Verdict
	var err error
	if out := io.MultiWriter(&output, r.log); r.job.Kind == KindProof && !g.setup {
		verdict, err = proof.Run(script, r.dir, out, start)
	} else {
		verdict.Exit, err = start(proof.Bash(script, out))
	}
	res := Result{Output: output.String()}
	switch {
	case err != nil && timedOut(ctx):
		res.Failure = r.timeoutFailure()
	case err != nil:
		return res, err
	case verdict.Exit != 0:
		if err := r.diskFull(res.Output); err != nil {
			return res, err
		}
		res.Failure = r.explain(verdict, script, res.Output, g)
	default:
		res.Failure = verdict.Reason
	}
	if res.Failure != "" {
		res.Origin = fault.Code
	}
	return res, nil
}
