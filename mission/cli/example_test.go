package cli_test

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli"
)

// A plan file is a main package that hands its plan to Main.
func ExampleMain() {
	cli.Main(func(ctx context.Context, h *mission.Handle) error {
		_, err := h.Mission(ctx, mission.Options{
			Units: []mission.Unit{{ID: "fmt", Command: "gofmt -w .", Proofs: []string{`test -z "$(gofmt -l .)"`}}},
		})
		return err
	})
}

// A tool of one's own has every command of muster, and any that it adds.
func ExampleNew() {
	state, _ := os.MkdirTemp("", "acme")
	defer func() { _ = os.RemoveAll(state) }()

	root := cli.New(cli.Config{Name: "acme", Configure: func(_ context.Context, cfg *mission.Config) error {
		cfg.Owner = "platform-team"
		return nil
	}})
	root.AddCommand(&cobra.Command{Use: "hello", Run: func(*cobra.Command, []string) { fmt.Println("Hello.") }})

	for _, args := range [][]string{{"hello"}, {"runs", "--json"}, {"status", "no-such-run", "--json"}} {
		root.SetArgs(append(args, "--state-dir", state))
		fmt.Println("exit", cli.Execute(root))
	}
	// Output:
	// Hello.
	// exit 0
	// []
	// exit 0
	// {
	//   "status": "invalid",
	//   "origin": "code",
	//   "error": "unknown run \"no-such-run\": list the runs, or look in another state dir"
	// }
	// exit 2
}
