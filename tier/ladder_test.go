package tier_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/tier"
)

// listing reads entries such as "a:T1". A model costs more the later its letter
// is. One that starts with "l" is local, and one with "u" has no price.
func listing(entries string) (r tier.Registry) {
	for _, entry := range strings.Fields(entries) {
		id, t, _ := strings.Cut(entry, ":")
		m := priced(id, tier.Tier(t), float64(id[0]), 0)
		m.Local = id[0] == 'l'
		if id[0] == 'u' {
			m.InputPer1k = tier.USD{}
		}
		r = append(r, m)
	}
	return r
}

// ladderOf finds the first model by its id, as a run does with a stored unit.
func ladderOf(t require.TestingT, models tier.Registry, unit tier.Tier) tier.Ladder {
	pick, err := models.Route(unit)
	require.NoError(t, err)
	first, _ := models.Find(pick.ID)
	return tier.Ladder{Models: models, Tier: unit, First: first, Attempts: 3}
}

func learnedOf(t *testing.T, entries string, history ...tier.Tally) tier.Ladder {
	l := ladderOf(t, listing(entries), tier.T1)
	l.Learned = true
	l.StrongProof = true
	l.History = history
	return l
}

func climb(l tier.Ladder, attempts int) string {
	var models tier.Registry
	for n := 1; n <= attempts; n++ {
		models = append(models, l.Model(n))
	}
	return strings.Join(ids(models), " ")
}

func tally(model string, attempts, delivered int, cost float64) tier.Tally {
	return tier.Tally{Model: model, StrongProof: true, Attempts: attempts, Delivered: delivered, Cost: tier.Dollars(cost)}
}

func TestDefaultLadder(t *testing.T) {
	for name, c := range map[string]struct {
		models string
		unit   tier.Tier
		want   string
	}{
		"a tier a step":                {"a:T0 b:T1 c:T2 d:T3", tier.T0, "a a b b c c d"},
		"two tiers hold the same":      {"a:T0 b:T1 b:T2 c:T3", tier.T1, "b b c c c c c"},
		"a stronger one before a peer": {"a:T1 b:T1 a:T2 b:T2 c:T3", tier.T1, "a a c c c c c"},
		"the top tier's others":        {"a:T1 b:T1 b:T3 d:T3 c:T3", tier.T1, "a a b b c c d"},
		"never below the unit's tier":  {"b:T1 a:T2 b:T3", tier.T3, "b b b b b b b"},
		"T4 routes as T3":              {"b:T1 a:T2 b:T3 c:T3", tier.T4, "b b c c c c c"},
		"one model":                    {"a:T1 a:T2 a:T3", tier.T1, "a a a a a a a"},
		"no price":                     {"a:T1 u:T2 c:T3", tier.T1, "a a c c c c c"},
	} {
		assert.Equal(t, c.want, climb(ladderOf(t, listing(c.models), c.unit), 7), name)
	}
}

func TestBuiltinModelsClimbOnTheThirdAttempt(t *testing.T) {
	l := ladderOf(t, tier.Builtin(), tier.T1)
	assert.Equal(t, l.First, l.Model(2))
	assert.NotEqual(t, l.First.ID, l.Model(3).ID)
	assert.Equal(t, tier.T3, l.Model(3).Tier)
}

func TestLadderGivesTheEntryOfTheUnitsTier(t *testing.T) {
	assert.Equal(t, tier.T3, ladderOf(t, listing("b:T1 a:T1 b:T3"), tier.T3).Model(1).Tier)
	assert.Equal(t, tier.T3, learnedOf(t, "a:T1 b:T1 b:T3").Model(2).Tier)
}

func TestLadderWithoutModelsStaysOnFirst(t *testing.T) {
	l := tier.Ladder{First: tier.Model{ID: "own"}, Learned: true, StrongProof: true, Attempts: 3}
	assert.Equal(t, "own own own", climb(l, 3))
	assert.Equal(t, []string{"own", "own"}, ids(l.Racers(0, 2)))
}

func TestLearnedLadder(t *testing.T) {
	const models = "a:T0 b:T1 c:T2 d:T3"
	dearTop := tally("d", 10, 9, 20)
	weak := tally("a", 50, 0, 50)
	weak.StrongProof = false
	for name, c := range map[string]struct {
		history tier.History
		want    string
	}{
		"no history":            {nil, "a b d"},
		"by cost, not by price": {tier.History{tally("a", 10, 1, 3), tally("b", 10, 8, 5), tally("c", 10, 9, 2), dearTop}, "c b d"},
		"a new model is tried":  {tier.History{tally("a", 10, 9, 1), tally("b", 10, 8, 5), dearTop}, "c a d"},
		"one failure":           {tier.History{tally("a", 1, 0, 0.05), tally("b", 10, 8, 5), tally("c", 10, 9, 9), dearTop}, "a b d"},
		"free and useless":      {tier.History{tally("a", 100, 0, 0), tally("b", 10, 8, 5), tally("c", 10, 9, 7), dearTop}, "b c d"},
		"the top is cheapest":   {tier.History{tally("a", 9, 1, 9), tally("b", 9, 5, 9), tally("c", 9, 2, 9), tally("d", 9, 9, 1)}, "d b d"},
		"weak proofs":           {tier.History{weak}, "a b d"},
	} {
		assert.Equal(t, c.want, climb(learnedOf(t, models, c.history...), 3), name)
	}

	assert.Equal(t, "a d d", climb(learnedOf(t, "a:T1 d:T3"), 3), "too few models")
	l := learnedOf(t, models)
	l.Attempts = 1
	assert.Equal(t, "d d", climb(l, 2))
}

