package testrun_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/testrun"
	"github.com/muster/muster/swarm/job/tests"
)

// A project is a checkout of an archive in testdata.
type project struct {
	t   *testing.T
	dir string
}

func open(t *testing.T, name string, programs ...string) project {
	for _, program := range programs {
		testenv.Program(t, program)
	}
	archive, err := txtar.ParseFile("testdata/" + name + ".txtar")
	require.NoError(t, err)
	files, err := txtar.FS(archive)
	require.NoError(t, err)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, files))
	return project{t, dir}
}

type ending struct {
	exit    int
	output  string
	results *tests.Results
	noTest  bool
}

func (p project) start(args, env []string) ending {
	cmd := exec.CommandContext(p.t.Context(), args[0], args[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(env, "CARGO_TARGET_DIR=target", "PWD="+p.dir)
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(p.t, err)
	}
	return ending{exit: cmd.ProcessState.ExitCode(), output: string(output)}
}

func (p project) collect(command string) ending {
	own := filepath.Join(p.t.TempDir(), "collector-folder")
	c := &testrun.Collector{Checkout: testrun.Folder{Path: p.dir, Inside: p.dir}, Own: testrun.Folder{Path: own, Inside: own}}
	run := testrun.New(command, os.DirFS(p.dir), time.Now())
	args, env, err := c.Prepare(command, []string{"bash", "-c", command}, os.Environ())
	require.NoError(p.t, err)
	e := p.start(args, env)
	run.Collected = c.Collect(e.output)
	e.results = run.Collected.Results
	e.noTest = e.exit != 0 && run.FoundNothing(e.exit, e.output)
	return e
}

func (e ending) listed() (all []string) {
	if e.results == nil {
		return nil
	}
	for _, t := range e.results.Tests {
		all = append(all, fmt.Sprintf("%s %s", t.Status, t))
	}
	for _, t := range e.results.Broken {
		all = append(all, "broken "+t.String())
	}
	return all
}

// has checks all that a command's runners report.
func (p project) has(command string, want ...string) ending {
	p.t.Helper()
	e := p.collect(command)
	assert.ElementsMatch(p.t, want, e.listed(), "%s\n%s", command, e.output)
	return e
}

var durations = regexp.MustCompile(`\x1b\[\d+m \d+\x1b\[2mms| ?\(?[\d.]+ ?m?s\b\)?|duration_ms.*|(Start at|Duration|Time:).*|0x[0-9a-f]+|\(\d+\) panicked`)

// meansTheSame checks that collecting changes neither a command's status nor its output.
func (p project) meansTheSame(command string) {
	p.t.Helper()
	want := p.start([]string{"bash", "-c", command}, os.Environ())
	got := p.collect(command)
	assert.Equal(p.t, want.exit, got.exit, command)
	assert.Equal(p.t, durations.ReplaceAllString(want.output, ""), durations.ReplaceAllString(got.output, ""), command)
}

// skips checks that the guard made from a command passes, and runs all other tests.
func (p project) skips(command string) {
	p.t.Helper()
	red := p.collect(command)
	guard, ok := testrun.Skipping(command, red.results.With(tests.Failed))
	require.True(p.t, ok, "%s\n%s", command, red.output)
	green := p.collect(guard)
	assert.Zero(p.t, green.exit, "%s\n%s", guard, green.output)
	outcomes := tests.Follow(red.results, tests.Passed, green.results)
	assert.NotEmpty(p.t, outcomes)
	for _, o := range outcomes {
		assert.Equal(p.t, tests.Passed, o.Now, "%s under %s", o.Test, guard)
	}
}

func (p project) findsNothing(want bool, commands ...string) {
	p.t.Helper()
	for _, command := range commands {
		e := p.collect(command)
		assert.NotZero(p.t, e.exit, command)
		assert.Equal(p.t, want, e.noTest, "%s\n%s", command, e.output)
	}
}

// says checks the feedback on a run.
func (e ending) says(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		assert.Contains(t, testrun.Feedback(e.results, ""), part)
	}
}

