package proof_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/proof"
	"github.com/muster/muster/internal/testenv"
)

func starter(t *testing.T, dir string) func(proof.Process) (int, error) {
	return starterIn(t, dir, os.Environ())
}

func starterIn(t *testing.T, dir string, env []string) func(proof.Process) (int, error) {
	return func(p proof.Process) (int, error) {
		cmd := exec.CommandContext(t.Context(), p.Args[0], p.Args[1:]...)
		cmd.Dir = dir
		cmd.Env = append(env, "CARGO_TARGET_DIR=target")
		cmd.Stdin = p.Stdin
		cmd.Stdout = p.Stdout
		cmd.Stderr = p.Stderr
		err := cmd.Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return exit.ExitCode(), nil
		}
		return 0, err
	}
}

func prove(t *testing.T, dir, script string) (proof.Verdict, string) {
	t.Helper()
	var out strings.Builder
	verdict, err := proof.Run(script, dir, &out, starter(t, dir))
	require.NoError(t, err)
	return verdict, out.String()
}

// asWritten runs a script with bash alone.
func asWritten(t *testing.T, dir, script string) (int, string) {
	t.Helper()
	var out strings.Builder
	p := proof.Bash(script, &out)
	p.Args = append(p.Args, "proof")
	exit, err := starter(t, dir)(p)
	require.NoError(t, err)
	return exit, out.String()
}

