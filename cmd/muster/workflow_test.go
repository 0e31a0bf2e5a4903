package main

import (
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v4"
)

// workflowStep, as step FILE JOB ID, writes the script of a step of a GitHub
// Actions workflow to ID.sh, and sets the variables that a runner would give it
// for the repository that `serve github` serves.
func (w *world) workflowStep(ts *testscript.TestScript, _ bool, args []string) {
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				ID, Run string
				Env     map[string]string
			}
		}
	}
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(args[0])), &workflow))
	ts.Setenv("GITHUB_SERVER_URL", w.github.URL)
	ts.Setenv("GITHUB_API_URL", w.github.URL+"/api/v3")
	ts.Setenv("GITHUB_REPOSITORY", "acme/app")
	ts.Setenv("RUNNER_TEMP", ts.Getenv("WORK"))
	expressions := strings.NewReplacer("${{ github.token }}", ts.Getenv("TOKEN"), "${{ secrets.ANTHROPIC_API_KEY }}", "")
	for _, step := range workflow.Jobs[args[1]].Steps {
		if strings.Contains(step.Run, "${{") {
			ts.Fatalf("a runner would paste text into this script:\n%s", step.Run)
		}
		if step.ID != args[2] {
			continue
		}
		for name, value := range step.Env {
			ts.Setenv(name, expressions.Replace(value))
		}
		ts.Check(os.WriteFile(ts.MkAbs(step.ID+".sh"), []byte(step.Run), 0o600))
	}
}
