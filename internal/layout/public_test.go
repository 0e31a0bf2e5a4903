package layout

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What presents a run is built as a user's own tool would be, which shows that
// the public API is enough.
func TestFrontEndsUseOnlyThePublicAPI(t *testing.T) {
	own, _ := packages(t)
	checked := 0
	for path, p := range own {
		if !under(path, "mission/cli", "mission/htmlreport", "mission/telemetry", "cmd", "examples") {
			continue
		}
		for _, name := range p.GoFiles {
			checked++
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.ImportsOnly)
			require.NoError(t, err)
			for _, spec := range file.Imports {
				imported, err := strconv.Unquote(spec.Path.Value)
				require.NoError(t, err)
				assert.False(t, under(imported, module+"/internal"), "%s/%s imports %s", path, name, imported)
			}
		}
	}
	assert.NotZero(t, checked)
}
