package oracle

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// built holds the program, once a test has asked for it.
var built string

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(built)
}

var build = sync.OnceValue(func() (err error) {
	built, err = os.MkdirTemp("", "muster-program-")
	if err != nil {
		return err
	}
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built, "../../cmd/muster").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// otherProgram returns the program to judge, if it is not this checkout's.
func otherProgram() string { return os.Getenv("MUSTER_BINARY") }

func program(t *testing.T) string {
	if otherProgram() != "" {
		return otherProgram()
	}
	require.NoError(t, build())
	return filepath.Join(built, "muster")
}

// eachSeed runs test in parallel on the first count seeds, or on MUSTER_SEED alone.
func eachSeed(t *testing.T, count uint64, test func(t *testing.T, seed uint64)) {
	var first uint64
	text := os.Getenv("MUSTER_SEED")
	if text != "" {
		var err error
		first, err = strconv.ParseUint(text, 10, 64)
		require.NoError(t, err, "MUSTER_SEED")
		count = 1
	}
	for i := range count {
		t.Run(strconv.FormatUint(first+i, 10), func(t *testing.T) {
			t.Parallel()
			test(t, first+i)
		})
	}
}
