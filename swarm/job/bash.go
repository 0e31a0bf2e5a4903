package job

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testrun"
)

// maxArgument is under Linux's limit on one argument, which is 128 KiB.
const maxArgument = 120 << 10

// bash runs one command of the job, and judges how it ended.
func (r *run) bash(ctx context.Context, script string, g grant) (Result, error) {
	var output ends
	tests := &testrun.Watcher{Command: script}
	sink := io.MultiWriter(&output, r.log)
	isProof := r.job.Kind == KindProof && !g.setup
	if isProof {
		sink = io.MultiWriter(sink, tests)
	}
	masked := r.secrets.Writer(sink)
	c := r.command(g, false)
	c.Args, c.Stdout, c.Stderr = []string{"bash", "-c", script}, masked, masked
	if len(script) > maxArgument {
		c.Args[2], c.Stdin = `eval "$(cat)"`, strings.NewReader(script)
	}
	if r.tools.NeedsPipUser(script) {
		c.Env = append(c.Env, "PIP_USER=1")
	}
	if isProof {
		c.Args = append(c.Args, proofShell)
	}
	exit, err := r.box.Run(ctx, c)
	err = errors.Join(err, masked.Flush())
	res := Result{Output: output.String()}
	switch {
	case err != nil && timedOut(ctx):
		res.Failure = r.timeoutFailure()
	case err != nil:
		return res, err
	case exit != 0:
		if err := r.diskFull(res.Output); err != nil {
			return res, err
		}
		res.Failure = r.explain(exit, script, res.Output, g)
	case isProof:
		res.Failure = hollowPass(script, res.Output, tests)
	}
	if res.Failure != "" {
		res.Origin = fault.Code
	}
	return res, nil
}
