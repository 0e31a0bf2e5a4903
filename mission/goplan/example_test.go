package goplan_test

import (
	"context"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/goplan"
)

// As the body of func main in plan.go, this runs with
//
//	muster run --goal GOAL.md --plan plan.go
func ExampleMain() {
	goplan.Main(func(ctx context.Context, h *mission.Handle) error {
		_, err := h.Mission(ctx, mission.Options{
			Units: []mission.Unit{{ID: "fmt", Command: "gofmt -w .", Proofs: []string{`test -z "$(gofmt -l .)"`}}},
		})
		return err
	})
}
