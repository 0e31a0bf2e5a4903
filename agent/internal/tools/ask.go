package tools

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/muster/muster/internal/proof"
)

type askArgs struct {
	Message string `json:"message" jsonschema:"the question, or what is wrong and how you know"`
	Summary string `json:"summary" jsonschema:"what you did, and what is left"`
}

func (a askArgs) String() string { return a.Message }

// ask writes through the sandbox, where alone the file's name means anything.
func (b *Box) ask(ctx context.Context, a askArgs) (string, error) {
	if strings.TrimSpace(a.Message) == "" {
		return "", errors.New("the message is empty")
	}
	limited, cancel := b.withTimeLimit(ctx)
	defer cancel()
	exit, err := b.cfg.Start(limited, proof.Process{
		Args: []string{"bash", "-c", `cat >"$MUSTER_ASK"`}, Stdin: strings.NewReader(a.Message), Stdout: io.Discard, Stderr: io.Discard,
	})
	switch {
	case err != nil && limited.Err() == nil:
		return "", fatal{err}
	case err != nil || exit != 0:
		return "", errors.New("the message could not be passed on; put it in your last reply")
	}
	b.parting = &a.Summary
	return a.Summary, nil
}

// Asked reports whether the model has stopped to ask, and gives its summary of the work.
func (b *Box) Asked() (summary string, asked bool) {
	if b.parting == nil {
		return "", false
	}
	return *b.parting, true
}
