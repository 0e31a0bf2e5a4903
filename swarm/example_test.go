package swarm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/swarm"
)

// Outputs flow along needs, and a second run repeats nothing that is done.
func ExampleRun() {
	spec := swarm.Spec{Tasks: []swarm.Task{
		{ID: "fetch"},
		{ID: "build", Needs: []string{"fetch"}},
	}}
	cfg := swarm.Config{
		Ledger: ledger.Memory(), // ledger.Dir survives a crash
		Executor: swarm.ExecutorFunc(func(_ context.Context, a swarm.Attempt) (swarm.Outcome, error) {
			if a.Task.ID == "fetch" {
				fmt.Println("fetching")
				return swarm.Outcome{Output: json.RawMessage(`"v1.2"`)}, nil
			}
			fmt.Printf("building %s\n", a.Inputs["fetch"].Output)
			return swarm.Outcome{}, nil
		}),
	}
	for range 2 {
		report, err := swarm.Run(context.Background(), spec, cfg)
		fmt.Println(report.Count(swarm.Done), "done, error:", err)
	}
	// Output:
	// fetching
	// building "v1.2"
	// 2 done, error: <nil>
	// 2 done, error: <nil>
}

// A check sends its input back, with the reason.
func ExampleRedo() {
	spec := swarm.Spec{Tasks: []swarm.Task{
		{ID: "write", Attempts: 3},
		{ID: "check", Needs: []string{"write"}, Group: "write"},
	}}
	_, err := swarm.Run(context.Background(), spec, swarm.Config{
		Executor: swarm.ExecutorFunc(func(_ context.Context, a swarm.Attempt) (swarm.Outcome, error) {
			if a.Task.ID == "write" {
				fmt.Printf("attempt %d, feedback %q\n", a.Number, a.Feedback)
			} else if a.Number == 1 {
				return swarm.Outcome{}, &swarm.Redo{Task: "write", Feedback: "too long"}
			}
			return swarm.Outcome{}, nil
		}),
	})
	fmt.Println(err)
	// Output:
	// attempt 1, feedback ""
	// attempt 2, feedback "too long"
	// <nil>
}

// A gated task waits for a person, across runs.
func ExampleDecide() {
	ctx, store := context.Background(), ledger.Memory()
	spec := swarm.Spec{ID: "release", Tasks: []swarm.Task{{ID: "ship", Gate: "irreversible"}}}
	cfg := swarm.Config{
		Ledger: store,
		Executor: swarm.ExecutorFunc(func(context.Context, swarm.Attempt) (swarm.Outcome, error) {
			fmt.Println("shipping")
			return swarm.Outcome{}, nil
		}),
	}
	_, err := swarm.Run(ctx, spec, cfg)
	fmt.Println(errors.Is(err, swarm.ErrParked), err)

	if _, err := swarm.Decide(ctx, store, "release", swarm.Decision{Task: "ship", By: "ops", Approved: true}); err != nil {
		fmt.Println(err)
	}
	_, err = swarm.Run(ctx, spec, cfg)
	fmt.Println(err)
	// Output:
	// true task "ship" parked: irreversible
	// shipping
	// <nil>
}
