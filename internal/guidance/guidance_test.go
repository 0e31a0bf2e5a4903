package guidance_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/guidance"
)

type files map[string]string

func (f files) read(name string) (string, error) { return f[name], nil }

func TestImports(t *testing.T) {
	own := "See @docs/a.md, not `@b.md`, me@b.md, @nobody, @/b.md or @../b.md.\n```\n@b.md\n```"
	project := files{"CLAUDE.md": own, "docs/a.md": "A (@c.md) @../CLAUDE.md", "docs/c.md": "C @a.md", "b.md": "B", "../b.md": "B"}
	got, err := guidance.NewReader(project.read, "").Root()
	require.NoError(t, err)
	assert.Equal(t, own+"\n\n## From docs/a.md\n\nA (@c.md) @../CLAUDE.md\n\n## From docs/c.md\n\nC @a.md", got)
}

func TestImportsShareOneLimit(t *testing.T) {
	large := strings.Repeat("x", guidance.MaxBytes*2/3)
	got, err := guidance.NewReader(files{"AGENTS.md": "@a @b @c", "a": large, "b": large, "c": large}.read, "").Root()
	require.NoError(t, err)
	assert.Less(t, len(got), guidance.MaxBytes+200)
	assert.Contains(t, got, "read the rest in b]")
	assert.Contains(t, got, "read the rest in c]")
}

func TestNestedFilesAreGivenOnce(t *testing.T) {
	project := files{
		"AGENTS.md": "root", "a/AGENTS.md": "outer @../AGENTS.md", "a/CLAUDE.md": "hidden", "a/b/CLAUDE.md": "inner",
		"c/AGENTS.md": "other", "a/node_modules/p/AGENTS.md": "foreign",
	}
	reader := guidance.NewReader(project.read, "")
	told, err := reader.Above("a/b/f.go", "a/node_modules/p/f.js", "../c/f.go")
	require.NoError(t, err)
	assert.Equal(t, "## From a/AGENTS.md\n\nThese hold for the files below a/.\n\nouter @../AGENTS.md\n\n"+
		"## From a/b/CLAUDE.md\n\nThese hold for the files below a/b/.\n\ninner", told)

	for _, r := range []*guidance.Reader{reader, guidance.NewReader(project.read, told)} {
		got, err := r.Above("a/b", "c")
		require.NoError(t, err)
		assert.Equal(t, "## From c/AGENTS.md\n\nThese hold for the files below c/.\n\nother", got)
	}
}
