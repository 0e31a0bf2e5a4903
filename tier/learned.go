package tier

import "slices"

func (l Ladder) learns() bool {
	return l.Learned && l.StrongProof && slices.ContainsFunc(l.Models, l.allows)
}

// ranking returns each usable model once, by its estimated cost for each
// delivered unit. A tie, as among models with no history, goes to the lower tier
// and then to the lower list price.
func (l Ladder) ranking() Registry {
	models := l.usable().from(T0).distinct()
	estimates := make(map[string]USD, len(models))
	for _, m := range models {
		estimates[m.ID] = l.History.estimate(m.ID)
	}
	slices.SortStableFunc(models, func(a, b Model) int { return estimates[a.ID].Cmp(estimates[b.ID]) })
	return models
}

// top returns the cheapest usable model of the highest tier that has one.
func (l Ladder) top() Model {
	downward := ladder()
	slices.Reverse(downward)
	m, _ := l.usable().first(downward)
	return m
}

func (l Ladder) learnedSteps(attempt int) Registry {
	ranking := l.ranking()
	top := l.top()
	var steps Registry
	for n := 1; n <= attempt; n++ {
		m := l.learnedStep(n, ranking, steps, top)
		if m.ID == top.ID {
			m = top // the entry of the top tier, whose models are its fallbacks
		}
		steps = append(steps, m)
	}
	return steps
}

// learnedStep returns the model of attempt n, which follows those of earlier.
func (l Ladder) learnedStep(n int, ranking, earlier Registry, top Model) Model {
	if n <= len(l.Tried) {
		if m, ok := ranking.Find(l.Tried[n-1]); ok {
			return m
		}
	}
	if n >= l.Attempts {
		return top
	}
	for _, m := range ranking {
		_, had := earlier.Find(m.ID)
		comesNext := m.ID == top.ID && n+1 == l.Attempts
		if !had && !comesNext {
			return m
		}
	}
	return top
}
