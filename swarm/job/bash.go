package job

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/proof"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/testrun"
)

// bash runs one command of the job, and judges how it ended. Setup and the
// work of a unit have bash's own status; a proof is held to more.
func (r *run) bash(ctx context.Context, script string, g grant) (Result, error) {
	isProof := r.job.Kind == KindProof && !g.setup
	reports := sandbox.Mount{Path: filepath.Join(r.temp.path, "r"), At: "/muster/results", Write: true}
	collector := &testrun.Collector{
		Checkout: testrun.Folder{Path: r.dir, Inside: r.box.Inside(r.checkoutMount(g))},
		Own:      testrun.Folder{Path: reports.Path, Inside: r.box.Inside(reports)},
		Redact:   r.secrets.String,
	}
	start := func(p proof.Process) (int, error) {
		c := r.command(g, false)
		c.Args = p.Args
		c.Stdin = p.Stdin
		c.Stdout = p.Stdout
		c.Stderr = p.Stderr
		if r.tools.NeedsPipUser(script) {
			c.Env = append(c.Env, "PIP_USER=1")
		}
		if isProof {
			err := emptyFolder(reports.Path)
			if err != nil {
				return 0, err
			}
			c.Mounts = append(c.Mounts, reports)
			c.Args, c.Env, err = collector.Prepare(script, c.Args, c.Env)
			if err != nil {
				return 0, err
			}
		}
		flush := r.maskOutput(&c)
		exit, err := r.box.Run(ctx, c)
		return exit, errors.Join(err, flush())
	}
	var output ends
	var verdict proof.Verdict
	var collected testrun.Collected
	var err error
	if out := io.MultiWriter(&output, r.log); isProof {
		verdict, err = proof.Run(script, r.dir, out, start)
		collected = collector.Collect()
	} else {
		verdict.Exit, err = start(proof.Bash(script, out))
	}
	res := Result{Output: output.String(), Tests: collected.Results}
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
		res.NoTest = isProof && collected.FoundNothing(res.Output)
	default:
		res.Failure = verdict.Reason
		res.NoTest = strings.HasPrefix(verdict.Reason, "no test ran")
	}
	if res.Failure != "" {
		res.Origin = fault.Code
		if isProof {
			res.MissingProgram = r.missingProgram(script, res.Output, g)
		}
		res.Output = testrun.Feedback(res.Tests, res.Output)
	}
	return res, nil
}