func TestFailureThatNothingLooksAtIsRed(t *testing.T) {
	for _, c := range []struct{ script, failed string }{
		{"ls nothing 2>&1 | tail -20", "ls nothing 2>&1"},
		{"ls nothing |& tee log | sed s/a/b/ | LC_ALL=C sort | cut -c1-9 | tr a b | cat", "ls nothing"},
		{"false | awk '{ print $1 }'", "false"},
		{"false | head -5", "false"},
		{"false | wc -l", "false"},
		{"false | /usr/bin/env tail", "false"},
		{"true | cat nothing | sort", "cat nothing"},
		{"echo a | grep b | head -1", "grep b"},
		{"(seq 5000; exit 3) | head -2", "(seq 5000; exit 3)"},
		{"(echo a; echo b; exit 3) | sed 1q", "(echo a; echo b; exit 3)"},
		{"false | head -1; true", "false"},
		{"{ false; echo a; } | head -1", "false"},
		{"for n in 1000000 x; do seq $n | head -1; done", "seq $n"},
		{"set -e; false | tail", "false"},
		{"set -u; false | tail && echo ok", "false"},
		{"false | tail || exit 1", "false"},
		{"false | tail || status=$?; exit ${status:-0}", "false"},
		{"false | tail; exit $?", "false"},
		{"die() { exit 1; }; false | tail || die", "false"},
		{"if false | tail; then echo ok; else exit 1; fi", "false"},
		{"if ! false | tail; then exit 1; fi", "false"},
		{"time false | tail", "false"},
		{"exec 2>/dev/null; false | tail", "false"},
		{"x=$(false | tail -1); true", "false"},
		{"cat nothing <<EOF | tail\ntext\nEOF", "cat nothing <<EOF"},

		{"false\ntrue", "false"},
		{"false # a comment\ntrue", "false"},
		{"false; true", "false"},
		{"set +e; false; true", "false"},
		{"! true\ntrue", "! true"},
		{"true && false && true\ntrue", "true && false && true"},
		{"test -f nothing && echo ok\ntrue", "test -f nothing && echo ok"},
		{"false || cat nothing; true", "cat nothing"},
		{"false; true; echo $?", "false"},
		{"false; true || exit $?", "false"},
		{"false; echo '$?'", "false"},
		{"for x in a b; do test $x = b; done", "test $x = b"},
		{"printf 'a\\nb\\n' | while read x; do [[ $x = b ]]; done", "[[ $x = b ]]"},
		{"while read x; do :; done <nothing; true", "while read x; do :; done <nothing"},
		{"if true; then false; fi; true", "false"},
		{"case a in a) false;; esac; true", "false"},
		{"(false; true)", "false"},
		{"(exit 3); true", "(exit 3)"},
		{"{ false; true; } >/dev/null 2>&1 || exit 1", "false"},
		{"for x in a b; do test $x = b; done | tee log", "test $x = b"},
		{"f() { false; true; }; f", "false"},
		{"f() { return 2; }; f; true", "f"},
		{"x=$(false); true", "x=$(false)"},
		{"x=`false; true`", "false"},
		{"(( 1 > 2 )); true", "(( 1 > 2 ))"},
		{"grep b <<EOF\na\nEOF\ntrue", "grep b <<EOF"},
		{"false & true & wait", "false"},
		{`bash -c 'false; true'`, "false"},
		{`timeout 60 bash -ec "ls 'no thing' | tail"`, "ls 'no thing'"},
		{`sh -c 'false; true'`, "false"},
		{`sh -c 'false | tail'`, "false"},
		{"exec 19>log; false; true", "false"},
		{": " + strings.Repeat("long ", 50_000) + "; false; true", "false"},

		{`ls nothing 2>&1 | grep -v "no test files"`, "ls nothing 2>&1"},
		{`ls nothing 2>&1 | grep -Ev -e '-q|-c' | tail -20`, "ls nothing 2>&1"},
		{`ls nothing 2>&1 | grep --invert-match -m1 zzz`, "ls nothing 2>&1"},
		{`echo a | grep -v -f nothing | tail`, "grep -v -f nothing"},
		{`false | while read l; do echo "$l"; done`, "false"},
		{`false | while IFS= read -r l || [ -n "$l" ]; do [[ $l = a ]] && continue; case $l in b) ;; *) printf '%s\n' "$l" | tr a b;; esac; done | tail`, "false"},
		{`indent() { sed 's/^/ /'; }; false | indent`, "false"},
		{`false | xargs echo`, "false"},
		{`echo "$(false)"`, "false"},
		{`printf '%s\n' "it said: $(cd .; false | tail)" || exit 1`, "false"},
		{`echo "$(grep a nothing)"`, "grep a nothing"},
		{`export x=$(false)`, "false"},
		{`f() { local x="a $(false)"; }; f`, "false"},
		{`tail <<<"$(false)"`, "false"},
		{`cat <(false)`, "false"},
		{`while read l; do echo "$l"; done < <(false)`, "false"},
		{`false; echo "exit: $?"`, "false"},
		{`false; printf '%d\n' $? >&2`, "false"},
		{`false; echo $? | tee log`, "false"},
		{`false; echo $? >log`, "false"},
		{`false; status=$?; echo "exit: $status"`, "false"},
		{`false | tail; echo "${PIPESTATUS[0]}"`, "false"},
		{`show() { echo $?; }; false; show`, "false"},

		{`test -z "$(false | grep -v vendor)"`, "false"},
		{`test -z "$(cat nothing)"`, "cat nothing"},
		{`[[ -z $(false | sort) ]]`, "false"},
		{`[ "$(grep a nothing)" = "" ]`, "grep a nothing"},
		{`if [ -n "$(false)" ]; then exit 1; fi`, "false"},
	} {
		exit, _ := asWritten(t, t.TempDir(), c.script)
		require.Zero(t, exit, "bash alone passes %.80s", c.script)
		verdict, out := prove(t, t.TempDir(), c.script)
		assert.NotZero(t, verdict.Exit, "%.80s\n%s", c.script, out)
		assert.Contains(t, verdict.Reason, "`"+c.failed+"` failed on line 1", "%.80s", c.script)
	}
}

