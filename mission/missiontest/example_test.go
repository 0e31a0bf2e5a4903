package missiontest_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/missiontest"
	"github.com/muster/muster/tier"
)

// The proof is real, so it turns down the first attempt.
func Example() {
	plan := mission.Options{Units: []mission.Unit{
		{ID: "greet", Prompt: "Greet the world.", Proofs: []string{"grep -x hello greeting.txt"}},
	}}.Plan()

	result, err := missiontest.Run(context.Background(), plan, missiontest.Script{
		Work: map[string][]missiontest.Work{"greet": {
			{Write: missiontest.Files{"greeting.txt": "helo\n"}},
			{Write: missiontest.Files{"greeting.txt": "hello\n"}},
		}},
	})
	fmt.Println(result.Status, err, result.Unit("greet").Attempts)
	fmt.Print(result.Written["greeting.txt"])
	// Output:
	// delivered <nil> 2
	// hello
}

// A deploy is approved, and its stand-in runs. Neither the token nor make is needed.
func Example_deploy() {
	plan := mission.Options{Units: []mission.Unit{{
		ID: "ship", Tier: tier.T4, Command: "make publish", Proofs: []string{"make check-published"},
		Access: mission.Access{Network: true, Env: []string{"PUBLISH_TOKEN"}},
	}}}.Plan()

	result, err := missiontest.Run(context.Background(), plan, missiontest.Script{
		Commands:  map[string]string{"make publish": "true", "make check-published": "true"},
		Decisions: map[string]missiontest.Decision{"ship": missiontest.Approve},
	})
	fmt.Println(result.Status, err, result.Commands)
	// Output: delivered <nil> [make publish]
}

// A plan makes its units from an agent's answer.
func Example_answers() {
	plan := func(ctx context.Context, h *mission.Handle) error {
		unused, err := mission.Ask[[]string](ctx, h, "Which files are unused?", mission.AgentOptions{})
		if err != nil {
			return err
		}
		var opts mission.Options
		for _, name := range unused {
			opts.Units = append(opts.Units, mission.Unit{ID: name, Prompt: "Remove " + name, Proofs: []string{"test ! -e " + name}})
		}
		_, err = h.Mission(ctx, opts)
		return err
	}

	result, err := missiontest.Run(context.Background(), plan, missiontest.Script{
		Files:   missiontest.Files{"old.txt": "", "new.txt": ""},
		Answers: map[string]string{"unused": `["old.txt"]`},
		Work:    map[string][]missiontest.Work{"old.txt": {{Remove: []string{"old.txt"}}}},
	})
	fmt.Println(result.Status, err, result.Removed)
	// Output: delivered <nil> [old.txt]
}

func Example_votes() {
	plan := mission.Options{Units: []mission.Unit{{ID: "wipe", Command: "rm -r docs", Proofs: []string{"test ! -e docs"}}}}.Plan()

	result, _ := missiontest.Run(context.Background(), plan, missiontest.Script{
		PlanVote: council.Vote{Verdict: council.NoGo, Reason: "the docs are needed"},
	})
	fmt.Println(result.Status, result.Origin, result.Commands)
	// Output: refused policy []
}
