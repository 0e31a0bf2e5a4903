package reliability

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
)

func repeat(n int, format string) string {
	var text []byte
	for i := range n {
		text = fmt.Appendf(text, format, i)
	}
	return string(text)
}

func aliasBomb() string {
	text := "x-0: &a0 [lol, lol, lol, lol, lol, lol, lol, lol, lol]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text + "units: [{id: a, command: x, proofs: *a29}]\n"
}

// The time is the process's own, so that a busy machine changes nothing.
func TestLimitsAreRefusedCheaply(t *testing.T) {
	const good = "units: [{id: a, command: x, proofs: y}]\n"
	const over, mebibyte = mission.MaxUnits + 1, 1 << 20
	cfg := config(t, newRepo(t).Dir)
	for name, c := range map[string]struct {
		file, text string
		// size extends the file with zeros.
		size    int64
		refusal string
	}{
		"units in YAML":   {"plan.yaml", "units:\n" + repeat(over, "- id: u%d\n  command: x\n  proofs: [y]\n"), 0, "100000 units"},
		"units in a line": {"plan.yaml", "units: [" + repeat(over, "{id: u%d, command: x, proofs: y}, ") + "]", 0, "100000 units"},
		"units in JSON":   {"plan.json", `{"units": [` + repeat(over, `{"id": "u%d", "command": "x", "proofs": ["y"]}, `) + `{}]}`, 0, "100000 units"},
		"plan file":       {"plan.yaml", good, 64*mebibyte + 1, "64 MiB"},
		"huge plan file":  {"plan.yaml", good, 1 << 36, "64 MiB"},
		"values":          {"plan.yaml", "guards: [" + strings.Repeat("a,", 4_000_001) + "]", 0, "4000000 values"},
		"prompt":          {"plan.yaml", "units: [{id: a, proofs: y, prompt: " + strings.Repeat("x", mebibyte+1) + "}]", 0, "1 MiB"},
		"command":         {"plan.yaml", "units: [{id: a, proofs: y, command: " + strings.Repeat("x", 128<<10+1) + "}]", 0, "128 KiB"},
		"id":              {"plan.yaml", "units: [{proofs: y, command: x, id: " + strings.Repeat("x", 101) + "}]", 0, "100 (bytes|characters)"},
		"goal":            {"goal.md", strings.Repeat("x", mebibyte+1), 0, "1 MiB"},
		"huge goal":       {"goal.md", goal, 1 << 36, "MiB"},
		"alias bomb":      {"plan.yaml", aliasBomb(), 0, "alias"},
		"repeated prompt": {"plan.yaml", "x-p: &p " + strings.Repeat("x", mebibyte) + "\nunits:\n" + repeat(1000, "- {id: u%d, prompt: *p, proofs: y}\n"), 0, "alias"},
		"nesting":         {"plan.yaml", "units: " + strings.Repeat("[", 3_000_000), 0, "nests"},
		"nesting in JSON": {"plan.json", `{"units": ` + strings.Repeat("[", 3_000_000), 0, "nests"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, plan := t.TempDir(), "plan.yaml"
			for _, f := range [][2]string{{"goal.md", goal}, {plan, good}, {c.file, c.text}} {
				require.NoError(t, os.WriteFile(filepath.Join(dir, f[0]), []byte(f[1]), 0o600))
			}
			require.NoError(t, os.Truncate(filepath.Join(dir, c.file), max(c.size, int64(len(c.text)))))
			if c.file == "plan.json" {
				plan = c.file
			}
			// The data limit counts all private memory, and past it the program crashes.
			cmd := exec.CommandContext(t.Context(), "bash", "-c", `ulimit -d 524288 && exec "$@"`, "bash", program(t),
				"run", "--yes", "--goal", "goal.md", "--plan", plan, "--repo", cfg.Repo, "--agent", "exec:true", "--state-dir", cfg.StateDir)
			cmd.Dir, cmd.Env = dir, append(cfg.Env, "GOMAXPROCS=2") // idle cores would add the collector's time
			out, _ := cmd.CombinedOutput()
			require.Less(t, len(out), 2000, "%.2000s", out)
			require.Regexp(t, c.refusal, string(bytes.ReplaceAll(out, []byte(",000"), []byte("000"))))
			require.Equal(t, 2, cmd.ProcessState.ExitCode(), "%s", out)
			cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			t.Logf("refused in %s", cpu.Round(time.Millisecond))
			require.Less(t, cpu, time.Second)
			require.NoDirExists(t, filepath.Join(cfg.StateDir, "runs"))
		})
	}
}