func in(place string, lines ...string) (placed []string) {
	for _, line := range lines {
		placed = append(placed, line+" ("+place+")")
	}
	return placed
}

func TestGo(t *testing.T) {
	t.Parallel()
	p := open(t, "go", "make")
	all := in("example.com/m/a", "passed TestGood", "failed TestBad", "passed TestBadge", "skipped TestLater",
		"failed TestTable", "passed TestTable/good", "failed TestTable/it's_(bad)", "passed TestTable/<address>")
	for _, command := range []string{"make test", "go test -v ./a | tail -1", "go test -json ./a >/dev/null", "go test -C a", "go test ./a; go -C a test -run Good"} {
		p.has(command, all...).says(t, "got 2\n        want 3", "printed")
	}
	p.has("go test ./broken ./panics ./exits ./nested", "broken example.com/m/broken", "failed TestPanics (example.com/m/panics)",
		"failed TestExits (example.com/m/exits)", "passed TestOuter (example.com/m/nested)").says(t, "undefined: Missing", "panic: boom")
	p.has("go test -json ./broken", "broken example.com/m/broken")
	p.has("go test -count=2 -run Good ./a", "passed TestGood (example.com/m/a)")
	assert.Nil(t, p.collect("go test -exec env ./a").results)
	assert.Nil(t, p.collect("go vet ./a").results)

	for _, command := range []string{"go test -count=1 ./a ./exits", "go test -count=1 -v ./a", "cd a; go test -run Good", "go test ./broken 2>/dev/null"} {
		p.meansTheSame(command)
	}
	for _, command := range []string{"go test ./a", "make test", "cd a && go test -skip=Badge | tail"} {
		p.skips(command)
	}
	p.findsNothing(true, "go test ./new", "go test example.com/m/new", "go test a/new_test.go", "go test -v -run TestNew ./a | grep 'PASS: TestNew'")
	p.findsNothing(false, "go test ./broken", "go test -run TestNew ./a && false", "go test -count=x ./a")
}

func TestSameNameElsewhereCannotBeSkipped(t *testing.T) {
	t.Parallel()
	p := open(t, "go")
	require.NoError(t, os.WriteFile(p.dir+"/nested/n_test.go", []byte("package nested\nimport \"testing\"\nfunc TestBad(*testing.T) {}\n"), 0o600))
	_, ok := testrun.Skipping("go test ./a ./nested", p.collect("go test ./a ./nested").results.With(tests.Failed))
	assert.False(t, ok)
}

func TestPytest(t *testing.T) {
	t.Parallel()
	p := open(t, "pytest", "make", "pytest")
	all := slices.Concat(in("test_a.py", "passed test_good", "failed test_bad", "passed test_bad_input", "skipped test_later"),
		in("test_a.py::TestTable", "passed test_row[a::b]", "failed test_row[it's bad]"))
	byPath := testenv.Program(t, "pytest")
	for _, command := range []string{"make test", byPath + " -q test_a.py >/dev/null", "PYTHONPATH=. " + byPath + " test_a.py"} {
		p.has(command, all...).says(t, "assert 1 + 1 == 3", "printed")
	}
	p.has("pytest", "broken test_broken.py").says(t, "No module named 'missing'")
	p.meansTheSame("pytest test_a.py -k 'not good'")
	p.meansTheSame(`python3 -c 'import sys; print(sys.path)'; echo "${PYTHONPATH:-src}"`)
	for _, command := range []string{"pytest test_a.py", "make test", "pytest -k 'bad or row' test_a.py"} {
		p.skips(command)
	}
	p.findsNothing(true, "pytest test_new.py", "pytest test_a.py::test_new", "pytest test_a.py -k new", "python3 test_new.py")
	p.findsNothing(false, "pytest test_broken.py::test_new", "pytest --nonsense", "pytest test_a.py -k later && false")
}

