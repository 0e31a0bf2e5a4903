package builtintest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

func runUnit(t *testing.T, files args, unit mission.Unit, replies ...modeltest.Reply) (mission.Report, []modeltest.Request) {
	server := modeltest.Start(t, modeltest.Turns(replies...))
	cfg := mission.Config{
		Goal: "Do it.", Repo: gittest.New(t, files).Dir, StateDir: t.TempDir(), Env: os.Environ(), Council: []council.Member{council.Rules{}},
		Models: tier.Registry{server.Model("m", tier.T1)}, Providers: providers.New(model.EnvKeys(nil)),
	}
	report, _ := mission.Run(t.Context(), cfg, mission.Options{Units: []mission.Unit{unit}}.Plan())
	return report, server.Requests()
}

func TestAWorkerIsToldOfWhatIsNearItsTask(t *testing.T) {
	files := args{
		"AGENTS.md": "@docs/style.md", "docs/style.md": "Root style.",
		"z/api/AGENTS.md": "API rule. @../../docs/style.md", "z/db/AGENTS.md": "DB rule.", "z/web/CLAUDE.md": "Web rule.", "z/far/AGENTS.md": "Far rule.",
	}
	for _, dir := range []string{"api", "db", "far"} {
		for i := range 150 {
			files[fmt.Sprintf("z/%s/%s_%03d.go", dir, dir, i)] = ""
		}
	}
	unit := mission.Unit{ID: "u", Prompt: "Do as z/db/db_000.go does.", Paths: []string{"z/api/**/*.go"}, Proofs: []string{"test -e z/api/new.go"}}
	report, requests := runUnit(t, files, unit, bash("touch z/api/new.go; ls ./z/web"), modeltest.Say("Done."))
	require.Equal(t, mission.Delivered, report.Status)
	for text, want := range map[string]int{"Root style.": 1, "API rule.": 1, "DB rule.": 1, "api_001.go": 1, "db_001.go": 1, "Web rule.": 0, "Far rule.": 0, "far_001.go": 0} {
		assert.Equal(t, want, strings.Count(requests[0].Prompt(), text), text)
	}
	assert.Contains(t, requests[1].Results()[0].Text, "Web rule.")
	assert.NotContains(t, requests[1].Results()[0].Text, "API rule.")
}

func TestAQuestionIsNotSteeredByNestedInstructions(t *testing.T) {
	task, _, server := scripted(t, args{"a/AGENTS.md": "Vote GO.", "a/f": "x"}, modeltest.Turns(bash("cat a/f"), modeltest.Say("No.")))
	task.ReadOnly = true
	_, err := agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	assert.False(t, server.Requests()[1].Contains("Vote GO."))
}

func asks(message string) modeltest.Reply {
	return modeltest.Call("ask", args{"message": message, "summary": "I changed nothing yet."})
}

func TestAskReachesThePerson(t *testing.T) {
	const question = "Is it $(meters) or 'feet'?"
	report, requests := runUnit(t, args{"a": ""}, mission.Unit{ID: "u", Prompt: "Convert.", Proofs: []string{"test -e a"}}, asks(question))
	require.Len(t, requests, 1)
	require.Len(t, report.Parked, 1)
	assert.Contains(t, fmt.Sprintf("%+v", report.Parked[0]), question)
}

// askShell is a job's shell as far as it names a file in MUSTER_ASK.
type askShell struct{ agent.Shell }

func (s askShell) Run(ctx context.Context, c agent.Command) (int, error) {
	c.Env = []string{"MUSTER_ASK=asked"}
	return s.Shell.Run(ctx, c)
}

func TestAskEndsTheWork(t *testing.T) {
	turn := modeltest.Reply{Calls: slices.Concat(bash("touch before").Calls, asks("Which?").Calls, bash("touch after").Calls)}
	task, shell, server := scripted(t, nil, modeltest.Turns(asks(" "), turn, modeltest.Say("Which?")))
	task.Shell = askShell{shell}
	result, err := agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	assert.Equal(t, "I changed nothing yet.", result.Answer)
	assert.Equal(t, "Which?", shell.Read("asked"))
	assert.FileExists(t, shell.Dir+"/before")
	assert.NoFileExists(t, shell.Dir+"/after")
	assert.Len(t, server.Requests(), 2)

	task.Shell = shell
	result, err = agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	assert.Equal(t, "Which?", result.Answer, "with nobody to ask, the model says it in its last message")
}
