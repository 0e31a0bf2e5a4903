package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	sdk "github.com/coder/acp-go-sdk"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/tier"
)

// New returns an agent that starts bash -c command for each task, and gives it
// one prompt in one session. The program has the network, chooses its own model
// and works on the checkout with its own tools. Its key or login comes from g.
func New(command string, g agent.Grant) agent.Agent { return program{command, g} }

type program struct {
	command string
	grant   agent.Grant
}

func (p program) Profile() agent.Profile {
	return agent.Profile{
		Name:      "acp:" + p.command,
		Models:    tier.Registry{{ID: "acp", Provider: "acp", Tier: tier.T3}},
		Remote:    true,
		Unmetered: true,
	}
}

func (p program) Run(ctx context.Context, t agent.Task) (agent.Result, error) {
	c, err := p.grant.Command(p.command, t)
	if err != nil {
		return agent.Result{}, err
	}
	// With a real pipe, the shell has no copying to wait for when the program exits.
	stdin, requests, err := os.Pipe()
	if err != nil {
		return agent.Result{}, fmt.Errorf("starting the agent: %w", err)
	}
	replies, stdout := io.Pipe()
	rec := transcript.New(t.WorkDir(), t.Log, t.Progress, t.Redact)
	stderr := transcript.NewStderr()
	c.Stdin = stdin
	c.Stdout = stdout
	c.Stderr = io.MultiWriter(stderr, rec)
	c.Network = true

	cl := &client{rec: rec, readOnly: t.ReadOnly}
	conn := sdk.NewClientSideConnection(cl, requests, replies)
	conn.SetLogger(slog.New(slog.NewTextHandler(rec, &slog.HandlerOptions{Level: slog.LevelWarn})))

	rec.Act("start " + p.command)
	running, stop := context.WithCancel(ctx)
	defer stop()
	var process errgroup.Group
	var exit int
	process.Go(func() (err error) {
		defer stdin.Close()
		exit, err = t.Shell.Run(running, c)
		_ = stdout.Close()
		// So that a request cannot fail for a broken pipe before the loss is known.
		<-conn.Done()
		return err
	})
	prompted, err := converse(ctx, conn, t)
	_, replied := errors.AsType[*sdk.RequestError](err)
	select {
	case <-conn.Done():
		// The SDK words a lost connection as an error from the program.
		replied = false
	default:
	}
	// Its turn is over, or it has gone: either way it has no more to say.
	stop()
	_ = requests.Close()
	_ = replies.Close()
	shellErr := process.Wait()
	result := agent.Result{Answer: transcript.Answer(rec.Redact(cl.finish()), t.Schema)}

	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case shellErr != nil && !errors.Is(shellErr, context.Canceled):
		return result, shellErr
	case err == nil || fault.OriginOf(err) == fault.Model:
		return result, err
	case !replied && shellErr == nil && exit != 0:
		err = rec.Exit("the agent", exit, stderr)
		if !prompted {
			err = fault.Wrap(fault.Infra, err)
		}
		return result, err
	}
	return result, p.explain(err, prompted, rec)
}

// converse reports whether it got as far as the prompt.
func converse(ctx context.Context, conn *sdk.ClientSideConnection, t agent.Task) (prompted bool, _ error) {
	// No capabilities: files and commands served from here would be outside the sandbox.
	hello, err := conn.Initialize(ctx, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err != nil {
		return false, err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return false, fmt.Errorf("it speaks version %d of the protocol, and Muster speaks %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	session, err := conn.NewSession(ctx, sdk.NewSessionRequest{Cwd: t.WorkDir(), McpServers: []sdk.McpServer{}})
	if err != nil {
		return false, err
	}
	turn, err := conn.Prompt(ctx, sdk.PromptRequest{
		SessionId: session.SessionId,
		Prompt:    []sdk.ContentBlock{sdk.TextBlock(transcript.Prompt(t.Prompt, t.Schema))},
	})
	if err == nil && turn.StopReason != sdk.StopReasonEndTurn {
		err = fault.Errorf(fault.Model, "the agent stopped before it was done: %s", transcript.Line(string(turn.StopReason), 100))
	}
	return true, err
}

// explain words a failure of the protocol, or of the service behind the agent.
func (p program) explain(err error, prompted bool, rec *transcript.Recorder) error {
	why := err.Error()
	code := 0
	if e, ok := errors.AsType[*sdk.RequestError](err); ok {
		why = e.Message + " " + string(e.Data)
		code = e.Code
	}
	why = transcript.Line(rec.Redact(why), 500)
	switch {
	case code == sdk.NewAuthRequired(nil).Code:
		return fault.Errorf(fault.Infra, "`%s` is %w (%s); hand it a key with --agent-env NAME, or its login with --agent-file PATH", p.command, agent.ErrNotLoggedIn, why)
	case !prompted:
		return fault.Errorf(fault.Infra, "`%s` did not open a session (%s); check that the command speaks the Agent Client Protocol", p.command, why)
	}
	return fault.Errorf(fault.Infra, "`%s` failed: %s", p.command, why)
}
