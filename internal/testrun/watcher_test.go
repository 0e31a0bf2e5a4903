package testrun_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/testrun"
)

var record = flag.Bool("record", false, "run the real tools and rewrite testdata/output.json")

// Each case is a command in testdata/project.txtar, and the runner that says
// that no test ran, if any. The first of each program is run on every test run.
var cases = []struct{ program, dir, command, none string }{
	{"go", ".", "go test -run TestTypo ./...", "go test"},
	{"go", ".", "go test -run TestTypo ./some >/dev/null; go test -run TestTypo ./some", "go test"},
	{"go", ".", "go test -v -run TestTypo ./...", "go test"},
	{"go", ".", "go test -json -run TestTypo ./...", "go test"},
	{"go", ".", "go test -cover -run TestTypo ./...", "go test"},
	{"go", ".", "go test -v -run TestPass/typo ./...", "go test"},
	{"go", ".", "go test -json -run TestPass/typo ./some", "go test"},
	{"go", ".", "go test ./none", "go test"},
	{"go", ".", "go test -json ./none", "go test"},
	{"go", ".", "go test -cover ./none", "go test"},
	{"go", ".", "go test -v -run TestSkip ./...", "go test"},
	{"go", ".", "go test -json -run TestSkip ./...", "go test"},
	{"go", ".", "go test ./...", ""},
	{"go", ".", "go test ./some >/dev/null; go test ./some", ""},
	{"go", ".", "go test -run TestPass ./...", ""},
	{"go", ".", "go test -v -run 'TestPass|TestSkip' ./...", ""},
	{"go", ".", "go test -json -run 'TestPass|TestSkip' ./...", ""},
	{"go", ".", "go test -v ./other; go test ./some", ""},
	{"go", ".", "go test -v -run TestQuote ./some", ""},
	{"go", ".", "go test -json -run TestQuote ./some", ""},
	{"go", ".", "go test -run '^$' -bench . -benchtime 1x ./...", ""},
	{"go", ".", "go test -json -run '^$' -bench . -benchtime 1x ./...", ""},
	{"go", ".", "go vet ./...", ""},

	{"pytest", "py", "pytest -k later", "pytest"},
	{"pytest", "py", "pytest -k typo", "pytest"},
	{"pytest", "py", "pytest -q -k later", "pytest"},
	{"pytest", "py", "pytest -qq -k later", "pytest"},
	{"pytest", "py", "pytest -v --color=yes -k later", "pytest"},
	{"pytest", "empty", "pytest", "pytest"},
	{"pytest", "empty", "pytest -q --color=yes", "pytest"},
	{"pytest", "py", "pytest", ""},
	{"pytest", "py", "pytest -q --color=yes", ""},
	{"pytest", "py", "pytest -qq", ""},
	{"pytest", "py", "pytest -k known", ""},
	{"pytest", "py", "pytest -k later; pytest -k good", ""},
	{"python3", "py", "python3 -m unittest -k later", "unittest"},
	{"python3", "empty", "python3 -m unittest", "unittest"},
	{"python3", "py", "python3 -m unittest", ""},
	{"python3", "py", "python3 -m unittest -k good; python3 -m unittest -k later", ""},

	{"cargo", "rs", "cargo test --offline typo", "cargo test"},
	{"cargo", "rs", "cargo test --offline -q later", "cargo test"},
	{"cargo", "rs", "cargo test --offline --color always later -- --color always", "cargo test"},
	{"cargo", "rs", "cargo test --offline", ""},
	{"cargo", "rs", "cargo test --offline --color always -- --color always", ""},
	{"cargo", "rs", "cargo test --offline --lib --test custom typo", ""},

	{"jest", "jest", "jest -t typo", "Jest"},
	{"jest", "jest", "jest --colors -t 'later|someday'", "Jest"},
	{"jest", "jest", "jest --colors --passWithNoTests typo", "Jest"},
	{"jest", "jest", "jest", ""},
	{"jest", "jest", "jest --colors", ""},

	{"vitest", "vitest", "vitest run --globals -t typo", "Vitest"},
	{"vitest", "vitest", "FORCE_COLOR=1 vitest run --globals -t 'later|someday'", "Vitest"},
	{"vitest", "vitest", "FORCE_COLOR=1 vitest run --passWithNoTests typo", "Vitest"},
	{"vitest", "vitest", "vitest run --globals", ""},
	{"vitest", "vitest", "FORCE_COLOR=1 vitest run --globals", ""},

	{"node", "empty", "node --test", "node --test"},
	{"node", "node", "node --test --test-name-pattern later", "node --test"},
	{"node", "node", "FORCE_COLOR=1 node --test --test-reporter spec --test-name-pattern later", "node --test"},
	{"node", "node", "node --test", ""},
	{"node", "node", "FORCE_COLOR=1 node --test --test-reporter spec", ""},
}

