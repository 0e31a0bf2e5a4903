package proof_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/muster/muster/internal/proof"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/testrun"
)

func project(t *testing.T) string {
	archive, err := txtar.ParseFile("../testrun/testdata/project.txtar")
	require.NoError(t, err)
	files, err := txtar.FS(archive)
	require.NoError(t, err)
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, files))
	return root
}

// collecting runs a proof as a job does, with its runners' reports.
func collecting(t *testing.T, dir, script string) (proof.Verdict, string) {
	own := t.TempDir()
	collector := &testrun.Collector{Checkout: testrun.Folder{Path: dir, Inside: dir}, Own: testrun.Folder{Path: own, Inside: own}}
	tests := testrun.New(script, os.DirFS(dir), time.Now())
	var out strings.Builder
	verdict, err := proof.Watch(script, tests, &out, func(p proof.Process) (int, error) {
		args, env, err := collector.Prepare(script, p.Args, os.Environ())
		require.NoError(t, err)
		p.Args = args
		exit, err := starterIn(t, dir, env)(p)
		tests.Collected = collector.Collect(out.String())
		return exit, err
	})
	require.NoError(t, err)
	return verdict, out.String()
}

func TestNoTestRan(t *testing.T) {
	const none, skipped = "no test ran (go test)", "no test ran (go test): skipped: later"
	root := project(t)
	for _, c := range []struct{ program, script, reason string }{
		{"go", "cd some && go test -run TestTypo", none},
		{"go", "cd some && go test -run TestTypo 2>&1 | tail -1", none},
		{"go", "cd some; set -o pipefail; go test -run TestTypo | grep ^ok", none},
		{"go", "go test -run TestTypo ./some >/dev/null", none},
		{"go", "go test -run TestTypo ./some >log; grep -q ok log", none},
		{"go", "go test -run TestSkip ./some", skipped},
		{"go", "timeout 600 go test -C other", skipped},
		{"go", "go test ./other | head -3", skipped},
		{"go", "go test -run TestTable/later ./some", skipped},
		{"go", "echo 'go test -run TestSkip ./some' >run.sh; sh run.sh", skipped},
		{"go", "go test -run TestTable/typo ./some", none},
		{"go", "go test -run TestSkip -bench . -benchtime 1x ./some", ""},
		{"go", "go test -run TestTable/now ./some", ""},
		{"go", "go test -run 'TestSkip|TestNoNewline' ./some", ""},
		{"go", "go test -run TestHelper ./some", ""},
		{"go", "go test ./other ./some | tail -1", ""},
		{"go", "go test ./other | tail -1; go test ./some", ""},
		{"go", `go test ./some >log; test "$(wc -l <log)" = 1`, ""},
		{"go", `test "$(go test ./some | wc -l)" = 1`, ""},
		{"go", "go test -run TestHelper ./some && go test -run TestTypo ./some", "no test ran in `go test -run TestTypo ./some`"},
		{"go", "for t in TestHelper TestSkip; do timeout 600 go test -run=$t ./some | tail -1; done", "no test ran in `timeout 600 go test -run=TestSkip ./some`: skipped: later"},
		{"go", "sh -uc 'go test -run TestTypo ./some; go test ./some'", "no test ran in `go test -run TestTypo ./some`"},
		{"go", "go test -run TestHelper/typo ./some", "no test ran in `go test -run TestHelper/typo ./some`"},
		{"go", "go test -run 'TestHelper/typo|TestNoNewline' ./some", ""},
		{"go", "go test -run 'TestHelper/.*' ./some; go test -run 'TestHelper[/]?' ./...", ""},
		{"go", "go test -run '^$' ./other && go test ./none && go test -run TestHelper ./some", ""},
		{"go", "go test -run TestHelper ./some || go test -run TestTypo ./some", ""},
		{"pytest", "cd py; pytest -k good && pytest -k later", "no test ran in `pytest -k later`: skipped: later"},
		{"cargo", "cd rs; cargo test --offline --lib good && cargo test --offline --lib typo", "no test ran in `cargo test --offline --lib typo`"},
		{"cargo", "cd rs; cargo test --offline --lib good && cargo test --offline --test custom any", ""},
		{"node", "cd node; node --test --test-name-pattern=good && node --test --test-name-pattern=typo", "no test ran in `node --test --test-name-pattern=typo`"},
		{"jest", "cd jest; jest -t good && jest -t typo", "no test ran in `jest -t typo`"},
		{"vitest", "cd vitest; vitest run --globals -t good && vitest run --globals -t typo", "no test ran in `vitest run --globals -t typo`"},
		{"pytest", "cd py; pytest -k later | tail -1", "no test ran (pytest): skipped: later"},
		{"cargo", "cd rs; cargo test --offline --lib later | tail -1", "no test ran (cargo test)"},
		{"node", "cd node; node --test --test-name-pattern=nothing", "no test ran (node --test)"},
		{"node", "cd node; node --test --test-name-pattern=good", ""},
		{"node", "cd nodefiles; node --test empty.test.js", "no test ran (node --test)"},
		{"node", "cd nodefiles; node --test --test-reporter=spec empty.test.js skips.test.js", "no test ran (node --test): skipped: no database"},
		{"node", "cd nodefiles; node --test plain.test.js", ""},
		{"node", "cd nodefiles; node --test named.test.js", ""},
	} {
		t.Run(c.script, func(t *testing.T) {
			testenv.Program(t, c.program)
			verdict, out := collecting(t, root, c.script)
			assert.Zero(t, verdict.Exit, out)
			assert.Equal(t, c.reason, verdict.Reason, out)
		})
	}
}
