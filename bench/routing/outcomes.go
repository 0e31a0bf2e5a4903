package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/tier"
)

// result is what one model did on one task.
type result struct {
	solved bool
	cost   tier.USD
}

// model has a result for every task. All models have them in one order.
type model struct {
	id      string
	results []result
	// solved and cost sum the results.
	solved int
	cost   tier.USD
}

// readOutcomes reads a CSV file with one row for each model and task.
func readOutcomes(r io.Reader) ([]model, error) {
	rows, err := csv.NewReader(r).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(rows) < 2 || !slices.Equal(rows[0], []string{"task", "model", "resolved", "cost"}) {
		return nil, errors.New("it needs the header task,model,resolved,cost and rows below it")
	}
	tasks := map[string]bool{}
	results := map[string]map[string]result{}
	for i, row := range rows[1:] {
		task, id := row[0], row[1]
		res, err := parseResult(row[2], row[3])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+2, err)
		}
		if _, repeated := results[id][task]; repeated {
			return nil, fmt.Errorf("line %d: %q has a second result for %q", i+2, id, task)
		}
		if results[id] == nil {
			results[id] = map[string]result{}
		}
		results[id][task] = res
		tasks[task] = true
	}
	var models []model
	order := slices.Sorted(maps.Keys(tasks))
	for _, id := range slices.Sorted(maps.Keys(results)) {
		m, err := newModel(id, order, results[id])
		if err != nil {
			return nil, err
		}
		models = append(models, m)
	}
	return models, nil
}

func parseResult(resolved, cost string) (r result, err error) {
	r.solved, err = strconv.ParseBool(resolved)
	if err != nil {
		return r, fmt.Errorf("resolved is %q: write 0 or 1", resolved)
	}
	if cost != "" {
		r.cost, err = tier.ParseUSD(cost)
	}
	return r, err
}

// newModel gives a result with a blank cost the mean of the model's others.
func newModel(id string, tasks []string, results map[string]result) (model, error) {
	var sum tier.USD
	stated := 0
	for _, r := range results {
		if r.cost.IsSet() {
			sum = sum.Add(r.cost)
			stated++
		}
	}
	if sum.Float() == 0 {
		return model{}, fmt.Errorf("%q has no cost on any task", id)
	}
	m := model{id: id}
	for _, task := range tasks {
		r, ok := results[task]
		if !ok {
			return model{}, fmt.Errorf("%q has no result for %q: every model needs one for every task", id, task)
		}
		if !r.cost.IsSet() {
			r.cost = tier.Dollars(sum.Float() / float64(stated))
		}
		m.results = append(m.results, r)
		m.cost = m.cost.Add(r.cost)
		if r.solved {
			m.solved++
		}
	}
	return m, nil
}