func TestJestAndVitest(t *testing.T) {
	for name, direct := range map[string]string{"jest": "jest", "vitest": "vitest run"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := open(t, "scripts", "npm", name)
			cd := "cd " + name + " && "
			all := in(name+"/a.test.js", "passed good", "failed bad", "passed bad input", "skipped later",
				"passed table > twice", "passed table > twice #2", "passed table > row a", `failed table > row it's (100%?) "bad"`)
			p.has(cd+"npm run own-options", all...)
			p.has(cd+direct, append(all, "broken "+name+"/broken.test.js")...).says(t, "a.test.js:2", "missing")
			p.meansTheSame(cd + direct + " a.test -t 'bad input'")
			p.skips(cd + direct + " a.test -t 'bad|table'")
			p.skips(cd + "npm test")
			p.findsNothing(true, cd+direct+" new.test.js")
		})
	}
}

func TestNode(t *testing.T) {
	t.Parallel()
	p := open(t, "scripts", "npm")
	all := in("node/a.test.js", "passed good", "failed bad", "skipped later", "passed table > twice", "passed table > twice #2", "passed parent", "passed parent > child")
	p.has("cd node && npm test", all...).says(t, "2 == 3")
	p.has("cd node && node --test", append(all, "broken node/broken.test.js")...).says(t, "Cannot find module './missing'")
	p.meansTheSame("cd node && node --test --test-name-pattern=later a.test.js")
	p.findsNothing(true, "node --test node/new.test.js", "node node/new.test.js")
}

func TestMocha(t *testing.T) {
	t.Parallel()
	p := open(t, "scripts", "npm", "mocha")
	all := in("mocha/a.js", "passed good", "failed bad", "passed bad input", "skipped later",
		"passed table > twice", "passed table > twice #2", "skipped table > gives up")
	for _, command := range []string{"npm test", "mocha --no-warnings --check-leaks -R dot a.js >/dev/null"} {
		p.has("cd mocha && "+command, all...).says(t, "2 !== 3", "a.js:4")
	}
	assert.ElementsMatch(t, all, p.collect("cd mocha && mocha --parallel --jobs 2 a.js").listed())
	p.has("mocha mocha/odd.mjs", in("mocha/odd.mjs", "failed ends twice", "passed retried > passes", `broken database > "before all" hook for "is never reached"`)...)
	p.has("mocha mocha/a.js mocha/broken.js", "broken mocha/broken.js").says(t, "Cannot find module './missing'")
	p.meansTheSame("mocha mocha/a.js -g table")
	p.skips("mocha mocha/a.js -g 'bad|table'")
	p.skips("cd mocha && npm test")
	p.findsNothing(true, "mocha mocha/new.js", "mocha mocha/a.js -g new | grep '1 passing'")
	p.findsNothing(false, "mocha mocha/broken.js")
	assert.True(t, testrun.SelectsByName([]string{"npx", "mocha", "-g", "new"}))
	assert.False(t, testrun.SelectsByName([]string{"npm", "install", "-g", "mocha"}))
}

// install lets the project load the npm package that has the program.
func (p project) install(program string) {
	modules, _, found := strings.Cut(testenv.Program(p.t, program), "/.bin/")
	require.True(p.t, found, "%s must be in a node_modules/.bin", program)
	require.NoError(p.t, os.Symlink(modules, filepath.Join(p.dir, program, "node_modules")))
}

func TestTape(t *testing.T) {
	t.Parallel()
	p := open(t, "scripts")
	p.install("tape")
	all := in("tape/a.js", "passed good", "failed bad", "skipped later", "skipped gives up", "passed parent", "passed parent > child", "passed made by a helper")
	p.has("node tape/a.js | tail -1", all...).says(t, "actual: 2, expected: 3", "a.js:3")
	p.has("tape tape/a.js tape/b.mjs", append(all, "passed good (tape/b.mjs)")...)
	p.has("tape tape/throws.js", "failed throws (tape/throws.js)").says(t, "boom")
	p.has("tape tape/exits.js", "failed exits (tape/exits.js)")
	p.has("tape tape/a.js tape/broken.js", "broken tape/broken.js").says(t, "Cannot find module './missing'")
	p.meansTheSame("tape tape/a.js tape/b.mjs | grep -v '  at '")
	p.findsNothing(true, "tape 'tape/new*.js' | grep 'ok 1'")
}

