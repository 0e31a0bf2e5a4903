package protect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// files are texts by path. In an edit, gone removes one.
type files = map[string]string

const gone = "\x00gone"

// bench is a repository with one commit, which has no file that matters.
type bench struct {
	repo.Repo
	root ids.Commit
}

func newBench(t testing.TB) *bench {
	origin := gittest.New(t, files{"LICENSE": "MIT\n"})
	ws, err := workspace.Open(t.Context(), workspace.Config{Repo: origin.Dir, Dir: t.TempDir(), Env: gittest.Env(t)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, ws.Close()) })
	base, err := ws.Fetch(t.Context(), "")
	require.NoError(t, err)
	return &bench{repo.Of(ws), ids.Commit(base.Commit)}
}

func (b *bench) edit(t testing.TB, onto ids.Commit, edits files) ids.Commit {
	var written []objects.File
	for path, text := range edits {
		file := objects.File{Path: path, Mode: "100644", Content: []byte(text)}
		if text == gone {
			file.Mode = ""
		}
		written = append(written, file)
	}
	tree, err := b.Write(t.Context(), onto, written)
	require.NoError(t, err)
	commit, err := b.Commit(t.Context(), tree, onto, "work")
	require.NoError(t, err)
	return commit
}

func (b *bench) check(t testing.TB, rules *protect.Rules, u protect.Unit, from, to ids.Commit) protect.Finding {
	changes, err := b.Changes(t.Context(), from, to)
	require.NoError(t, err)
	found, err := rules.Check(t.Context(), u, from, to, changes)
	require.NoError(t, err)
	return found
}

// mix returns how the mixed tree differs from code's.
func (b *bench) mix(t testing.TB, rules *protect.Rules, code, judges ids.Commit, keep ...string) files {
	tree, err := rules.Mix(t.Context(), code, judges, keep)
	require.NoError(t, err)
	mixed, err := b.Commit(t.Context(), tree, code, "mixed")
	require.NoError(t, err)
	changes, err := b.Changes(t.Context(), code, mixed)
	require.NoError(t, err)
	out := files{}
	for _, c := range changes {
		out[c.Path] = gone
		if c.NewMode != "" {
			text, err := b.ReadFile(t.Context(), mixed, c.Path)
			require.NoError(t, err)
			out[c.Path] = string(text)
		}
	}
	return out
}
