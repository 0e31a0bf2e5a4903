package clitest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission/cli"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// asMusterVar makes the test binary the muster program, which saves linking that.
const asMusterVar = "MUSTER_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asMusterVar) != "" {
		os.Exit(cli.Execute(cli.New(cli.Config{})))
	}
	m.Run()
}

// caller is Claude Code's model. It tries for more than it may have, starts a plan, and
// does what each status says, until it can read the diff.
func caller(r modeltest.Request) modeltest.Reply {
	call := func(tool string, args map[string]any) modeltest.Reply {
		return modeltest.Call("mcp__muster__"+tool, args)
	}
	start := func(extra string) modeltest.Reply {
		return call("start", map[string]any{"goal": "Get it right.", "plan": "units:\n- {id: fix, prompt: Correct the answer., proofs: grep -x 42 answer.txt" + extra + "}"})
	}
	switch {
	case !slices.Contains(r.Tools, "mcp__muster__start"):
		return modeltest.Say("I have no Muster.")
	case r.Turn() == 0:
		return start(", access: {network: true}")
	}
	last := r.Results()[0].Text
	run := gjson.Get(last, "run").String()
	switch status := gjson.Get(last, "status").String(); {
	case strings.Contains(last, "only the person who starts the server"):
		return start("")
	case status == "running":
		return call("status", map[string]any{"run": run, "wait_seconds": 50})
	case gjson.Get(last, "units.0.question").String() == "Which number?":
		return call("answer", map[string]any{"run": run, "unit": "fix", "text": "Forty-two."})
	case status == "delivered":
		return call("diff", map[string]any{"run": run})
	}
	return modeltest.Say(last)
}

// worker is the model of Muster's own agent.
func worker(r modeltest.Request) modeltest.Reply {
	if !r.Contains("Forty-two.") {
		return modeltest.Call("ask", files{"message": "Which number?", "summary": "I changed nothing yet."})
	}
	return modeltest.Turns(modeltest.Call("bash", files{"command": "echo 42 >answer.txt"}), modeltest.Say("Done."))(r)
}

func TestClaudeCodeRunsAMissionThroughMCP(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		repo := gittest.New(t, files{"answer.txt": "41\n"})
		dir := t.TempDir()
		write := func(name string, value any) string {
			data, err := json.Marshal(value)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
			return filepath.Join(dir, name)
		}
		self, err := os.Executable()
		require.NoError(t, err)
		models := write("models.json", []tier.Model{modeltest.Start(t, worker).Model("m", tier.T1)})
		servers := write("mcp.json", map[string]any{"mcpServers": map[string]any{"muster": map[string]any{
			"command": self, "args": []string{"mcp", "--models", models, "--council", "rules", "--budget", "1"},
		}}})
		server := modeltest.Start(t, caller)
		env := append(bareEnv(t), asMusterVar+"=1", "MUSTER_STATE_DIR="+dir+"/state")
		cmd := exec.CommandContext(t.Context(), p.name, "--print", "Have Muster correct the answer.", "--tools=",
			"--mcp-config", servers, "--strict-mcp-config", "--allowedTools=mcp__muster")
		cmd.Dir = repo.Dir
		cmd.Env = slices.Concat(env, []string{p.keyVar + "=" + realKey, p.baseVar + "=" + server.URL, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"})
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "-41\n+42")
		assert.True(t, server.Requests()[0].Contains("You cannot approve parked work"), "the model is given the server's instructions")

		// What a model has started, a person can take up with no flags.
		resume := exec.CommandContext(t.Context(), self, "run", "--resume", "latest", "--json")
		resume.Dir = repo.Dir
		resume.Env = env
		out, err = resume.Output()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, "42\n", repo.Read(gjson.GetBytes(out, "branch").String(), "answer.txt"))
		assert.NotEqual(t, "none", gjson.GetBytes(out, "sandbox").String())
		assert.Equal(t, 1.0, gjson.GetBytes(out, "budget_usd").Float())
	}, claude)
}
