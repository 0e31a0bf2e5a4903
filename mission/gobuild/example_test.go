package gobuild_test

import (
	"context"
	"log"
	"os"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/gobuild"
)

// This is `muster run --plan plan.go`, for a plan that calls goplan.Main.
func Example() {
	ctx := context.Background()
	cfg := mission.FromEnv()
	cfg.Repo = "."
	cfg.Goal = "Carry out the plan."

	source, err := gobuild.Find("plan.go")
	if err != nil {
		log.Fatal(err)
	}
	builder, err := gobuild.BuilderFromEnv(cfg.StateDir)
	if err != nil {
		log.Fatal(err)
	}
	program, err := builder.Build(ctx, source)
	if err != nil {
		log.Fatal(err)
	}
	cfg.PlanDigest = program.Digest
	report, err := mission.Run(ctx, cfg, program.Plan(gobuild.Process{Stdout: os.Stdout, Stderr: os.Stderr}))
	if err != nil {
		log.Fatal(err)
	}
	log.Print(report.Branch)
}
