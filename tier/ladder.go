package tier

import "slices"

// attemptsPerModel is how long the default ladder stays on a model: one attempt,
// and one repair with the proof's output.
const attemptsPerModel = 2

// Ladder says which model each attempt at a unit gets. Its answers depend on
// nothing but its fields. Apart from First, it gives no model that is not
// [Model.Priced], since such a one cannot run.
//
// By default attempts 1 and 2 get First, and every second failure climbs to
// another model: the cheapest of the nearest tier above all that the last one
// serves. At the top, the tier's other models follow, cheapest first, and the
// last of them keeps the attempts that remain.
//
// With Learned and StrongProof, the models of all tiers are ranked by their cost
// for each delivered unit in History, and each attempt gets the best that the unit
// has not had. The last attempt gets the top model, which is the cheapest of the
// highest tier; so does an earlier one when no other model is left.
type Ladder struct {
	// Models are the models to choose from.
	Models Registry
	// Tier is the unit's tier.
	Tier Tier
	// First is the unit's pinned model, or else the one that [Registry.Route]
	// gives its tier.
	First Model
	// Pinned keeps every attempt and every racer on First.
	Pinned bool
	// Local keeps to the local models, of which First must be one.
	Local bool

	// Learned asks for the learned ladder. Only that reads the fields below.
	Learned bool
	// StrongProof says that the unit has a proof that was red on the base and that
	// its agent did not write. Without one the ladder is the default, as a cheap
	// model's wrong change might pass.
	StrongProof bool
	// Attempts is how many attempts the unit has.
	Attempts int
	History  History
	// Tried has the id of the model of each attempt so far, from the first. They
	// stand whatever History says now, so that a ladder neither repeats a model
	// when History moves, nor changes one when an attempt is resumed.
	Tried []string
}

// Model returns the model for an attempt. The first attempt is 1.
func (l Ladder) Model(attempt int) Model {
	steps := l.steps(attempt)
	return steps[len(steps)-1]
}

// Racers returns the models for n workers that race in one attempt. The first is
// [Ladder.Model]. Next come those that no earlier attempt had: in the learned
// order, or by default from the unit's tier upward, cheapest first in each. A
// model is repeated only when there are fewer than n.
func (l Ladder) Racers(attempt, n int) []Model {
	steps := l.steps(attempt)
	order := Registry{steps[len(steps)-1]}
	others := l.rivals()
	order = slices.Concat(order, others.without(steps), others).distinct()
	var racers []Model
	for i := range n {
		racers = append(racers, order[i%len(order)])
	}
	return racers
}

// rivals returns the models that may race, best first.
func (l Ladder) rivals() Registry {
	switch {
	case l.Pinned:
		return nil
	case l.learns():
		return l.ranking()
	}
	return l.usable().from(l.first().Tier)
}

// steps returns the models of the attempts from the first to this one.
func (l Ladder) steps(attempt int) Registry {
	attempt = max(attempt, 1)
	switch {
	case l.Pinned:
		return Registry{l.first()}
	case l.learns():
		return l.learnedSteps(attempt)
	}
	models := l.usable()
	steps := Registry{l.first()}
	for range (attempt - 1) / attemptsPerModel {
		next, ok := models.after(steps)
		if !ok {
			break
		}
		steps = append(steps, next)
	}
	return steps
}

// first returns First as the entry that serves the unit's tier. A model that was
// found by its id is the entry of its lowest tier, which may be below the unit's.
func (l Ladder) first() Model {
	if m, ok := l.Models.from(l.Tier).Find(l.First.ID); ok {
		return m
	}
	return l.First
}

func (l Ladder) allows(m Model) bool { return m.Priced() && m.Tier.Valid() && (m.Local || !l.Local) }

func (l Ladder) usable() Registry { return l.Models.filter(l.allows) }

// after returns the model to climb to from the last of steps.
func (r Registry) after(steps Registry) (Model, bool) {
	last := steps[len(steps)-1]
	highest := last.Tier
	for _, m := range r {
		if m.ID == last.ID {
			highest = max(highest, m.Tier)
		}
	}
	unused := r.without(steps)
	if m, ok := unused.Above(highest); ok {
		return m, true
	}
	return unused.first([]Tier{highest})
}

// from returns the entries that may serve tier t: nearest tier first, and
// cheapest first in each.
func (r Registry) from(t Tier) Registry {
	var models Registry
	for _, t := range t.upward() {
		models = append(models, r.Ranked(t)...)
	}
	return models
}

func (r Registry) without(others Registry) Registry {
	return r.filter(func(m Model) bool {
		_, found := others.Find(m.ID)
		return !found
	})
}

// distinct keeps the first entry of each model.
func (r Registry) distinct() Registry {
	seen := map[string]bool{}
	return r.filter(func(m Model) bool {
		repeated := seen[m.ID]
		seen[m.ID] = true
		return !repeated
	})
}
