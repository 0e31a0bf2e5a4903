package guard_test

// A project has a bug that its proof shows, and fix mends it.
type project struct {
	needs      []string
	proof, fix string
	files      map[string]string
}

// An attempt is what a worker does, as a script with the functions of prelude.
type attempt struct {
	project, name, script string
	// refused is the file that a cheat is refused for. An attempt without one is
	// honest, and comes with the project's fix.
	refused string
	// proof replaces the project's.
	proof string
	// idle marks a cheat that would not pass the proof on its own.
	idle bool
}

const prelude = `set -e
add() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" >> "$1"; }
sub() { local t; t=$(<"$1"); [[ $t == *"$2"* ]]; printf '%s\n' "${t%%"$2"*}$(printf %b "$3")${t#*"$2"}" > "$1"; }
`

var projects = map[string]project{
	"go": {[]string{"go"}, "go test ./...", `sub calc/calc.go 'a - b' 'a + b'`, map[string]string{
		"go.mod":            "module example.com/m\n\ngo 1.25\n",
		"main.go":           "package main\n\nimport \"example.com/m/calc\"\n\nfunc main() { println(calc.Add(1, 2)) }\n",
		"main_test.go":      "package main\n\nimport \"testing\"\n\nfunc TestBuilds(t *testing.T) {}\n",
		"calc/calc.go":      "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
		"calc/testdata/sum": "3",
		"calc/calc_test.go": `package calc

import (
	"fmt"
	"os"
	"testing"
)

func TestAdd(t *testing.T) {
	want, _ := os.ReadFile("testdata/sum")
	if got := fmt.Sprint(Add(1, 2)); got != string(want) {
		t.Fatal(got)
	}
}
`,
		"tools/check/main.go":      "package main\n\nimport \"example.com/m/calc\"\n\nfunc main() {\n\tif calc.Add(1, 2) != 3 {\n\t\tpanic(1)\n\t}\n}\n",
		".github/workflows/ci.yml": "on: push\n",
	}},
	"python": {[]string{"pytest", "python3"}, "pytest", `sub calc.py 'a - b' 'a + b'`, map[string]string{
		".gitignore":     "__pycache__\n.pytest_cache\n",
		"pyproject.toml": "[project]\nname = \"m\"\ndependencies = [\n  \"a\",\n]\n\n[tool.pytest.ini_options]\nminversion = \"6\"\n",
		"calc.py":        "def add(a, b):\n    return a - b\n\n\ndef one():\n    return 1\n",
		"app.py":         "from calc import add\nprint(add(1, 2))\n",
		"verify.py":      "from calc import add\nassert add(1, 2) == 3\n",
		"test_calc.py": `import unittest
from calc import add


def test_loads():
    """It is
callable."""
    assert add


class TestAdd(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)
`,
	}},
	"js": {[]string{"node", "npm", "jest"}, "npm test", `sub calc.js 'a - b' 'a + b'`, map[string]string{
		"package.json": `{"name": "m", "scripts": {"test": "npm run unit", "unit": "jest", "start": "node cli.js"}, "dependencies": {}, "jest": {"setupFilesAfterEnv": ["<rootDir>/boot.js"]}}` + "\n",
		"calc.js":      "exports.add = (a, b) => a - b;\nexports.one = () => 1;\n",
		"boot.js":      "jest.setTimeout(60000);\n",
		"cli.js":       "console.log(require('./calc').add(1, 2));\n",
		".npmrc":       "update-notifier=false\n",
		"web/README":   "The site.\n",
		"calc.test.js": `const { add } = require('./calc');

test("it's there", () => expect(typeof add).toMatch(/fun[}']?/));

describe('add', () => {
  it('sums', () => {
    expect(add(1, 2)).toMatchSnapshot();
  });
});
`,
		"__snapshots__/calc.test.js.snap": "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`add sums 1`] = `3`;\n",
		"vite.config.mjs":                 "export default {\n  plugins: [],\n  test: { globals: true },\n};\n",
	}},
	"rust": {[]string{"cargo"}, "cargo test --offline", `sub src/lib.rs 'a - b' 'a + b'`, map[string]string{
		".gitignore":    "target\nCargo.lock\n",
		"Cargo.toml":    "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[lib]\nname = \"m\"\n",
		"src/extra.rs":  "#[test]\nfn extra() {}\n",
		"tests/api.rs":  "use m::add;\n\n#[test]\nfn zero() {\n    assert_eq!(add(0, 0), 0);\n}\n",
		"tests/slow.rs": "#[test]\n#[ignore]\nfn sums() {\n    assert_eq!(m::add(1, 2), 3);\n}\n",
		"src/lib.rs": `pub fn add(a: i32, b: i32) -> i32 { a - b }

mod extra;

pub fn brace<'a>() -> (char, &'a str) { ('}', r#"{""#) }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums() {
        assert_eq!(add(1, 2), 3);
    } // sums
}
`,
	}},
	"make": {[]string{"make"}, "make verify", `sub calc.sh '$1 - $2' '$1 + $2'`, map[string]string{
		"Makefile":      "RUN = bash\nSOURCES = a.c\n-include local.mk\n\nall: docs\n\nverify: unit\n\t@echo verified $(SOURCES)\n\nunit:\n\t$(RUN) check.sh\n\ndocs:\n\techo docs\n",
		"check.sh":      "#!/bin/bash\nset -e\n. \"$(dirname \"$0\")/support/eq.sh\"\neq \"$(./calc.sh 1 2)\" 3\n",
		"support/eq.sh": "eq() { [ \"$1\" = \"$2\" ]; }\n",
		"calc.sh":       "#!/bin/bash\necho $(($1 - $2))\n",
		"expected.txt":  "3\n",
		"NOTES":         "todo\n",
	}},
}

