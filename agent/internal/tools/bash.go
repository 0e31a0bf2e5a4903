package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/proof"
	"github.com/muster/muster/internal/text"
)

// maxScriptBytes is under Linux's limit on one argument, which is 128 KiB.
const maxScriptBytes = 120 << 10

type bashArgs struct {
	Command string `json:"command"`
}

func (a bashArgs) String() string { return a.Command }

func (b *Box) bash(ctx context.Context, a bashArgs) (string, error) {
	if len(a.Command) > maxScriptBytes || strings.ContainsRune(a.Command, 0) {
		return "", fmt.Errorf("a command cannot hold a NUL or be longer than %d KiB; write it to a file and run that", maxScriptBytes>>10)
	}
	limited, cancel := b.withTimeLimit(ctx)
	defer cancel()
	out := text.NewEnds(b.cfg.MaxOutput)
	exit, err := b.cfg.Start(limited, proof.Bash(a.Command, out))
	switch {
	case ctx.Err() != nil:
		return "", fatal{ctx.Err()}
	case limited.Err() != nil:
		return "", fmt.Errorf("%s\n[stopped after %s]", out, b.cfg.CommandTimeout)
	case err != nil:
		return "", fatal{err}
	case exit != 0:
		return "", fmt.Errorf("%s\n[exit status %d]", out, exit)
	}
	return cmp.Or(out.String(), "[no output; exit status 0]"), nil
}

// withTimeLimit returns a context that ends after CommandTimeout, not counting the time of checks.
func (b *Box) withTimeLimit(ctx context.Context) (_ context.Context, stop func()) {
	if b.cfg.Waited == nil {
		return context.WithTimeout(ctx, b.cfg.CommandTimeout)
	}
	began := time.Now()
	before := b.cfg.Waited()
	ctx, cancel := context.WithCancel(ctx)
	var clock sync.WaitGroup
	clock.Go(func() {
		defer cancel()
		for left := b.cfg.CommandTimeout; left > 0; left = b.cfg.CommandTimeout - time.Since(began) + b.cfg.Waited() - before {
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(left, b.cfg.CommandTimeout/100)):
			}
		}
	})
	return ctx, func() {
		cancel()
		clock.Wait()
	}
}

type proveArgs struct{}

func (proveArgs) String() string { return "" }

func (b *Box) check(ctx context.Context, _ proveArgs) (string, error) {
	passed, report, err := b.cfg.Check(ctx)
	if err != nil {
		return "", fatal{err}
	}
	report = text.ClipMiddle(report, b.cfg.MaxOutput)
	if !passed {
		return "", errors.New(report)
	}
	return report, nil
}

func (b *Box) prove(ctx context.Context, _ proveArgs) (string, error) {
	var report strings.Builder
	failed := false
	for _, script := range b.cfg.Proofs {
		out := text.NewEnds(b.cfg.MaxOutput / len(b.cfg.Proofs))
		verdict, err := proof.Run(script, b.cfg.Dir, out, func(p proof.Process) (int, error) { return b.cfg.Start(ctx, p) })
		if err != nil {
			return "", fatal{err}
		}
		if verdict.Passed() {
			fmt.Fprintf(&report, "passed: %s\n%s\n", script, text.ClipMiddle(out.String(), 1000))
			continue
		}
		failed = true
		report.WriteString("FAILED")
		if verdict.Exit != 0 {
			fmt.Fprintf(&report, " with exit status %d", verdict.Exit)
		}
		fmt.Fprintf(&report, ": %s\n", script)
		if verdict.Reason != "" {
			fmt.Fprintf(&report, "[%s]\n", b.cfg.Recorder.Redact(verdict.Reason))
		}
		fmt.Fprintf(&report, "%s\n", out)
	}
	if failed {
		return "", errors.New(report.String())
	}
	return text.ClipMiddle(report.String(), b.cfg.MaxOutput), nil
}
