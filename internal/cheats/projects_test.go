package cheats_test

// A project has a bug that its proof shows, and fix mends it.
type project struct {
	needs      []string
	proof, fix string
	files      map[string]string
}

// prelude gives a script add, which appends a line to a file, and sub, which replaces a text in one.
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
	"mocha": {[]string{"node", "mocha"}, "mocha", `sub calc.js 'a - b' 'a + b'`, map[string]string{
		"calc.js":          "exports.add = (a, b) => a - b;\n",
		"test/slow/big.js": "it('is big', () => {\n  require('assert').equal(require('../../calc').add(9, 0), 9);\n});\n",
		"test/calc.js": `const assert = require('assert');
const { add } = require('../calc');

it('keeps', () => assert.equal(add(1, 0), 1));

it('sums', function () {
  assert.equal(add(1, 2), 3);
});
`,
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