func verdict(command string, output []byte, chunk int) string {
	r := testrun.New(command, fstest.MapFS{}, time.Now())
	for len(output) > 0 {
		n, _ := r.Shown.Write(output[:min(chunk, len(output))])
		output = output[n:]
	}
	runner, _, _ := strings.Cut(strings.TrimPrefix(r.NoTestRan(), "no test ran ("), ")")
	return runner
}

func recorded(t testing.TB) map[string]string {
	data, err := os.ReadFile("testdata/output.json")
	require.NoError(t, err)
	var outputs map[string]string
	require.NoError(t, json.Unmarshal(data, &outputs))
	return outputs
}

func TestRealRunners(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/project.txtar")
	require.NoError(t, err)
	files, err := txtar.FS(archive)
	require.NoError(t, err)
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, files))

	outputs := map[string]string{}
	for i, c := range cases {
		if !*record && i > 0 && cases[i-1].program == c.program && testenv.Size(0, 1) == 0 {
			continue
		}
		t.Run(c.command, func(t *testing.T) {
			testenv.Program(t, c.program)
			cmd := exec.CommandContext(t.Context(), "bash", "-c", c.command)
			cmd.Dir = root + "/" + c.dir
			cmd.Env = append(os.Environ(), "TERM=xterm", "CARGO_TARGET_DIR=target")
			output, _ := cmd.CombinedOutput() // some runners exit non-zero when they find nothing
			assert.Equal(t, c.none, verdict(c.command, output, 1<<20), "%s", output)
			outputs[c.dir+": "+c.command] = strings.ReplaceAll(string(output), root, "/project")
		})
	}
	if *record {
		data, err := json.MarshalIndent(outputs, "", " ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile("testdata/output.json", append(data, '\n'), 0o644))
	}
}

func TestRecordedOutput(t *testing.T) {
	outputs := recorded(t)
	for _, c := range cases {
		output, ok := outputs[c.dir+": "+c.command]
		require.True(t, ok, "record %q with go test -record", c.command)
		for _, variant := range []string{output, strings.TrimSuffix(output, "\n"), strings.ReplaceAll(output, "\n", "\r\n")} {
			for _, chunk := range []int{1, 7, 1 << 20} {
				assert.Equal(t, c.none, verdict("", []byte(variant), chunk), "%s in chunks of %d:\n%s", c.command, chunk, variant)
			}
		}
	}
}

func TestQuotedSummariesCondemnNothing(t *testing.T) {
	outputs := recorded(t)
	for _, c := range cases {
		output := outputs[c.dir+": "+c.command]
		assert.Empty(t, verdict("cat old.log | grep .", []byte(output), 64), c.command)
		assert.Empty(t, verdict("./check.sh", []byte(strings.ReplaceAll("\n"+output, "\n", "\nlog.txt:3: ")), 64), c.command)
	}
	assert.Empty(t, verdict("", []byte("It says no tests ran in 0.01s when the filter is wrong.\n"), 64))
}

func TestLongLinesAreNotKept(t *testing.T) {
	r := testrun.New("", fstest.MapFS{}, time.Now())
	w := &r.Shown
	block := bytes.Repeat([]byte("x"), 1<<20)
	assert.Zero(t, testing.AllocsPerRun(50, func() { _, _ = w.Write(block) }))
	_, _ = w.Write([]byte("no tests ran in 0.01s\n"))
	assert.Empty(t, r.NoTestRan(), "the end of a long line is not a line")
	_, _ = w.Write([]byte("no tests ran in 0.01s\n"))
	assert.Equal(t, "no test ran (pytest)", r.NoTestRan())
}

func FuzzWatcher(f *testing.F) {
	for _, output := range recorded(f) {
		f.Add([]byte(output), uint8(3))
	}
	f.Fuzz(func(t *testing.T, output []byte, chunk uint8) {
		require.Equal(t, verdict("", output, 1<<30), verdict("", output, int(chunk)+1), "how the output is cut must not matter")
		require.Empty(t, verdict("", append(output, "\n1 passed in 0.01s\n"...), 1<<30), "a test that ran clears the command")
	})
}

func BenchmarkWatcher(b *testing.B) {
	output := bytes.Repeat([]byte("2026-01-02 15:04:05 INFO request served path=/index.html status=200\n"), 1<<14)
	b.SetBytes(int64(len(output)))
	var w testrun.Watcher
	for b.Loop() {
		_, _ = w.Write(output)
	}
}
