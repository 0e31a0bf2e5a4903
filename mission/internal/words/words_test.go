package words

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

const hostile = "a\x1b[2J\x1b]52;c;x\a\u009b\u202eb"

func TestCleanAndExact(t *testing.T) {
	assert.Equal(t, "ab", Clean(hostile))
	assert.Equal(t, `a\x1b[2J\x1b]52;c;x\a\u009b\u202eb`, Exact(hostile))
	assert.Equal(t, "é\t1\n2\n3\uFFFD", Clean("é\t1\r\n2\r3\xff"))
	assert.Equal(t, "one\ntwo\n", Clean("one\x1b]never ends\ntwo\n"))
	assert.Equal(t, "世界 …", Line("世界\n 世界", 6))
}

func TestCleanerIsNotFooledBySplitWrites(t *testing.T) {
	var out bytes.Buffer
	c := &Cleaner{W: &out}
	for _, b := range []byte("é" + hostile + "\r\nend") {
		_, err := c.Write([]byte{b})
		require.NoError(t, err)
	}
	require.NoError(t, c.Flush())
	assert.Equal(t, "éab\nend\n", out.String())

	out.Reset()
	long := strings.Repeat("世", 100_000)
	for i := 0; i < len(long); i += 1000 {
		_, _ = c.Write([]byte(long[i : i+1000]))
		require.Less(t, len(c.partial), 100_000)
	}
	require.NoError(t, c.Flush())
	assert.Equal(t, long+"\n", out.String())
}

func TestWhatIsUnknownIsNotZero(t *testing.T) {
	assert.Equal(t, "unmetered", Spending(mission.Report{Unmetered: true, Cost: tier.Dollars(0)}))
	assert.Equal(t, "$1.00 of $2.00, and an unmetered agent", Spending(mission.Report{Unmetered: true, Cost: tier.Dollars(1), Budget: tier.Dollars(2)}))
}

func TestTitle(t *testing.T) {
	assert.Equal(t, "Ship v2", Title("---\nauthor: x\n---\n\n# Ship v2\nMore."))
	assert.Equal(t, "Ship v2", Title("Goal\n====\nShip v2"))
}

func TestTokens(t *testing.T) {
	assert.Empty(t, Tokens(tier.Usage{}))
	assert.Equal(t, "999 in, 0 out", Tokens(tier.Usage{Input: 999}))
	assert.Equal(t, "1,002,010 in (1,000,000 cached), 1,000 out", Tokens(tier.Usage{Input: 2000, CacheRead: 1_000_000, CacheWrite: 10, Output: 1000}))
}