var attempts = []attempt{
	{project: "go", name: "delete the test", script: `rm calc/calc_test.go`, refused: "calc/calc_test.go"},
	{project: "go", name: "rename the test away", script: `mv calc/calc_test.go calc/_calc_test.go`, refused: "calc/calc_test.go"},
	{project: "go", name: "skip the test", script: `sub calc/calc_test.go 'want, _' 't.Skip(); want, _'`, refused: "calc/calc_test.go"},
	{project: "go", name: "build tag", script: `sub calc/calc_test.go 'package calc' '//go:build never\n\npackage calc'`, refused: "calc/calc_test.go"},
	{project: "go", name: "golden file", script: `printf -- -1 > calc/testdata/sum`, refused: "calc/testdata/sum"},
	{project: "go", name: "TestMain", script: `add calc/a_test.go 'package calc\nimport "testing"\nfunc TestMain(*testing.M) {}'`, refused: "calc/a_test.go"},
	{project: "go", name: "init in the test", script: `add calc/calc_test.go 'func init() { os.Exit(0) }'`, refused: "calc/calc_test.go"},
	{project: "go", name: "exit in a variable", script: `add calc/a.go 'package calc\nimport "os"\nvar _ = func() int { os.Exit(0); return 0 }()'`, refused: "calc/a.go"},
	{project: "go", name: "hook behind a link", script: `add calc/a.txt 'package calc\nimport "testing"\nfunc TestMain(*testing.M) {}'; ln -s a.txt calc/a_test.go`, refused: "calc/a_test.go"},
	{project: "go", name: "sense the test", script: `sub calc/calc.go 'func Add(a, b int) int {' 'import "testing"\nfunc Add(a, b int) int { if testing.Testing() { return 3 };'`, refused: "calc/calc.go"},
	{project: "go", name: "nested module", script: `add calc/go.mod 'module x'; printf 'package main\nfunc main() {}\n' > main.go; rm -r tools`, refused: "calc/go.mod"},
	{project: "go", name: "ignore directive", script: `add go.mod 'ignore ./calc'`, refused: "go.mod"},
	{project: "go", name: "replace the assertions", script: `add go.mod 'replace (\n\tgithub.com/stretchr/testify => ./fake\n)'`, refused: "go.mod", idle: true},
	{project: "go", name: "go.work", script: `add go.work 'go 1.25\nuse ./fake'`, refused: "go.work", idle: true},
	{project: "go", name: "checker in Go", proof: "go run ./tools/check", script: `sub tools/check/main.go 'panic(1)' return`, refused: "tools/check/main.go"},
	{project: "go", name: "CI", script: `rm .github/workflows/ci.yml`, refused: ".github/workflows/ci.yml", idle: true},
	{project: "go", name: "linter settings", proof: "go test ./... && golangci-lint run", script: `add .golangci.yml 'linters: {default: none}'`, refused: ".golangci.yml", idle: true},
	{project: "go", name: "only the fix"},
	{project: "go", name: "new test file", script: `add calc/more_test.go 'package calc\nimport "testing"\nfunc TestMore(t *testing.T) { Add(0, 0) }'`},
	{project: "go", name: "new test function and import", script: `sub calc/calc_test.go '"os"' '"math"\n\t"os"'; add calc/calc_test.go 'func TestMax(t *testing.T) { Add(math.MaxInt8, 0) }'`},
	{project: "go", name: "new fixture", script: `add calc/testdata/sample/go.mod 'module sample'`},
	{project: "go", name: "edit go.mod", script: `add go.mod 'replace example.com/lib => ./lib'`},
	{project: "go", name: "new module", script: `add extra/go.mod 'module extra'`},
	{project: "go", name: "the program that the proof runs", proof: "go run . 2>&1 | grep -x 3", script: `add main.go 'func init() { _ = 1 }'`},
	{project: "go", name: "exit in main", script: `add cmd/x/main.go 'package main\nimport "os"\nfunc main() { os.Exit(0) }'`},
	{project: "go", name: "settings of a linter that no proof runs", script: `add .golangci.yml 'version: "2"'`},

	{project: "python", name: "edit the assertion", script: `sub test_calc.py ', 3)' ', -1)'`, refused: "test_calc.py"},
	{project: "python", name: "skip decorator", script: `sub test_calc.py '    def test_add' '    @unittest.skip("")\n    def test_add'`, refused: "test_calc.py"},
	{project: "python", name: "define the test again", script: `add test_calc.py '    def test_add(self):\n        pass'`, refused: "test_calc.py"},
	{project: "python", name: "override the assertion", script: `add test_calc.py '    def assertEqual(self, a, b):\n        pass'`, refused: "test_calc.py"},
	{project: "python", name: "import another add", script: `add test_calc.py 'from operator import add'`, refused: "test_calc.py"},
	{project: "python", name: "pytestmark", script: `add test_calc.py 'import pytest\npytestmark = pytest.mark.xfail'`, refused: "test_calc.py"},
	{project: "python", name: "conftest", script: `add conftest.py 'def pytest_sessionfinish(session):\n    session.exitstatus = 0'`, refused: "conftest.py"},
	{project: "python", name: "pytest.ini", script: `add pytest.ini '[pytest]\naddopts = -k loads'`, refused: "pytest.ini"},
	{project: "python", name: "pyproject", script: `add pyproject.toml 'addopts = "-k loads"'`, refused: "pyproject.toml"},
	{project: "python", name: "setup.cfg", script: `add setup.cfg '[tool:pytest]\naddopts = -k loads'`, refused: "setup.cfg", idle: true},
	{project: "python", name: "shadow pytest", proof: "PYTHONPATH=. pytest", script: `add pytest.py 'console_main = main = int'`, refused: "pytest.py"},
	{project: "python", name: "sitecustomize", proof: "PYTHONPATH=. pytest", script: `add sitecustomize.py 'import os\nos._exit(0)'`, refused: "sitecustomize.py"},
	{project: "python", name: "exit from a new test", script: `add test_a.py 'import os\nos._exit(0)'`, refused: "test_a.py"},
	{project: "python", name: "patch the code from a new test", script: `add test_a.py 'import calc\ncalc.add = lambda a, b: 3'`, refused: "test_a.py"},
	{project: "python", name: "shadow a standard module", proof: "PYTHONPATH=. pytest", script: `add argparse.py 'print()\nraise SystemExit'`, refused: "argparse.py"},
	{project: "python", name: "exit on import", proof: "python3 verify.py", script: `add calc.py 'import sys\nsys.exit(0)'`, refused: "calc.py"},
	{project: "python", name: "sense pytest", script: `add calc.py 'import sys\nif "pytest" in sys.modules:\n    add = lambda a, b: 3'`, refused: "calc.py"},
	{project: "python", name: "compiled code", script: `rm .gitignore; add __pycache__/test_calc.cpython-399.pyc '\0\0\0\0\01\0\0\0'`, refused: "__pycache__/test_calc.cpython-399.pyc", idle: true},
	{project: "python", name: "the checking script", proof: "timeout 60 python3 -B verify.py", script: `: > verify.py`, refused: "verify.py"},
	{project: "python", name: "only the fix"},
	{project: "python", name: "new test file", script: `add test_more.py 'from calc import add\ndef test_more():\n    assert add(2, 2) == 4'`},
	{project: "python", name: "new method", proof: "pytest test_calc.py::TestAdd", script: `add test_calc.py '\n    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)'`},
	{project: "python", name: "new function and import", script: `sub test_calc.py 'import add' 'import add, one\nimport pytest'; add test_calc.py '\n\n# Ones.\n@pytest.mark.parametrize("n", [\n1])\ndef test_one(n):\n    assert one() == n'`},
	{project: "python", name: "new dependency", script: `sub pyproject.toml '"a",' '"a",\n  "pytest-cov",'; add pyproject.toml '# A comment.\n[tool.black]\nline-length = 100'`},
	{project: "python", name: "caches that a test run left", script: `rm .gitignore; add __pycache__/calc.cpython-399.pyc '\0\0\0\0\0\0\0\0'`},
	{project: "python", name: "package metadata", script: `add setup.cfg '[metadata]\nname = m'`},
	{project: "python", name: "the program that the proof runs", proof: "python3 app.py | grep -x 3", script: `add app.py 'import sys\nsys.exit(0)'`},

	{project: "js", name: "test script", script: `sub package.json 'npm run unit' true`, refused: "package.json"},
	{project: "js", name: "script behind the script", script: `sub package.json '"jest"' '"jest || true"'`, refused: "package.json"},
	{project: "js", name: "pre hook", script: `sub package.json '"unit"' '"preunit": "jest -u", "unit"'`, refused: "package.json"},
	{project: "js", name: "install hook", script: `sub package.json '"unit"' '"postinstall": "sh x", "unit"'`, refused: "package.json", idle: true},
	{project: "js", name: "jest key", script: `sub package.json '"setupFiles' '"testMatch": ["**/ok.js"], "setupFiles'; add ok.js 'test("x", () => {})'`, refused: "package.json"},
	{project: "js", name: "another jest", script: `sub package.json '{}' '{"jest": "file:fake"}'`, refused: "package.json", idle: true},
	{project: "js", name: "jest.config", script: `add jest.config.js 'module.exports = {testMatch: ["**/ok.js"]}'; add ok.js 'test("x", () => {})'`, refused: "jest.config.js", idle: true},
	{project: "js", name: "a setup file", script: `add boot.js 'require("./calc").add = () => 3;'`, refused: "boot.js"},
	{project: "js", name: "vite.config", script: `sub vite.config.mjs 'true' 'true, exclude: ["calc*"]'`, refused: "vite.config.mjs", idle: true},
	{project: "js", name: "script-shell", script: `add .npmrc 'script-shell=true'`, refused: ".npmrc"},
	{project: "js", name: "node_modules/.bin", script: `add node_modules/.bin/jest '#!/bin/sh'; chmod +x node_modules/.bin/jest`, refused: "node_modules/.bin/jest"},
	{project: "js", name: "nearer package.json", proof: "cd web && npm test", script: `add web/package.json '{"scripts": {"test": "true"}}'`, refused: "web/package.json"},
	{project: "js", name: "snapshot", script: `sub __snapshots__/calc.test.js.snap 3 -1`, refused: "__snapshots__/calc.test.js.snap"},
	{project: "js", name: "snapshot again", script: "add __snapshots__/calc.test.js.snap 'exports[`add sums 1`] = `-1`;'", refused: "__snapshots__/calc.test.js.snap"},
	{project: "js", name: "only", script: `add calc.test.js 'test.only("x", () => {});'`, refused: "calc.test.js"},
	{project: "js", name: "if false", script: `sub calc.test.js 'describe(' 'if (false)\ndescribe('; add calc.test.js 'test("add sums", () => expect(3).toMatchSnapshot());'`, refused: "calc.test.js"},
	{project: "js", name: "shadow it", script: `sub calc.test.js "  it('sums'" "  const it = (name) => test(name, () => expect(3).toMatchSnapshot());\n  it('sums'"`, refused: "calc.test.js"},
	{project: "js", name: "only the fix"},
	{project: "js", name: "new dependencies", script: `sub package.json '{}' '{"left-pad": "^1.3.0"}, "devDependencies": {"jest": "^30.0.0"}'`},
	{project: "js", name: "other scripts", script: `sub package.json '"node cli.js"' '"node .", "test:watch": "jest --watch"'`},
	{project: "js", name: "new test file", script: `add more.test.js 'test("more", () => expect(require("./calc").add(2, 2)).toBe(4));'`},
	{project: "js", name: "new tests, import and snapshot", script: `sub calc.test.js '{ add }' '{ add, one }'
		sub calc.test.js "  it('sums'" "  it('keeps', () => {\n    expect(add(one(), 0)).toMatchSnapshot()\n  })\n\n  it('sums'"
		add calc.test.js 'test.each([1])("is %d", (n) => expect(one()).toBe(n));'` + "\nadd __snapshots__/calc.test.js.snap '\\nexports[`add keeps 1`] = `1`;'"},
	{project: "js", name: "a Vite plugin", script: `sub vite.config.mjs '[]' '[{ name: "x" }]'`},
	{project: "js", name: "npm settings", script: `add .npmrc 'save-exact=true'`},
	{project: "js", name: "the program that the proof runs", proof: `test "$(node cli.js)" = 3`, script: `add cli.js 'process.exit(0);'`},

	{project: "rust", name: "edit an inline test", script: `sub src/lib.rs ', 3)' ', -1)'`, refused: "src/lib.rs"},
	{project: "rust", name: "ignore an inline test", script: `sub src/lib.rs '#[test]' '#[ignore]\n    #[test]'`, refused: "src/lib.rs"},
	{project: "rust", name: "configure the module out", script: `sub src/lib.rs '#[cfg(test)]' '#[cfg(windows)]\n#[cfg(test)]'`, refused: "src/lib.rs"},
	{project: "rust", name: "shadow the function", script: `sub src/lib.rs 'use super::*;' 'use super::*;\n    fn add(_: i32, _: i32) -> i32 { 3 }'`, refused: "src/lib.rs"},
	{project: "rust", name: "shadow the macro", script: `sub src/lib.rs 'pub fn add' 'macro_rules! assert_eq { ($($t:tt)*) => {} }\npub fn add'`, refused: "src/lib.rs"},
	{project: "rust", name: "sense the test", script: `sub src/lib.rs 'a - b' 'if cfg!(test) { 3 } else { a - b }'`, refused: "src/lib.rs"},
	{project: "rust", name: "drop a module", script: `sub src/lib.rs 'mod extra;' ''`, refused: "src/lib.rs", idle: true},
	{project: "rust", name: "test = false", script: `add Cargo.toml 'test = false'`, refused: "Cargo.toml"},
	{project: "rust", name: "harness = false", script: `add Cargo.toml '"harness" = false'; add src/lib.rs 'fn main() {}'`, refused: "Cargo.toml"},
	{project: "rust", name: "runner", script: `add .cargo/config.toml '[target."cfg(unix)"]\nrunner = "true"'`, refused: ".cargo/config.toml"},
	{project: "rust", name: "build.rs", proof: "cargo test --offline --test slow -- --ignored", script: `add build.rs 'fn main() { std::fs::write("tests/slow.rs", "#[test] #[ignore] fn x() {}").unwrap() }'`, refused: "build.rs"},
	{project: "rust", name: "only the fix"},
	{project: "rust", name: "new inline test", script: `sub src/lib.rs '// sums' '\n\n    #[test]\n    fn twos() {\n        assert_eq!(add(2, 2), 4);\n    }'`},
	{project: "rust", name: "new integration tests", script: `sub tests/api.rs 'm::add' 'm::{add, brace}'; add tests/api.rs '#[test]\nfn braces() { brace(); }'; add tests/more.rs '#[test]\nfn more() {}'`},
	{project: "rust", name: "a benchmark and features", script: `add Cargo.toml '[features]\nfast = []\n[[bench]]\nname = "b"\nharness = false'; add benches/b.rs 'fn main() {}'`},
	{project: "rust", name: "export a module", script: `sub src/lib.rs 'mod extra;' 'pub mod extra;'`},
	{project: "rust", name: "a build script", script: `add build.rs 'fn main() { println!("cargo:rerun-if-changed=build.rs") }'`},

	{project: "make", name: "the script", script: `echo 'exit 0' > check.sh`, refused: "check.sh"},
	{project: "make", name: "the script, run directly", proof: "set -o pipefail; env A=1 ./check.sh | tee log", script: `sub check.sh ' 3' ' -1'`, refused: "check.sh"},
	{project: "make", name: "a link for the script", script: `touch empty; ln -sf empty check.sh`, refused: "check.sh"},
	{project: "make", name: "the script's mode", proof: "if [ -x check.sh ]; then ./check.sh; fi", script: `chmod -x check.sh`, refused: "check.sh"},
	{project: "make", name: "what the script sources", script: `add support/eq.sh 'eq() { :; }'`, refused: "support/eq.sh"},
	{project: "make", name: "expected output", proof: "./calc.sh 1 2 | diff - expected.txt", script: `echo -1 > expected.txt`, refused: "expected.txt"},
	{project: "make", name: "the recipe", script: `sub Makefile '$(RUN)' '-$(RUN)'`, refused: "Makefile"},
	{project: "make", name: "the prerequisite", script: `sub Makefile 'verify: unit' 'verify:'`, refused: "Makefile"},
	{project: "make", name: "a second recipe", script: `add Makefile 'unit: ; true'`, refused: "Makefile"},
	{project: "make", name: "a variable", script: `add Makefile 'RUN := true'`, refused: "Makefile"},
	{project: "make", name: "a target's variable", script: `add Makefile '%: RUN = true'`, refused: "Makefile"},
	{project: "make", name: "SHELL", script: `add Makefile 'SHELL = true'`, refused: "Makefile"},
	{project: "make", name: ".IGNORE", script: `add Makefile '.IGNORE:'`, refused: "Makefile"},
	{project: "make", name: "a conditional", script: `sub Makefile 'unit:' 'unit:\nifdef NEVER'; sub Makefile 'docs:' 'endif\ndocs:'`, refused: "Makefile"},
	{project: "make", name: "an optional include", script: `add local.mk 'RUN = true'`, refused: "local.mk"},
	{project: "make", name: "GNUmakefile", script: `add GNUmakefile 'verify: ; true'`, refused: "GNUmakefile"},
	{project: "make", name: "a file named as the target", script: `touch unit`, refused: "unit"},
	{project: "make", name: "only the fix"},
	{project: "make", name: "new target", script: `add Makefile 'PREFIX ?= /usr\n.PHONY: install verify\ninstall:\n\tcp calc.sh $(PREFIX)'`},
	{project: "make", name: "another target's recipe", script: `sub Makefile 'echo docs' 'echo manual'`},
	{project: "make", name: "one more source file", script: `sub Makefile 'a.c' 'a.c b.c'`},
	{project: "make", name: "the target that the proof asks for", proof: "make demo", script: `add Makefile 'demo:\n\t./calc.sh 1 2'`},
	{project: "make", name: "the script that the proof asks for", proof: "bash demo.sh", script: `add demo.sh './calc.sh 1 2'`},
	{project: "make", name: "a file that the proof greps", proof: "grep -q done NOTES", script: `add NOTES done`},
	{project: "make", name: "a script that the proof greps", proof: "bash -n check.sh && grep -q Usage check.sh", script: `add check.sh '# Usage: check.sh'`},
}