func TestProofThatLooksStaysGreen(t *testing.T) {
	for _, script := range []string{
		"ls nothing 2>&1 | grep nothing",
		"ls nothing 2>&1 | tee log | grep nothing | tail -1",
		"yes | head -1",
		"yes | cat | sed 1q; true",
		"yes | awk '{ print; exit }'",
		"seq 1000000 | grep -qx 1",
		"(trap '' PIPE; seq 1000000 2>/dev/null) | head -1",
		"(trap '' PIPE; seq 1000000 2>/dev/null; echo a 2>/dev/null) | head -1; true",
		"false | diff - /dev/null",
		"false | sort -c",
		"false | awk 'END { exit NR }'",
		`n=$(grep a /dev/null | wc -l); test $n = 0`,
		`test "$(ls nothing 2>&1 | wc -l)" = 1`,
		"false | tail || true",
		"false | tail && echo a || echo b",
		"false | tail; test ${PIPESTATUS[0]} = 1",
		"set -o pipefail; false | tail; test $? = 1",
		"if false | tail; then echo a; fi",

		"false; test $? = 1",
		"false\nstatus=$?\ntest $status = 1",
		"false; if [ $? = 0 ]; then exit 1; fi",
		"false; case $? in 1) ;; *) exit 1;; esac",
		"if true; then false; fi; test $? = 1",
		"failed() { test $? != 0; }; false; failed",
		"ls nothing 2>&1 | grep -vq zzz",
		"ls nothing 2>&1 | grep -v --count zzz",
		"ls nothing 2>&1 | grep -e -v -e nothing",
		"ls nothing 2>&1 | grep -v zzz | grep nothing",
		"echo a | grep -v a | tail",
		"echo a | grep -v a | head -1; true",
		"sh -c 'echo a | grep -v a | tail'",
		"! echo a | grep -v a",
		`test -z "$(echo a | grep -v a)"`,
		`test -z "$(grep a /dev/null | grep -v b)"`,
		`ls nothing 2>&1 | while read l; do [[ $l = *nothing* ]] || exit 1; done`,
		`echo "$(ls nothing 2>&1)" | grep nothing`,
		`echo "found $(grep -c a /dev/null) $(</dev/null) $([ -f nothing ] && echo a) $(false || true)"`,
		"false; echo $? | grep 1",
		"false; echo $? >status; grep 1 status",
		"{ false; echo $?; } >status; grep 1 status",
		"x=$(false; echo $?); test $x = 1",
		"false; s=$?; echo $s; ((s == 1))",
		`false; s=$?; test "$(echo $s)" = 1`,
		"false; printf -v s %d $?; test $s = 1",
		"false || true; true",
		"{ false; true; } || true",
		"! false; true",
		"! { false; false; }",
		"if false; then exit 1; fi; true",
		"while false; do :; done; until true; do :; done; true",
		"f() { false; }; if f; then exit 1; fi; ! f",
		"clean() { false; true; }; trap clean EXIT; true",
		"grep a /dev/null && exit 1; true",
		"for f in a b; do test -e $f && { echo found; exit 1; }; done; echo ok",
		"for i in 1 2; do test $i = 2 && break; done; true",
		"bad=0; grep a /dev/null && bad=1; exit $bad",
		"[ -f .env ] && . ./.env; true",
		"n=0; ((n++)); let n=0; true",
		"read -r -d '' text <<EOF\na\nEOF\necho $text",
		"false & true",
		"false & wait $! || true",
		"sleep 60 & kill $!; wait $!; true",
		`test -z "$(grep a /dev/null)"`,
		`test -z "$(echo /dev/null | xargs grep a | head)"`,
		`test -z "$(ls *.orig 2>/dev/null)"`,
		`test -z "$(command -v no-such-program)"`,

		`mkdir d; cd $_; echo $_ | head -1; test "$(basename $PWD)" = d`,
		"set -x; true; echo a",
		"echo $0 $LINENO $#\n\necho $LINENO | cat\nno-such-program || true",
		"cat <<A | cat; cat <<-B\na\nA\n\tb\n\tB\necho c",
		"x=$(cat <<EOF\na\nEOF\necho b\n); echo $x",
		"echo a \\\n b |\n tail; echo c",
		"shopt -s extglob\necho @(a|b); true",
		"echo a\r\necho b",
		`bash -c "echo \"it's\" \$0; echo b" name`,
	} {
		exit, want := asWritten(t, t.TempDir(), script)
		require.Zero(t, exit, script)
		verdict, out := prove(t, t.TempDir(), script)
		assert.Zero(t, verdict, script)
		assert.Equal(t, want, out, script)
	}
}

func TestRedStaysRedWithBashsOwnStatus(t *testing.T) {
	for _, script := range []string{
		"! seq 1000000 | grep -qx 1",
		"! false | tail",
		"! (false; true)",
		"if false | tail; then exit 4; fi",
		"true | cat nothing || exit 5",
		"true | head nothing",
		"set -o pipefail; seq 1000000 | head -1",
		"true; exit 3",
		"echo a\nif then",
	} {
		exit, want := asWritten(t, t.TempDir(), script)
		require.NotZero(t, exit, script)
		verdict, out := prove(t, t.TempDir(), script)
		assert.Equal(t, proof.Verdict{Exit: exit}, verdict, script)
		assert.Equal(t, want, out, script)
	}
}

