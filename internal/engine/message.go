package engine

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// The trailers of a unit's commit.
const (
	trailerUnit  = "Muster-Unit"
	trailerRun   = "Muster-Run"
	trailerSpec  = "Muster-Spec"
	trailerProof = "Muster-Proof"
)

const maxSubject = 72

// message is the commit message of a unit. Other workers can read the log, so
// that of a local unit leaves its task out.
func (e *Engine) message(u *Unit) string {
	var text strings.Builder
	subject := u.Name
	if !u.Args.Local {
		subject += ": " + strings.Join(strings.FieldsFunc(firstLine(u.Task.Prompt+u.Task.Command), unicode.IsControl), " ")
	}
	if runes := []rune(subject); len(runes) > max(maxSubject, len(u.Name)) {
		subject = string(runes[:max(maxSubject-1, len(u.Name))]) + "…"
	}
	fmt.Fprintf(&text, "%s\n\n%s: %s\n%s: %s\n%s: %s\n", subject, trailerUnit, u.Name, trailerRun, e.cfg.Meta.Run, trailerSpec, u.mission.Spec.Hash)
	for _, proof := range u.Args.Proofs {
		switch {
		case u.Args.Local:
			proof = "sha256:" + digest([]byte(proof))
		case strings.ContainsFunc(proof, unicode.IsControl):
			proof = strconv.Quote(proof) // a trailer is one line
		}
		fmt.Fprintf(&text, "%s: %s\n", trailerProof, proof)
	}
	return text.String()
}
