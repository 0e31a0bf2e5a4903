package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/tier"
)

const columns = "task,model,resolved,cost\n"

// The cheap model fails task b, and its blank cost counts as $1.
const twoModels = columns + `a,cheap,1,1
b,cheap,0,
c,cheap,1,1
a,top,1,10
b,top,1,10
c,top,1,10
`

func TestLearnedLadderSolvesAsMuchForLessThanHalf(t *testing.T) {
	models, err := load(testenv.Data(t, "outcomes", "swe-bench-verified.csv"))
	require.NoError(t, err)
	o, err := defaults()
	require.NoError(t, err)
	f := scenarios()[0].measure(models, o)
	assert.GreaterOrEqual(t, f.solved.median(), float64(best(models).solved))
	assert.LessOrEqual(t, f.cost.median(), 0.45)
}

func TestScores(t *testing.T) {
	models, err := readOutcomes(strings.NewReader(twoModels))
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 1))

	learned, alone := replay(models, 2, 0, random)
	assert.Equal(t, score{solved: 3, cost: tier.Dollars(13)}, learned)
	assert.Equal(t, score{solved: 3, cost: tier.Dollars(30)}, alone)

	learned, _ = replay(models, 2, 1, random)
	assert.Equal(t, score{solved: 2, wrong: 1, cost: tier.Dollars(3)}, learned)
}

func TestTable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "outcomes.csv")
	require.NoError(t, os.WriteFile(path, []byte(twoModels), 0o600))
	var out strings.Builder
	require.NoError(t, run([]string{"-attempts", "2", path}, &out))
	assert.Contains(t, out.String(), "| all models | 3 | 3 | 0.43 | 0.43 to 0.43 | 0 | 0 | 0 |\n| without the best | 2 | 2 | 1.33 | 1.33 to 1.33 | 40 | 0 | 0 |")
	assert.ErrorContains(t, run([]string{"-orders", "0", path}, &out), "1 or more")
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n":                   "needs the header",
		columns + "a,m,maybe,1\n":      `line 2: resolved is "maybe"`,
		columns + "a,m,1,-1\n":         "negative",
		columns + "a,m,1,\n":           "no cost on any task",
		columns + "a,m,1,1\na,m,0,1\n": "line 3",
		columns + "a,m,1,1\nb,n,0,1\n": `"m" has no result for "b"`,
	} {
		_, err := readOutcomes(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}
