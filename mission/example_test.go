package mission_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// scratch returns a Config for a new repository with one commit.
func scratch() (cfg mission.Config, cleanUp func()) {
	dir, err := os.MkdirTemp("", "muster-example-")
	if err != nil {
		log.Fatal(err)
	}
	git := exec.Command("bash", "-c", "git init -q repo && git -C repo -c user.name=Example -c user.email=example@example.com -c commit.gpgsign=false commit -q --allow-empty -m Start")
	git.Dir = dir
	if err := git.Run(); err != nil {
		log.Fatal(err)
	}
	cfg = mission.FromEnv()
	cfg.Repo, cfg.StateDir, cfg.Goal = filepath.Join(dir, "repo"), filepath.Join(dir, "state"), "Prepare version 1."
	return cfg, func() { _ = os.RemoveAll(dir) }
}

func ExampleRun() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	report, err := mission.Run(context.Background(), cfg, mission.Options{Units: []mission.Unit{
		{ID: "version", Command: "echo 1.0.0 > VERSION", Proofs: []string{"grep -x 1.0.0 VERSION"}},
		{ID: "notes", Needs: []string{"version"}, Command: "touch NOTES", Proofs: []string{"test -s NOTES"}},
	}}.Plan())
	for _, u := range report.Units {
		fmt.Println(u.ID, u.Status)
	}
	fmt.Println(report.Status, report.Origin)
	fmt.Println(err)
	// Output:
	// version delivered
	// notes failed
	// failed code
	// notes failed: it failed its proof `test -s NOTES`: exited with status 1
}

func ExampleRuns_Approve() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	ctx := context.Background()
	plan := mission.Options{Units: []mission.Unit{{ID: "ship", Tier: tier.T4, Command: "date > SHIPPED", Proofs: []string{"test -s SHIPPED"}}}}.Plan()
	report, err := mission.Run(ctx, cfg, plan)
	if !errors.Is(err, mission.ErrParked) {
		log.Fatal(err)
	}
	waiting := report.Parked[0]
	fmt.Printf("%s would run `%s`\n", waiting.Unit, waiting.Command)

	runs, err := mission.Open(cfg)
	if err != nil {
		log.Fatal(err)
	}
	if err := runs.Approve(ctx, report.Run, mission.Decision{Task: waiting.Task, Digest: waiting.Digest, By: "release-team"}); err != nil {
		log.Fatal(err)
	}
	cfg.Resume = report.Run
	report, err = mission.Run(ctx, cfg, plan)
	fmt.Println(report.Status, err)
	// Output:
	// ship would run `date > SHIPPED`
	// delivered <nil>
}

func ExampleRuns_Answer() {
	ctx := context.Background()
	cfg, cleanUp := scratch()
	defer cleanUp()
	cfg.Agent = agent.Exec(`grep -o 'port [0-9][0-9]*' > PORT || echo 'Which port?' > "$MUSTER_ASK"`, agent.Grant{})
	plan := mission.Options{Units: []mission.Unit{{ID: "listen", Prompt: "Choose where to listen.", Proofs: []string{"test -s PORT"}}}}.Plan()
	report, _ := mission.Run(ctx, cfg, plan)
	fmt.Println(report.Status, report.Units[0].Question)

	runs, err := mission.Open(cfg)
	if err != nil {
		log.Fatal(err)
	}
	if err := runs.Answer(ctx, report.Run, mission.Answer{Unit: "listen", Text: "Use port 8080."}); err != nil {
		log.Fatal(err)
	}
	cfg.Resume = report.Run
	report, err = mission.Run(ctx, cfg, plan)
	fmt.Println(report.Status, err)
	// Output:
	// parked Which port?
	// delivered <nil>
}

func ExampleAmendment() {
	ctx := context.Background()
	cfg, cleanUp := scratch()
	defer cleanUp()
	opts := mission.Options{Units: []mission.Unit{{ID: "version", Command: "echo 1 > VERSION", Proofs: []string{"test -s VERSION"}}}}
	first, err := mission.Run(ctx, cfg, opts.Plan())
	if err != nil {
		log.Fatal(err)
	}

	opts.Units = append(opts.Units, mission.Unit{ID: "notes", Command: "echo Fixes. > NOTES", Proofs: []string{"test -s NOTES"}})
	cfg.Amend = &mission.Amendment{Run: first.Run}
	second, err := mission.Run(ctx, cfg, opts.Plan())
	for _, u := range second.Units {
		fmt.Println(u.ID, u.Fate, u.Status)
	}
	fmt.Println(second.Branch == first.Branch, err)
	// Output:
	// version kept delivered
	// notes new delivered
	// true <nil>
}

func ExampleAsk() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	// Any command can be the agent. This one counts the files.
	cfg.Agent = agent.Exec(`echo "{\"files\": $(git ls-files | wc -l)}"`, agent.Grant{})
	type census struct {
		Files int `json:"files" jsonschema:"how many files are tracked"`
	}
	_, err := mission.Run(context.Background(), cfg, func(ctx context.Context, h *mission.Handle) error {
		answer, err := mission.Ask[census](ctx, h, "How many files are there?", mission.AgentOptions{})
		fmt.Printf("%+v\n", answer)
		return err
	})
	fmt.Println(err)
	// Output:
	// {Files:0}
	// <nil>
}

func ExampleCompile() {
	models := tier.Registry{{ID: "small", Provider: "openai", Tier: tier.T1, InputPer1k: tier.Dollars(0.001), OutputPer1k: tier.Dollars(0.004)}}
	opts := mission.Options{Units: []mission.Unit{{ID: "parse", Prompt: "Accept IEC units.", Proofs: []string{"go test ./size"}}}}
	spec, _ := mission.Compile("m", opts, models)
	for _, task := range spec.Tasks {
		fmt.Println(task.ID, task.Kind, task.Needs)
	}

	opts.Units[0].Needs, opts.Units[0].Proofs = []string{"parse"}, nil
	_, err := mission.Compile("m", opts, models)
	fmt.Println(err)
	// Output:
	// m/parse worker []
	// m/parse/proof-1 proof [m/parse]
	// m/parse/land land [m/parse/proof-1]
	// invalid plan:
	//   units[0].proofs ("parse"): it has no proof; add a command that passes only when the work is done
	//   units[0].needs ("parse"): cycle: parse -> parse; remove one of these needs
}
