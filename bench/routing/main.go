// Routing replays recorded results of models through the learned [tier.Ladder],
// and compares what it solves and pays with the best single model. It calls no
// model: each attempt looks up what that model did on that task.
//
// Usage:
//
//	go run ./routing OUTCOMES.csv
//
// The file has the columns task, model, resolved and cost, and a row for each
// model and task. The output is a Markdown table of medians over shuffled orders.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

// options are the flags.
type options struct {
	orders   int
	attempts int
	seed     uint64
}

func defaults() (options, error) {
	attempts, err := defaultAttempts()
	return options{orders: 40, attempts: attempts, seed: 1}, err
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "routing:", err)
		os.Exit(1)
	}
}

func run(args []string, stdout io.Writer) error {
	o, err := defaults()
	if err != nil {
		return err
	}
	flags := flag.NewFlagSet("routing", flag.ContinueOnError)
	flags.IntVar(&o.orders, "orders", o.orders, "how many shuffled orders to replay")
	flags.IntVar(&o.attempts, "attempts", o.attempts, "the attempts of each task")
	flags.Uint64Var(&o.seed, "seed", o.seed, "the seed of the shuffles")
	err = flags.Parse(args)
	switch {
	case err != nil:
		return err
	case flags.NArg() != 1:
		return errors.New("give one CSV file of outcomes, after any flags")
	case o.orders < 1 || o.attempts < 1:
		return errors.New("-orders and -attempts must be 1 or more")
	}
	models, err := load(flags.Arg(0))
	if err != nil {
		return err
	}
	top := best(models)
	fmt.Fprintf(stdout, "%d models, %d tasks, %d attempts, %d orders. The best, %s, solves %d for $%.2f.\n\n%s\n",
		len(models), len(top.results), o.attempts, o.orders, top.id, top.solved, top.cost.Float(), header)
	for _, s := range scenarios() {
		fmt.Fprintln(stdout, s.measure(models, o).row(s.name))
	}
	return nil
}

func load(path string) ([]model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	models, err := readOutcomes(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(models) < 2 {
		return nil, fmt.Errorf("%s has one model, and routing needs two or more", path)
	}
	return models, nil
}
