package scaffold

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
)

func TestDetect(t *testing.T) {
	type files = map[string]string
	const script = `{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}`
	for want, tree := range map[string]files{
		" | ":                             {"README": ""},
		"go mod download | go test ./...": {"go.mod": "module m\nrequire x v1.0.0", "a/a_test.go": ""},
		" | go build ./...":               {"go.mod": "", "testdata/a_test.go": "", "tool/go.mod": "", "tool/x/a_test.go": ""},
		"cargo fetch | cargo check --offline --workspace":            {"Cargo.toml": "", "src/main.rs": ""},
		"cargo fetch | cargo test --offline --workspace":             {"Cargo.toml": "", "src/main.rs": "#[tokio::test]"},
		"npm ci | npm run test":                                      {"package.json": script, "package-lock.json": ""},
		"pnpm install --frozen-lockfile | pnpm run test":             {"package.json": script, "pnpm-lock.yaml": ""},
		"yarn install --immutable | yarn run test":                   {"package.json": "\ufeff" + script, "yarn.lock": "", ".yarnrc.yml": ""},
		" | npm run build":                                           {"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1", "build": "tsc"}}`},
		" | go build ./...; npm run test":                            {"go.mod": "", "package.json": `{"scripts": {"test": "node --test"}}`},
		"uv sync --frozen --all-extras | .venv/bin/python -m pytest": {"pyproject.toml": `dev = ["pytest"]`, "uv.lock": "", "tests/test_a.py": ""},
		"python3 -m venv .venv && .venv/bin/pip install -q -e . | ":  {"pyproject.toml": "dependencies = [\n  \"six\",\n]", "testing.py": "", "tests/__init__.py": ""},
		" | python3 -m unittest discover":                            {"setup.py": "", "tests/__init__.py": "", "tests/test_a.py": "import unittest"},
		"python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt pytest | .venv/bin/python -m pytest": {"requirements.txt": "six", "a_test.py": "def test_a(): pass"},
	} {
		t.Run(want, func(t *testing.T) {
			p := Detect(Tree{slices.Sorted(maps.Keys(tree)), func(path string) string { return tree[path] }})
			assert.Equal(t, want, strings.Join(p.Setup, "; ")+" | "+strings.Join(p.Guards, "; "))

			written, err := p.YAML()
			require.NoError(t, err)
			plan, err := planfile.ParsePlan(YAMLPlan, string(written[1].text))
			require.NoError(t, err)
			assert.Equal(t, want, strings.Join(plan.Options.Setup, "; ")+" | "+strings.Join(plan.Options.Guards, "; "))
			_, err = mission.Compile("mission-1", plan.Options, nil)
			assert.NoError(t, err)
		})
	}
}
