package mission_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/workspace"
)

func TestLFSThroughAResumeElsewhereAndTheCache(t *testing.T) {
	t.Parallel()
	const token = "lfs-token-5d41402abc4b2a76"
	r := newRig(t, map[string]string{".gitattributes": gittest.LFSRules, "model.bin": gittest.Pointer("weights\n")})
	server := r.Bare().ServeWithLFS(token, "weights\n")
	r.cfg.Repo = server.URL
	r.cfg.Credentials = workspace.Token(server.URL, token)
	r.cfg.Env = append(r.cfg.Env, "GIT_SSL_CAINFO="+server.CAFile)
	r.cfg.Portable = true
	worker := r.shellAgent()
	opts := mission.Options{
		Guards: []string{"grep -q weights model.bin && git diff --exit-code"},
		Units:  []mission.Unit{asks("tune", "echo tuned >>model.bin", "grep -q tuned model.bin")},
	}

	// The host takes the objects and the shared refs, but not yet the branch.
	hook := filepath.Join(server.Dir, "hooks", "update")
	require.NoError(t, os.MkdirAll(filepath.Dir(hook), 0o755))
	require.NoError(t, os.WriteFile(hook, []byte("#!/bin/sh\ncase $1 in refs/heads/*) exit 1;; esac\n"), 0o755))
	stopped, err := r.runPlan(opts.Plan())
	require.ErrorIs(t, err, workspace.ErrRefused)
	require.NoError(t, os.Remove(hook))
	require.NoError(t, os.RemoveAll(filepath.Join(r.cfg.StateDir, "workspaces")))
	resumed, err := r.resume(stopped.Run, opts)
	require.NoError(t, err)

	again := r.deliver(opts)
	require.True(t, again.Units[0].Cached)
	require.Equal(t, map[string]int{"tune": 1}, worker.called())
	for _, branch := range []string{resumed.Branch, again.Branch} {
		content, err := os.ReadFile(filepath.Join(server.Clone(t, branch), "model.bin"))
		require.NoError(t, err)
		require.Equal(t, "weights\ntuned\n", string(content))
	}
}
