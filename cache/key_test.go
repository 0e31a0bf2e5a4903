package cache_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/internal/testenv"
)

func keyOf(canonicalOpts string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(`{"opts":`+canonicalOpts+`,"prompt":"p"}`)))
}

func TestRFC8785Vectors(t *testing.T) {
	inputs, err := filepath.Glob(testenv.Data(t, "jcs", "input", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, inputs)
	for _, path := range inputs {
		input, err := os.ReadFile(path)
		require.NoError(t, err)
		output, err := os.ReadFile(testenv.Data(t, "jcs", "output", filepath.Base(path)))
		require.NoError(t, err)
		var decoded any
		require.NoError(t, json.Unmarshal(input, &decoded))
		for _, opts := range []any{json.RawMessage(input), decoded} {
			key, err := cache.Key("p", opts)
			require.NoError(t, err, path)
			assert.Equal(t, keyOf(string(output)), key, path)
		}
	}
}

type inner struct{ A int }

type byPointer struct{ n int }

func (p *byPointer) MarshalJSON() ([]byte, error) { return json.Marshal(p.n) }

func TestKeyIsCanonical(t *testing.T) {
	for want, opts := range map[string]any{
		`null`:                        (*byPointer)(nil),
		`{"a":"<&>","b":1}`:           map[string]any{"b": 1.0, "a": "<&>"},
		`[9007199254740992,1e+21]`:    []any{1 << 53, 1e21},
		`100000000000000000000`:       1e20,
		`{"9007199254740993":"/w=="}`: map[int64][]byte{1<<53 + 1: {0xff}},
		`"1970-01-01T00:00:00Z"`:      time.Unix(0, 0).UTC(),
		`[7]`:                         []byPointer{{7}},
		`{"A":1}`: struct {
			inner
			Log func() `json:"-"`
		}{inner: inner{1}},
	} {
		key, err := cache.Key("p", opts)
		require.NoError(t, err, want)
		assert.Equal(t, keyOf(want), key, want)
	}
}

func TestBlurredValuesAreErrors(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, c := range []struct {
		opts any
		want string
	}{
		{struct{ hidden int }{1}, "opts.hidden cannot be part of a cache key: the field is unexported"},
		{byPointer{1}, "opts.n"},
		{struct {
			inner
			A int
		}{}, "two fields"},
		{struct {
			time.Time
			Model string
		}{}, "embedded"},
		{map[string][]string{"k": {"ok", "\xff"}}, `opts["k"][1] cannot be part of a cache key: it is not valid UTF-8`},
		{map[string]int{"\xff": 1}, "UTF-8"},
		{json.RawMessage("\"\xff\""), "UTF-8"},
		{1<<53 + 1, "past 2^53"},
		{int64(math.MinInt64), "past 2^53"},
		{new(uint64(math.MaxUint64)), "past 2^53"},
		{json.Number("9007199254740993"), "past 2^53"},
		{json.RawMessage(`{"a":[-9007199254740993]}`), "past 2^53"},
		{new(big.Int).Lsh(big.NewInt(1), 100), "past 2^53"},
		{json.RawMessage(`{"a":1,"a":2}`), "opts"},
		{json.RawMessage(`"\ud800"`), "opts"},
		{math.NaN(), "NaN"},
		{func() {}, "func"},
		{cycle, "cycle"},
	} {
		_, err := cache.Key("p", c.opts)
		assert.ErrorIs(t, err, cache.ErrLossy, c.want)
		assert.ErrorContains(t, err, c.want)
	}
	_, err := cache.Key("\xff", nil)
	assert.ErrorContains(t, err, "prompt cannot be part")
}
