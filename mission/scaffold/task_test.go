package scaffold_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/scaffold"
)

func ExampleDo() {
	repo, state, cleanUp := checkout()
	defer cleanUp()
	cfg := mission.FromEnv()
	cfg.Repo = repo
	cfg.StateDir = state
	cfg.Agent = agent.Exec("echo 1.0.0 > VERSION", agent.Grant{}) // it stands in for a model

	task := scaffold.Task{
		Text:   "Give the project a version.",
		Proofs: []string{"test -s VERSION"},
		Guards: []string{"test -s go.mod"}, // by default, the project's build or tests
	}
	report, err := scaffold.Do(context.Background(), cfg, task)
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range report.Passed {
		fmt.Println("passes:", p.Command)
	}
	fmt.Println(report.Units[0].Evidence)
	// Output:
	// passes: test -s go.mod
	// passes: test -s VERSION
	// proof_was_red
}

func TestATasksPlanComesFromTheRunsBase(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, map[string]string{"README": ""})
	repo.Git("tag", "empty")
	repo.Commit("Add Go", map[string]string{"go.mod": "module m\nrequire x v1.0.0", "a_test.go": ""})
	repo.Write(map[string]string{"package.json": `{"scripts": {"test": "node --test"}}`})
	cfg := mission.Config{Repo: repo.Dir, StateDir: t.TempDir(), Env: gittest.Env(t)}
	task := scaffold.Task{Text: "Be quick."}

	opts, err := task.Options(t.Context(), cfg)
	require.NoError(t, err)
	require.Equal(t, []string{"go mod download"}, opts.Setup)
	require.Equal(t, []string{"go test ./..."}, opts.Units[0].Proofs)
	require.Contains(t, opts.Units[0].Prompt, "Add a test")

	cfg.Uncommitted = true
	opts, err = scaffold.Task{Text: "Be quick.", Proofs: []string{"make bench"}, Setup: []string{}}.Options(t.Context(), cfg)
	require.NoError(t, err)
	require.Equal(t, mission.Options{
		Units: []mission.Unit{{ID: "task", Prompt: "Be quick.", Proofs: []string{"make bench"}}},
		Setup: []string{}, Guards: []string{"go test ./...", "npm run test"},
	}, opts)

	cfg.Uncommitted = false
	cfg.Base = "empty"
	_, err = task.Options(t.Context(), cfg)
	require.ErrorIs(t, err, mission.ErrInvalid)
	require.ErrorContains(t, err, "--proof")
}