func TestTap(t *testing.T) {
	t.Parallel()
	p := open(t, "scripts")
	p.install("tap")
	all := in("tap/a.js", "passed at the top", "passed good #1", "failed bad", "skipped later", "passed parent", "passed parent > child", "passed parent > buffered")
	e := p.has("cd tap && tap --disable-coverage a.js broken.js", append(all, "broken tap/broken.js")...)
	e.says(t, "should be equal")
	assert.Equal(t, 1, e.exit)
}

// Older releases of tap put a buffered subtest in braces, after its verdict.
func TestTAPInBracesOrCutShort(t *testing.T) {
	t.Parallel()
	const report = `a.js\nok 1 - outer # time=2ms {\n    ok 1 - a # SKIP\n    1..1\n}\nok 2 - next\n# Subtest: killed\n    ok 1\n`
	project{t, t.TempDir()}.has(`printf '`+report+`' >"${PATH%%/bin:*}/reports/tap.1"`, "skipped outer (a.js)", "skipped outer > a (a.js)", "passed next (a.js)", "broken a.js")
}

func TestCargo(t *testing.T) {
	t.Parallel()
	p := open(t, "cargo", "cargo")
	unit := in("a/src/lib.rs::tests", "failed bad", "passed bad_input", "skipped later")
	all := slices.Concat(unit, in("a/src/lib.rs", "passed doctest add", "skipped doctest add #2"), in("b/tests/it.rs", "passed panics"))
	e := p.has("cargo test -q", all...)
	e.says(t, "left: 2")
	assert.True(t, e.results.Covers("b/tests/it.rs"))
	assert.False(t, e.results.Covers("broken/src/lib.rs"))
	p.has("cargo test --no-fail-fast 2>&1 | tail -1", all...)
	p.has("cargo test -p a --lib | tail -1", unit...)
	p.has("cargo test -p a --lib -- --nocapture --test-threads=1 2>/dev/null bad_input", "passed bad_input (a/src/lib.rs::tests)")
	p.has("cd broken; cargo test", "broken broken").says(t, "cannot find function `missing`")
	p.has("cd broken/aborts; cargo test --lib -- --test-threads=2", "broken broken/aborts/src/lib.rs")
	assert.Nil(t, p.collect("cargo test -q --lib | cat").results, "the proof could tell a quiet run from another")
	p.meansTheSame("cargo test --tests -- --test-threads=1 2>&1 | cat")
	p.skips("cargo test")
	p.findsNothing(true, "cargo test --test new")
	_, ok := testrun.Skipping("cargo test bad", e.results.With(tests.Failed))
	assert.False(t, ok, "--exact would change what the filter selects")
}

// reporting returns a command that writes one report of pytest, with lines made from a format.
func reporting(count int, format string) string {
	return fmt.Sprintf(`awk 'BEGIN { for (i = 0; i < %d; i++) printf "%s\n", i, rand() * 1e9, rand() * 1e9 }' >"${PATH%%%%/bin:*}/reports/pytest.1"`, count, strings.ReplaceAll(format, `"`, `\"`))
}

func TestResultsAndFeedbackAreBounded(t *testing.T) {
	t.Parallel()
	p := project{t, t.TempDir()}
	assert.Nil(t, p.collect(reporting(120_000, `{"file":"a.py","name":"test_%d[%d-%d]","status":"passed"}`)).results)

	e := p.collect(reporting(2000, `{"file":"a.py","name":"test_%d","status":"failed","output":"%d %0900d"}`))
	require.Len(t, e.results.With(tests.Failed), 2000)
	assert.Empty(t, e.results.Tests[1999].Output[len("…"):])
	feedback := testrun.Feedback(e.results, strings.Repeat("a line\n", 5000))
	assert.Less(t, len(feedback), 10<<10)
	assert.Contains(t, feedback, "2000 failed, 0 passed")
}
