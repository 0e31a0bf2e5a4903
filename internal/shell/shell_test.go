package shell_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/shell"
)

// show gives "dir: words", with a ? after a call that is observed.
func show(calls []shell.Call) string {
	var out []string
	for _, c := range calls {
		s := c.String()
		if c.Dir != "." {
			s = c.Dir + ": " + s
		}
		if c.Observed {
			s += "?"
		}
		out = append(out, s)
	}
	return strings.Join(out, "; ")
}

var commands = map[string]string{
	`echo "npm publish" # git push`:                        "echo npm publish",
	`n\pm "pub"'lish'`:                                     "npm publish",
	`A=1 env -u B C=2 sudo -u me timeout -k 1 5s nice go`:  "go",
	`/usr/bin/env bash -euo pipefail -c 'a && b "$1"' x y`: "a; b y",
	`./env x`:                                         "./env x",
	`ls | xargs -n 1 -I {} rm {}`:                     "ls?; rm {}",
	`npx -y -p x vitest@4 run`:                        "vitest run",
	`uv run --with x pytest -q`:                       "pytest -q",
	`command -v terraform`:                            "",
	`bash -n x.sh`:                                    "",
	`cd a && (cd b; x) && y; cd ..; z`:                "a/b: x; a: y; z",
	`pushd a; x; popd; env -C b y; z`:                 "a: x; b: y; z",
	`cd "$SOMEWHERE"; x`:                              "x",
	`C="npm publish"; $C; "${D:-go}" $E`:              "npm publish; go …",
	`(V=a); $V`:                                       "…",
	`for f in a b; do sh "$f.sh"; done`:               "sh a.sh; sh b.sh",
	`f() { "$@"; f; }; f go`:                          "f; go; f",
	`if a; then b; else c; fi; case x in y) d;; esac`: "a; b; c; d",
	`[[ $(a) = b ]]; x=$(c); diff <(d) e`:             "a?; c?; d?; diff … e",
	`a | tee log; b >/dev/null 2>err; c >out; d &`:    "a; tee log; b; c?; d?",
	`eval "git push $R"`:                              "git push …",
	`echo 'git push' | sh`:                            "echo git push?; git push",
	`cat x.sh | bash; sh < y.sh; . ./z.sh`:            "cat x.sh?; bash x.sh; sh y.sh; sh ./z.sh",
	"bash <<EOF\ngit push\nEOF":                       "git push",
	"cat <<EOF\ngit push\nEOF":                        "cat",
	`trap 'git push' EXIT`:                            "git push",
	`find . -exec sh {} \;`:                           "sh {}; find . -exec sh {} ;",
	`ssh -p 22 host 'helm upgrade x'`:                 "helm upgrade x",
}

func TestCalls(t *testing.T) {
	for command, want := range commands {
		calls, err := shell.Calls(command)
		require.NoError(t, err, command)
		assert.Equal(t, want, show(calls), command)
	}
}

func TestScriptFindsItsOwnFolder(t *testing.T) {
	for _, text := range []string{
		`"$(dirname "$0")/lib.sh"`,
		`"${0%/*}"/lib.sh`,
		`D="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"; "$D/lib.sh"`,
		`cd "$(dirname "$(readlink -f "$0")")/.."; ci/lib.sh`,
		`cd "$(git rev-parse --show-toplevel)"; "$PWD/ci/$1"`,
	} {
		calls, err := shell.Script(text, "ci/all.sh", "sub", []string{"lib.sh"})
		require.NoError(t, err)
		last := calls[len(calls)-1]
		file, _ := last.Path(last.Args[0])
		assert.Equal(t, "ci/lib.sh", file, text)
	}
}

func TestPathStaysInside(t *testing.T) {
	for _, word := range []string{"", "/etc/x", "../../x", "~/x", "a" + shell.Unknown} {
		_, ok := shell.Call{Dir: "sub"}.Path(word)
		assert.False(t, ok, word)
	}
}

func TestBadCommands(t *testing.T) {
	calls, err := shell.Calls("a\nb 'c")
	require.ErrorContains(t, err, "not valid bash")
	assert.Equal(t, "a", show(calls))

	for _, command := range []string{
		strings.Repeat("( ", 1<<19),
		strings.Repeat("if ", 1<<20),
		strings.Repeat("a && ", 1<<15) + "a",
		strings.Repeat("for a in 1 2 3 4 5 6 7 8; do ", 20) + "x" + strings.Repeat("; done", 20),
		`X='eval "$X"'; eval "$X"`,
	} {
		_, err := shell.Calls(command)
		assert.ErrorIs(t, err, shell.ErrTooComplex)
	}
}

func FuzzCalls(f *testing.F) {
	for command := range commands {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		calls, _ := shell.Calls(command)
		for _, c := range calls {
			require.NotEmpty(t, c.Args)
			require.NotContains(t, strings.Split(c.Dir, "/"), "..")
		}
	})
}
