package rundir_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/rundir"
)

func TestEachTaskHasALogOfItsOwn(t *testing.T) {
	run := rundir.State(t.TempDir()).Run("run")
	tasks := []string{"m/a", "m/a.log", "m/a.log/proof-1", "m/a/proof-1"}
	for _, task := range tasks {
		log := run.Log(task, "attempt 1")
		fmt.Fprint(log, task)
		require.NoError(t, log.Close())
	}
	require.NoError(t, run.Log("m/silent", "attempt 1").Close())
	files, err := run.Logs()
	require.NoError(t, err)
	require.Len(t, files, len(tasks))
	for i, task := range tasks {
		text, err := os.ReadFile(files[i].Path)
		require.NoError(t, err)
		assert.Equal(t, task, files[i].Task)
		assert.Equal(t, "--- attempt 1\n"+task, string(text))
	}
}
