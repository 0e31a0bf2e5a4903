package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// scenario is a row of the table.
type scenario struct {
	name        string
	withoutBest bool
	// size, unless it is 0, is how many models are drawn for each order.
	size int
	// leak is the share of bad patches that the proof passes.
	leak float64
}

func scenarios() []scenario {
	return []scenario{
		{name: "all models"},
		{name: "without the best", withoutBest: true},
		{name: "random sets of six", size: 6},
		{name: "all, and the proof passes 10% of bad patches", leak: 0.10},
		{name: "all, and the proof passes 25% of bad patches", leak: 0.25},
	}
}

// draw returns the models of one order, shuffled.
func (s scenario) draw(all []model, random *rand.Rand) []model {
	models := slices.Clone(all)
	if s.withoutBest {
		top := best(all)
		models = slices.DeleteFunc(models, func(m model) bool { return m.id == top.id })
	}
	random.Shuffle(len(models), func(i, j int) { models[i], models[j] = models[j], models[i] })
	if s.size > 0 {
		return models[:min(s.size, len(models))]
	}
	return models
}

// sample has a figure for each order.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// figures compare the learned ladder with the best model alone.
type figures struct {
	solved, solvedAlone sample
	wrong, wrongAlone   sample
	// cost is a share of what the best model costs alone.
	cost sample
}

func (s scenario) measure(all []model, o options) (f figures) {
	for order := range o.orders {
		random := rand.New(rand.NewPCG(o.seed, uint64(order)))
		learned, alone := replay(s.draw(all, random), o.attempts, s.leak, random)
		f.solved = append(f.solved, float64(learned.solved))
		f.solvedAlone = append(f.solvedAlone, float64(alone.solved))
		f.wrong = append(f.wrong, float64(learned.wrong))
		f.wrongAlone = append(f.wrongAlone, float64(alone.wrong))
		f.cost = append(f.cost, learned.cost.Float()/alone.cost.Float())
	}
	return f
}

const header = `| models and proof | solved | by the best alone | cost, as a share of the best's | its range | orders that cost more | wrong patches delivered | by the best alone |
|---|---|---|---|---|---|---|---|`

func (f figures) row(name string) string {
	dearer := slices.DeleteFunc(slices.Clone(f.cost), func(share float64) bool { return share <= 1 })
	return fmt.Sprintf("| %s | %g | %g | %.2f | %.2f to %.2f | %d | %g | %g |", name, f.solved.median(), f.solvedAlone.median(),
		f.cost.median(), slices.Min(f.cost), slices.Max(f.cost), len(dearer), f.wrong.median(), f.wrongAlone.median())
}
