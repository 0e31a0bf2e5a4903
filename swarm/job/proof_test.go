package job_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/swarm/job"
)

func TestProofIsHeldToMoreThanBashsStatus(t *testing.T) {
	files := map[string]string{"test.sh": "echo 'no tests ran in 0.01s'; echo done\n"}
	for _, name := range append([]string{"none"}, linuxLevels...) {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files, level(name))
			for command, want := range map[string]string{
				"ls nothing 2>&1 | tail -20":     "exited with status 2: `ls nothing 2>&1` failed on line 1, and the pipe to `tail -20` only passes its output on",
				"true\nfalse\ntrue":              "exited with status 1: `false` failed on line 2, and nothing looks at its status",
				"no-such-linter | tail":          "program `no-such-linter` is not installed",
				"bash test.sh | tail -1":         "no test ran (pytest)",
				"bash test.sh >/dev/null":        "no test ran (pytest)",
				"! seq 1000000 | grep -qx 1":     "exited with status 1",
				"ls nothing 2>&1 | grep nothing": "",
				"yes | head -1":                  "",
			} {
				assert.Equal(t, want, f.run(proof(command)).Failure, command)
			}
			assert.Equal(t, "out\nerr\nout\n", f.pass(proof("echo out; echo err >&2; echo out")))
			f.pass(job.Job{Command: "false; true"})
		})
	}
}

func TestSetupPassesOverNoFailure(t *testing.T) {
	f := newFixture(t, nil)
	for command, want := range map[string]string{
		"true\nfalse\necho built": "`false` failed on line 2, and nothing looks at its status",
		"false | tail":            "`false` failed on line 1, and the pipe to `tail` only passes its output on",
	} {
		res := f.run(job.Job{Command: "true", Setup: setup(command)})
		assert.True(t, res.SetupFailed, command)
		assert.Contains(t, res.Failure, want)
	}
	f.pass(job.Job{Command: "true", Setup: setup("false || true; if no-such-tool; then exit 1; fi; yes | head -1; echo 'no tests ran in 0.01s'")})
}