func TestLearnedLadderNeedsAStrongProof(t *testing.T) {
	l := learnedOf(t, "a:T0 b:T1 c:T2 d:T3")
	l.StrongProof = false
	assert.Equal(t, "b b c", climb(l, 3))
	assert.Equal(t, []string{"b", "c", "d", "b"}, ids(l.Racers(1, 4)))
}

func TestTriedModelsStandWhenTheHistoryMoves(t *testing.T) {
	l := learnedOf(t, "a:T0 b:T1 c:T2 d:T3", tally("a", 5, 4, 2), tally("b", 5, 5, 1), tally("c", 5, 1, 9), tally("d", 5, 5, 9))
	require.Equal(t, "b a d", climb(l, 3))
	l.Tried = []string{"a"}
	assert.Equal(t, "a b d", climb(l, 3))
	l.Tried = []string{"withdrawn"}
	assert.Equal(t, "b a d", climb(l, 3))
}

func TestRacers(t *testing.T) {
	l := ladderOf(t, listing("a:T0 b:T1 c:T1 b:T2 d:T3 u:T3"), tier.T1)
	assert.Equal(t, []string{"b", "c", "d", "b", "c"}, ids(l.Racers(1, 5)))
	assert.Equal(t, []string{"d", "c", "b"}, ids(l.Racers(3, 3)), "what has failed comes last")
	assert.Empty(t, l.Racers(1, 0))

	l = learnedOf(t, "a:T0 b:T1 c:T2 d:T3")
	assert.Equal(t, []string{"a", "b"}, ids(l.Racers(1, 2)))
	assert.Equal(t, []string{"d", "c"}, ids(l.Racers(3, 2)))
}

func TestEveryLadderKeepsItsRules(t *testing.T) {
	names := []string{"a", "b", "c", "l1", "l2", "u"}
	tiers := []tier.Tier{tier.T0, tier.T1, tier.T2, tier.T3}
	rapid.Check(t, func(t *rapid.T) {
		entry := rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf("%s:%s", rapid.SampledFrom(names).Draw(t, "id"), rapid.SampledFrom(tiers).Draw(t, "tier"))
		})
		models := listing("l9:T3 " + strings.Join(rapid.SliceOfDistinct(entry, rapid.ID).Draw(t, "models"), " "))
		local := rapid.Bool().Draw(t, "local")
		allowed := slices.DeleteFunc(slices.Clone(models), func(m tier.Model) bool { return !m.Priced() || local && !m.Local })
		l := ladderOf(t, allowed, rapid.SampledFrom(tiers).Draw(t, "unit"))
		l.Models = models
		l.Local = local
		l.Pinned = rapid.Bool().Draw(t, "pinned")
		l.Learned = rapid.Bool().Draw(t, "learned")
		l.StrongProof = true
		l.Attempts = rapid.IntRange(1, 6).Draw(t, "attempts")
		top, err := tier.PickCheapest(allowed, tier.T3)
		require.NoError(t, err)

		for n := 1; n <= l.Attempts; n++ {
			m := l.Model(n)
			racers := l.Racers(n, 4)
			require.Equal(t, m, racers[0])
			require.Subset(t, allowed, racers)
			switch {
			case l.Pinned:
				require.Equal(t, slices.Repeat([]string{l.First.ID}, 4), ids(racers))
			case !l.Learned:
				require.GreaterOrEqual(t, m.Tier, l.Tier)
				require.True(t, n > 2 || m.ID == l.First.ID)
			case n == l.Attempts:
				require.Equal(t, top, m)
			default:
				require.True(t, m.ID == top.ID || !slices.Contains(l.Tried, m.ID))
			}
			l.Tried = append(l.Tried, m.ID)
			l.History.Add(tier.Outcome{
				Model: rapid.SampledFrom(names).Draw(t, "other"), StrongProof: true,
				Cost: tier.Dollars(rapid.Float64Range(0, 5).Draw(t, "cost")), Delivered: rapid.Bool().Draw(t, "delivered"),
			})
		}
	})
}

func TestHistorySumsByModelAndProof(t *testing.T) {
	var h tier.History
	h.Add(tier.Outcome{Model: "a", Cost: tier.Dollars(1), StrongProof: true})
	h.Add(tier.Outcome{Model: "a"})
	h.Add(tier.Outcome{Model: "a", Cost: tier.Dollars(0.5), StrongProof: true, Delivered: true})
	assert.Equal(t, tier.History{tally("a", 2, 1, 1.5), {Model: "a", Attempts: 1, Cost: tier.Dollars(0)}}, h)
	assert.Equal(t, tier.Dollars(1.5), h[0].CostPerDelivered())
	assert.False(t, h[1].CostPerDelivered().IsSet())
}

func ExampleLadder() {
	models := tier.Registry{
		{ID: "small", Tier: tier.T0, InputPer1k: tier.Dollars(0.0001), OutputPer1k: tier.Dollars(0.0005)},
		{ID: "medium", Tier: tier.T1, InputPer1k: tier.Dollars(0.002), OutputPer1k: tier.Dollars(0.01)},
		{ID: "large", Tier: tier.T3, InputPer1k: tier.Dollars(0.004), OutputPer1k: tier.Dollars(0.02)},
	}
	first, _ := models.Route(tier.T1)
	l := tier.Ladder{Models: models, Tier: tier.T1, First: first, Attempts: 3}
	fmt.Println(l.Model(1).ID, l.Model(2).ID, l.Model(3).ID)

	l.Learned = true
	l.StrongProof = true
	fmt.Println(l.Model(1).ID, l.Model(2).ID, l.Model(3).ID)
	// Output:
	// medium medium large
	// small medium large
}
