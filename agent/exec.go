package agent

import (
	"context"
	"io"
	"strings"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/tier"
)

// Exec returns an agent that runs bash -c command in the checkout, with the
// prompt on standard input and the routed model's id in MUSTER_MODEL. Its
// standard output is its answer. It has the network only if g grants something;
// otherwise it may do local units.
func Exec(command string, g Grant) Agent { return execAgent{command, g} }

type execAgent struct {
	command string
	grant   Grant
}

func (a execAgent) Profile() Profile {
	remote := !a.grant.empty()
	return Profile{
		Name:      "exec:" + a.command,
		Models:    tier.Registry{{ID: "exec", Provider: "exec", Tier: tier.T3, Local: !remote}},
		Remote:    remote,
		Unmetered: true,
	}
}

func (a execAgent) Run(ctx context.Context, t Task) (Result, error) {
	c, err := a.grant.Command(a.command, t)
	if err != nil {
		return Result{}, err
	}
	rec := transcript.New(t.WorkDir(), t.Log, t.Progress, t.Redact)
	stdout := text.NewEnds(transcript.MaxAnswer)
	stderr := transcript.NewStderr()
	c.Stdin = strings.NewReader(transcript.Prompt(t.Prompt, t.Schema))
	c.Stdout = io.MultiWriter(stdout, rec)
	c.Stderr = io.MultiWriter(stderr, rec)
	c.Redacted = true
	rec.Act(a.command)
	exit, err := t.Shell.Run(ctx, c)
	if err == nil {
		err = rec.Exit("the agent", exit, stderr)
	}
	return Result{Answer: transcript.Answer(stdout.String(), t.Schema)}, err
}