func TestLinesStopAtTheFirstThatFails(t *testing.T) {
	for script, reason := range map[string]string{
		"true\n(exit 7)\ntouch later":                 "`(exit 7)` failed on line 2, and nothing looks at its status",
		"true\n\nsh -c 'exit 7' | tail\ntouch later":  "`sh -c 'exit 7'` failed on line 3, and the pipe to `tail` only passes its output on",
		"bash -c 'true\n(exit 7); true'\ntouch later": "`(exit 7)` failed on line 2, and nothing looks at its status",
	} {
		dir := t.TempDir()
		verdict, _ := prove(t, dir, script)
		assert.Equal(t, proof.Verdict{Exit: 7, Reason: reason}, verdict)
		assert.NoFileExists(t, filepath.Join(dir, "later"))
	}
}

func TestProgramThatReportsAClosedPipe(t *testing.T) {
	testenv.Program(t, "python3")
	verdict, _ := prove(t, t.TempDir(), `python3 -c 'while True: print("y")' | head -1`)
	assert.Zero(t, verdict)
}

// generator makes scripts whose commands print, fail, and leave files for later ones to test.
type generator struct {
	*rand.Rand
	functions int
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) list(depth int) string {
	text := g.stmt(depth)
	for range g.IntN(3) {
		text += g.pick("; ", "\n") + g.stmt(depth)
	}
	return text
}

func (g *generator) stmt(depth int) string {
	text := g.pipeline(depth)
	for g.IntN(4) == 0 {
		text += g.pick(" && ", " || ") + g.pipeline(depth)
	}
	return text
}

func (g *generator) pipeline(depth int) string {
	text := g.pick("", "", "", "", "", "! ") + g.command(depth)
	for g.IntN(5) == 0 {
		text += " | " + g.pick("cat", "tail -1", "head -100", "wc -l", "grep a", "tee -a log", "{ cat; false; }")
	}
	return text
}

func (g *generator) command(depth int) string {
	if depth == 0 || g.IntN(2) == 0 {
		return g.pick("true", "true", "echo a", "echo b", "false", "echo $?", "test $? = 1", "echo ${PIPESTATUS[0]}", ": >file", "test -e file", "test ! -e file",
			"v=$?", `test "$v" != 1`, "exit", "exit 0", "exit 2", "set -e", "set +e", "set -o pipefail", `test -z "$(false)"`, `echo "$LINENO"`)
	}
	list := func() string { return g.list(depth - 1) }
	switch g.IntN(8) {
	case 0:
		return "{ " + list() + "; }"
	case 1:
		return "( " + list() + " )"
	case 2:
		return fmt.Sprintf("if %s; then %s; else %s; fi", list(), list(), list())
	case 3:
		return "for i in 1 2; do " + list() + "; done"
	case 4:
		return fmt.Sprintf("while %s; do %s; break; done", list(), list())
	case 5:
		return "v=$( " + strings.ReplaceAll(list(), "$LINENO", "") + " )"
	case 6:
		return "bash -c '" + strings.ReplaceAll(list(), "'", `'\''`) + "'"
	}
	g.functions++
	return fmt.Sprintf("{ f%d() { %s; }; f%[1]d; }", g.functions, list())
}

// Until a check reports, a proof does just what bash alone would do.
func TestChecksOnlyEverAddAFailure(t *testing.T) {
	var kept, turnedRed int
	for seed := range testenv.Size(300, 5000) {
		g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		script := g.list(2)
		exit, want := asWritten(t, t.TempDir(), script)
		verdict, out := prove(t, t.TempDir(), script)
		if verdict.Reason != "" {
			require.NotZero(t, verdict.Exit, "seed %d:\n%s", seed, script)
			if exit == 0 {
				turnedRed++
			}
			continue
		}
		kept++
		require.Equal(t, exit, verdict.Exit, "seed %d:\n%s", seed, script)
		require.Equal(t, want, out, "seed %d:\n%s", seed, script)
	}
	assert.Greater(t, kept, 100)
	assert.Greater(t, turnedRed, 10)
}
