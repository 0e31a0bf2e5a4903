package examples_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
)

// program is an example, built, with a state dir of its own.
type program struct {
	t    *testing.T
	path string
	env  []string
}

func build(t *testing.T, pkg string) *program {
	t.Helper()
	dir := t.TempDir()
	p := &program{t, filepath.Join(dir, "program"), append(os.Environ(), "TMPDIR="+dir, "MUSTER_STATE_DIR="+dir+"/state", "MUSTER_BUILD_CACHE="+testenv.BuildCache(t))}
	out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", p.path, pkg).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return p
}

func (p *program) run(exit int, args ...string) string {
	p.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(p.path, args...)
	cmd.Env, cmd.Stderr = p.env, &stderr
	out, _ := cmd.Output() // the exit code is checked
	require.Equal(p.t, exit, cmd.ProcessState.ExitCode(), "%s\n%s", out, &stderr)
	return string(out)
}

// mission runs a plan with no model in its council.
func (p *program) mission(exit int, repo *gittest.Repo, goal string, args ...string) (report mission.Report) {
	p.t.Helper()
	out := p.run(exit, append([]string{"run", "--yes", "--json", "--council", "rules", "--goal", goal, "--repo", repo.Dir}, args...)...)
	require.NoError(p.t, json.Unmarshal([]byte(out), &report))
	return report
}

func TestQuickstart(t *testing.T) {
	p := build(t, "./quickstart")
	shown, next, _ := strings.Cut(p.run(0), "\nLook at it:\n")
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	run := regexp.MustCompile(`\d{8}-\d{6}-\w{6}`)
	assert.Contains(t, run.ReplaceAllString(string(readme), "RUN"), run.ReplaceAllString(shown, "RUN"))

	follow := exec.Command("bash", "-ec", strings.Join(regexp.MustCompile(`(?m)^  .*$`).FindAllString(next, -1), "\n"))
	follow.Dir, follow.Env = "..", p.env
	out, err := follow.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "+func Make(title string) string {")
	assert.Equal(t, 2, strings.Count(string(out), "Muster-Unit: "))
	assert.Contains(t, string(out), "release: landed")
}

func TestRelease(t *testing.T) {
	testenv.Program(t, "make")
	repo := gittest.New(t, map[string]string{
		"VERSION":  "1.4.9\n",
		"Makefile": "test:\n\ttest -s RELEASE.md\npublish:\n\ttest -n \"$$PUBLISH_TOKEN\"\n\tcp VERSION PUBLISHED\ncheck-published:\n\tcmp VERSION PUBLISHED\n",
	})
	p := build(t, "../cmd/muster")
	parked := p.mission(3, repo, "release/GOAL.md", "--plan", "release/plan.go")
	assert.Equal(t, []string{"Makefile", "RELEASE.md", "VERSION"}, repo.Files(parked.Branch))
	assert.Contains(t, p.run(0, "status", "latest"), "make publish")
	p.run(0, "approve", "latest", "--task-id", "publish")
	p.env = append(p.env, "PUBLISH_TOKEN=registry-secret")
	assert.Equal(t, "1.4.10\n", repo.Read(p.mission(0, repo, "release/GOAL.md", "--plan", "release/plan.go", "--resume", "latest").Branch, "PUBLISHED"))
}

func TestAsk(t *testing.T) {
	repo := gittest.New(t, map[string]string{
		"go.mod": "module example.com/m\n\ngo 1.22\n", "bare/a.go": "package bare\n", "fine/a.go": "// Package fine is.\npackage fine\n",
	})
	server := modeltest.Start(t, func(req modeltest.Request) modeltest.Reply {
		switch {
		case req.Contains("Which Go packages"):
			return modeltest.Say(`{"packages": [{"dir": "bare", "purpose": "It is bare."}, {"dir": "fine", "purpose": "A wrong guess."}]}`)
		case req.Turn() == 0:
			return modeltest.Call("bash", map[string]string{"command": `printf '// Package bare is bare.\npackage bare\n' > bare/doc.go`})
		}
		return modeltest.Say("Done.")
	})
	models := filepath.Join(t.TempDir(), "models.yaml")
	require.NoError(t, os.WriteFile(models, fmt.Appendf(nil, "- {id: m, provider: openai-compatible, base_url: %q, tier: T1, local: true}", server.URL), 0o600))
	report := build(t, "../cmd/muster").mission(0, repo, "ask/GOAL.md", "--plan", "ask/plan.go", "--models", models)
	assert.Contains(t, repo.Read(report.Branch, "bare/doc.go"), "// Package bare")
	assert.Equal(t, mission.Skipped, report.Units[1].Status)
}

func TestBranded(t *testing.T) {
	repo := gittest.New(t, map[string]string{"a.go": "package   a\n"})
	p := build(t, "./branded")
	assert.Contains(t, p.run(0, "--help"), "Keep Go repositories tidy")
	assert.Equal(t, "package a\n", repo.Read(p.mission(0, repo, "ask/GOAL.md").Branch, "a.go"))
	assert.Regexp(t, `^runs: 1, spent: \$0\.0+\n$`, p.run(0, "spent"))
}
