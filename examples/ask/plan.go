// Ask is a plan that makes its units from an agent's typed answer. The answer
// is stored with the run, so a resume makes the same units without asking again.
//
//	muster run --goal GOAL.md --plan plan.go --repo PATH
package main

import (
	"context"
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/goplan"
)

func main() { goplan.Main(plan) }

type survey struct {
	Packages []struct {
		Dir     string `json:"dir" jsonschema:"the package's folder, relative to the repository's root"`
		Purpose string `json:"purpose" jsonschema:"what it is for, in one sentence"`
	} `json:"packages"`
}

func plan(ctx context.Context, h *mission.Handle) error {
	found, err := mission.Ask[survey](ctx, h, "Which Go packages have no package comment?", mission.AgentOptions{})
	if err != nil || len(found.Packages) == 0 {
		return err
	}
	opts := mission.Options{Guards: []string{"go build ./..."}}
	for i, p := range found.Packages {
		// A model chose this text, so it is quoted before it joins a command.
		dir, err := syntax.Quote("./"+p.Dir, syntax.LangBash)
		if err != nil {
			return err
		}
		opts.Units = append(opts.Units, mission.Unit{
			ID:             fmt.Sprintf("doc-%d", i+1),
			Prompt:         fmt.Sprintf("Write a package comment in %s/doc.go. %s", p.Dir, p.Purpose),
			Proofs:         []string{fmt.Sprintf(`test -n "$(go list -f '{{.Doc}}' %s)"`, dir)},
			Paths:          []string{p.Dir + "/doc.go"},
			AlreadyPassing: mission.Skip,
		})
	}
	_, err = h.Mission(ctx, opts)
	return err
}
