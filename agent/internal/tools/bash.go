package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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
	limited, cancel := context.WithTimeout(ctx, b.cfg.CommandTimeout)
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

type proveArgs struct{}

func (proveArgs) String() string { return "" }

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
