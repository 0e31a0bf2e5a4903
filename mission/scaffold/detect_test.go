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
	const pip = "python3 -m venv .venv && .venv/bin/pip install -q "
	for want, committed := range map[string]files{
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
		"python3 -m venv .venv && .venv/bin/pip install -q -e . | ":  {"pyproject.toml": "[project]\ndependencies = [\n  \"six\",\n]", "testing.py": "", "tests/__init__.py": ""},
		" | python3 -m unittest discover":                            {"setup.py": "", "tests/__init__.py": "", "tests/test_a.py": "import unittest"},
		"python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt pytest | .venv/bin/python -m pytest": {"requirements.txt": "six", "a_test.py": "def test_a(): pass"},

		pip + `-e ".[tests]" pytest | .venv/bin/python -m pytest`: {
			"pyproject.toml":  "[build-system]\nrequires = ['hatch-vcs']\n[project]\noptional-dependencies.tests = ['freezegun']\noptional-dependencies.docs = ['x']",
			"tests/test_a.py": "import pytest",
		},
		pip + "-e . | .venv/bin/python -m unittest discover": {"setup.py": "setup(use_scm_version=True)", "test_a.py": ""},
		pip + "-r requirements/test.txt | ":                  {"setup.py": "", "requirements/test.txt": "six", "requirements/docs.txt": "sphinx"},
		pip + `"pip>=25.1" && .venv/bin/pip install -q -e . --group testing pytest | .venv/bin/python -m pytest`: {
			"pyproject.toml": "[project]\ndynamic = ['version']\n[tool.setuptools_scm]\n[dependency-groups]\ndev = ['tox']\ntesting = ['pytest']", "test_a.py": "",
		},
		"uv sync --frozen --all-extras --group test | .venv/bin/python -m pytest": {
			"pyproject.toml": "[dependency-groups]\ntest = ['pytest']", "uv.lock": "", "test_a.py": "",
		},

		"pnpm install --frozen-lockfile | pnpm -r run test": {"package.json": "{}", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "", "a/package.json": script},
		"npm ci | npm run build && npm run test --workspaces --if-present": {
			"package.json": `{"workspaces": ["*"], "scripts": {"build": "tsc -b"}}`, "package-lock.json": "",
			"a/package.json": `{"name": "a", "exports": {".": "./dist/a.js"}}`, "b/package.json": `{"dependencies": {"a": "*"}, "scripts": {"test": "jest"}}`,
		},

		"mvn -B -q " + noMavenTest + "; mvn -B -q clean | mvn -B -o test":        {"pom.xml": "", "a/src/test/java/ATest.java": ""},
		"./mvnw -B -q compile; ./mvnw -B -q clean | ./mvnw -B -o compile":        {"pom.xml": "", "mvnw": "", ".mvn/wrapper/maven-wrapper.properties": ""},
		"gradle -q test --test-dry-run; gradle -q clean | gradle --offline test": {"build.gradle.kts": "", "src/test/kotlin/ATest.kt": ""},
		"gradle -q assemble; gradle -q clean | gradle --offline assemble":        {"settings.gradle": ""},
		"./gradlew -q test; ./gradlew -q clean | ./gradlew --offline test": {
			"build.gradle": "", "gradlew": "", "gradle/wrapper/gradle-wrapper.jar": "", "src/test/java/ATest.java": "",
			"gradle/wrapper/gradle-wrapper.properties": "distributionUrl=gradle-8.2.1-bin.zip",
		},
	} {
		t.Run(want, func(t *testing.T) {
			p := detect(tree{slices.Sorted(maps.Keys(committed)), func(path string) string { return committed[path] }})
			assert.Equal(t, want, strings.Join(p.Setup, "; ")+" | "+strings.Join(p.Guards, "; "))

			written, err := p.yamlFiles()
			require.NoError(t, err)
			plan, err := planfile.ParsePlan(YAMLPlan, string(written[1].text))
			require.NoError(t, err)
			assert.Equal(t, want, strings.Join(plan.Options.Setup, "; ")+" | "+strings.Join(plan.Options.Guards, "; "))
			_, err = mission.Compile("mission-1", plan.Options, nil)
			assert.NoError(t, err)
		})
	}
}
