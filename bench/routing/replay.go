package main

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// best returns the model that solves most, and of two such the cheaper.
func best(models []model) model {
	return slices.MaxFunc(models, func(a, b model) int { return cmp.Or(cmp.Compare(a.solved, b.solved), b.cost.Cmp(a.cost)) })
}

// registry puts the best model in T3 and the others in T1. All have one list
// price, so that the ladder knows nothing else about them.
func registry(models []model) tier.Registry {
	top := best(models)
	var r tier.Registry
	for _, m := range models {
		entry := tier.Model{ID: m.id, Tier: tier.T1, InputPer1k: tier.Dollars(0.001), OutputPer1k: tier.Dollars(0.001)}
		if m.id == top.id {
			entry.Tier = tier.T3
		}
		r = append(r, entry)
	}
	return r
}

// defaultAttempts returns the attempts of a prompt unit that states none.
func defaultAttempts() (int, error) {
	unit := mission.Unit{ID: "task", Prompt: "Solve it.", Proofs: []string{"make test"}}
	spec, err := mission.Compile("m", mission.Options{Units: []mission.Unit{unit}}, tier.Builtin())
	if err != nil {
		return 0, err
	}
	attempts := 0
	for _, task := range spec.Tasks {
		attempts = max(attempts, task.Attempts)
	}
	return attempts, nil
}

// score is what one way of routing did with all the tasks.
type score struct {
	solved int
	// wrong counts the bad patches that passed the proof, and so were delivered.
	wrong int
	cost  tier.USD
}

// patch is one model's answer to one task, and the proof's verdict on it.
type patch struct {
	result
	passes bool
}

func (s *score) add(p patch) {
	s.cost = s.cost.Add(p.cost)
	switch {
	case p.solved:
		s.solved++
	case p.passes:
		s.wrong++
	}
}

// replay scores the learned ladder, from no history, and one try of the best
// model, on the tasks in a random order. The proof passes the share leak of bad
// patches. A model that gets a task twice pays twice for the same patch.
func replay(models []model, attempts int, leak float64, random *rand.Rand) (learned, alone score) {
	top := best(models)
	ladder := tier.Ladder{Models: registry(models), Tier: tier.T1, Learned: true, StrongProof: true, Attempts: attempts}
	ladder.First, _ = ladder.Models.Route(tier.T1) // T3 always has a model
	patches := map[string]patch{}
	for _, task := range random.Perm(len(top.results)) {
		for _, m := range models {
			r := m.results[task]
			slips := random.Float64() < leak
			patches[m.id] = patch{r, r.solved || slips}
		}
		alone.add(patches[top.id])
		ladder.Tried = nil
		for attempt := 1; attempt <= attempts; attempt++ {
			id := ladder.Model(attempt).ID
			p := patches[id]
			learned.add(p)
			ladder.Tried = append(ladder.Tried, id)
			ladder.History.Add(tier.Outcome{Model: id, Cost: p.cost, Delivered: p.passes, StrongProof: true})
			if p.passes {
				break
			}
		}
	}
	return learned, alone
}
