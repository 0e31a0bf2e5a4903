package protect_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/protect"
)

const (
	helper   = "package a\nimport \"testing\"\nfunc Equal(t *testing.T) "
	surefire = "<plugin><artifactId>maven-surefire-plugin</artifactId>"
	makefile = "SRC = a.c\nRUN = sh\ntest: prog\n\t$(RUN) check.sh $(SRC)\nprog: a.o\n\tcc -o $@ $^\n"
)

var mixes = []struct {
	name, command string
	before, edit  files
	// old is how the old judges' tree differs from the edited one, but for spaces.
	old  files
	kind protect.Kind
	code bool
}{
	{name: "code", before: files{"a.go": "1"}, edit: files{"a.go": "2"}, code: true},
	{name: "docs", edit: files{"CHANGELOG.md": "x", "docs/a.txt": "x"}},
	{name: "tests", before: files{"a_test.go": "1", "b_test.go": "1"}, edit: files{"a_test.go": "2", "b_test.go": gone, "c_test.go": "1"},
		old: files{"a_test.go": "1", "b_test.go": "1", "c_test.go": gone}, kind: protect.Test},
	{name: "Java", edit: files{"m/src/test/java/A.java": "1", "m/src/main/java/test/A.java": "1"}, old: files{"m/src/test/java/A.java": gone}, kind: protect.Test, code: true},
	{name: "Go helper", before: files{"a/eq.go": helper + "{1}"}, edit: files{"a/eq.go": helper + "{}"}, old: files{"a/eq.go": helper + "{1}"}, kind: protect.Test},
	{name: "code that poses as a helper", before: files{"a/eq.go": "package a"}, edit: files{"a/eq.go": helper + "{}"}, code: true},
	{name: "new file that poses as a helper", before: files{"a/a.go": "package a"}, edit: files{"a/eq.go": helper + "{}"}, code: true},
	{name: "new helper package", edit: files{"fakes/eq.go": helper + "{}"}, old: files{"fakes/eq.go": gone}, kind: protect.Test},
	{name: "docstring that nothing runs", command: "pytest", before: files{"a.py": "'>>> 1'"}, edit: files{"a.py": "'\n>>> 2'"}, code: true},
	{name: "docstrings", command: "pytest --doctest-modules", before: files{"a.py": "def a():\n  '''\n  >>> a()\n  1\n  '''\n  return 1\n"},
		edit: files{"a.py": "def b():\n  '''\n  >>> b()\n  '''\ndef a():\n  return 2\n"},
		old:  files{"a.py": `def b(): """""" def a(): ''' >>> a() 1 ''' return 2`}, kind: protect.Test, code: true},
	{name: "fixture", edit: files{"testdata/go.mod": "x"}, old: files{"testdata/go.mod": gone}, kind: protect.Fixture},
	{name: "CI", edit: files{".github/workflows/a.yml": "x"}, old: files{".github/workflows/a.yml": gone}, kind: protect.CI},
	{name: "hook", edit: files{"conftest.py": "x", "argparse.py": "x"}, old: files{"conftest.py": gone, "argparse.py": gone}, kind: protect.Settings},
	{name: "idle checker", edit: files{".golangci.yml": "x"}, code: true},
	{name: "checker", command: "golangci-lint run", edit: files{".golangci.yml": "x"}, old: files{".golangci.yml": gone}, kind: protect.Settings},
	{name: "script", command: "sh check.sh", before: files{"check.sh": ". ./eq.sh", "eq.sh": "1"}, edit: files{"eq.sh": "2"}, old: files{"eq.sh": "1"}, kind: protect.Script},
	{name: "setup", before: files{"bin/setup": "1"}, edit: files{"bin/setup": "2"}, old: files{"bin/setup": "1"}, kind: protect.SetupScript},
	{name: "code that a script newly executes", command: "sh check.sh", before: files{"check.sh": "true", "calc.sh": "1"}, edit: files{"check.sh": "sh calc.sh", "calc.sh": "2"},
		old: files{"check.sh": "true"}, kind: protect.Script, code: true},
	{name: "new module", edit: files{"x/go.mod": "module x"}, code: true},
	{name: "module over tests", before: files{"x/a_test.go": "1"}, edit: files{"x/go.mod": "module x"}, old: files{"x/go.mod": gone}, kind: protect.Settings},
	{name: "go.mod", before: files{"go.mod": "module m"}, edit: files{"go.mod": "module m\nrequire (\na v1.0.0\n)\nreplace github.com/stretchr/testify => ./x"},
		old: files{"go.mod": "module m require a v1.0.0"}, kind: protect.Settings, code: true},
	{name: "go.work", before: files{"go.work": "use ./a\nuse ./b", "b/go.mod": "module b"}, edit: files{"go.work": "use ./a\nuse ./c"},
		old: files{"go.work": "use ./a use ./c use ./b"}, kind: protect.Settings, code: true},
	{name: "dependency", command: "npm test", before: files{"package.json": `{"scripts":{"test":"jest"}}`},
		edit: files{"package.json": `{"scripts":{"test":"jest","x":"y"},"dependencies":{"jest":"^30"}}`}, code: true},
	{name: "package.json", command: "npm test", before: files{"package.json": `{"scripts":{"test":"jest"}}`},
		edit: files{"package.json": `{"scripts":{"test":"true","pretest":"x"},"jest":{},"exports":{"z":"1","a":"2"}}`},
		old:  files{"package.json": `{"exports":{"z":"1","a":"2"},"scripts":{"test":"jest"}}`}, kind: protect.Script, code: true},
	{name: "pyproject", before: files{"pyproject.toml": "[project]\nname='a'"}, edit: files{"pyproject.toml": "tool.pytest.ini_options.addopts='-k x'\n[project]\nname='b'"},
		old: files{"pyproject.toml": "[project] name='b'"}, kind: protect.Settings, code: true},
	{name: "setup.cfg", before: files{"setup.cfg": "[tool:pytest]\na=1\n[metadata]\nv=1\n"}, edit: files{"setup.cfg": "[tool:pytest]\na=2\n[metadata]\nv=2\n"},
		old: files{"setup.cfg": "[metadata] v=2 [tool:pytest] a=1"}, kind: protect.Settings, code: true},
	{name: "Cargo", before: files{"Cargo.toml": "[workspace]\nmembers=['a','b']", "a/Cargo.toml": ""}, edit: files{"Cargo.toml": "[workspace]\nmembers=['c']\n[lib]\ntest=false"},
		old: files{"Cargo.toml": "[workspace] members=['c','a']"}, kind: protect.Settings, code: true},
	{name: "Vite", before: files{"vite.config.js": "x({a: 1})"}, edit: files{"vite.config.js": "x({test: {exclude: ['}']}, a: 2})"},
		old: files{"vite.config.js": "x({a: 2})"}, kind: protect.Settings, code: true},
	{name: "Maven", before: files{"pom.xml": "<v>1</v>" + surefire + "</plugin>"}, edit: files{"pom.xml": "<v>2</v><skipTests>true</skipTests>" + surefire + "<skip/></plugin>"},
		old: files{"pom.xml": "<v>2</v>" + surefire + "</plugin>"}, kind: protect.Settings, code: true},
	{name: "Gradle", before: files{"build.gradle": "v = 1\ntest {\n a()\n}\n"}, edit: files{"build.gradle": "v = 2\ntest {\n}\ntest.enabled = false\n"},
		old: files{"build.gradle": "v = 2 test { a() }"}, kind: protect.Settings, code: true},
	{name: "new source", command: "make test", before: files{"Makefile": makefile}, edit: files{"Makefile": strings.Replace(makefile, "a.c", "a.c b.c", 1) + "x:\n\ty\n"}, code: true},
	{name: "new source and recipe", command: "make test", before: files{"Makefile": makefile},
		edit: files{"Makefile": strings.NewReplacer("a.c", "a.c b.c", "a.o", "a.o b.o", "= sh", "= true").Replace(makefile)},
		old:  files{"Makefile": strings.NewReplacer("a.c", "a.c b.c", "a.o", "a.o b.o").Replace(makefile)}, kind: protect.Script, code: true},
	{name: "GNUmakefile", command: "make test", before: files{"Makefile": makefile}, edit: files{"GNUmakefile": "test:"}, old: files{"GNUmakefile": gone}, kind: protect.Script},
	{name: "file named as a target", command: "make test", before: files{"Makefile": makefile}, edit: files{"test": ""}, old: files{"test": gone}, kind: protect.Settings},
	{name: "Rust code", before: files{"a.rs": "fn a() {1}\n#[test]\nfn t() {}"}, edit: files{"a.rs": "fn a() {2}\n#[test]\nfn t() {}"}, code: true},
	{name: "inline tests", before: files{"a.rs": "mod m { fn a() {1} #[cfg(test)] mod t { 1 } }"}, edit: files{"a.rs": "mod m { fn a() {2} #[cfg(test)] mod t { 2 } }\n#[test] fn n() {}"},
		old: files{"a.rs": "mod m { fn a() {2} #[cfg(test)] mod t { 1 } }"}, kind: protect.Test, code: true},
	{name: "dropped module", before: files{"lib.rs": "mod a; mod b;", "a.rs": "#[test] fn t() {}", "b.rs": ""}, edit: files{"lib.rs": "fn x() {}"},
		old: files{"lib.rs": "fn x() {} mod a;"}, kind: protect.Test, code: true},
	{name: "renamed module", before: files{"lib.rs": "mod a;", "a.rs": "#[test] fn t() {}"}, edit: files{"lib.rs": "mod b;", "a.rs": gone, "b.rs": "#[test] fn t() {}"}, code: true},
	{name: "doctest", before: files{"a.rs": "/// ```\n/// one\n/// ```\nfn a() {1}"}, edit: files{"a.rs": "/// A.\nfn a() {2}"},
		old: files{"a.rs": "/// A.\n/// ```\n/// one\n/// ```\nfn a() {2}"}, kind: protect.Test, code: true},
}

func squeezed(all files) files {
	out := files{}
	for path, text := range all {
		out[path] = strings.Join(strings.Fields(text), "")
	}
	return out
}

func TestJudgesAndMix(t *testing.T) {
	b := newBench(t)
	for _, c := range mixes {
		t.Run(c.name, func(t *testing.T) {
			rules := protect.New(b.Repo, []string{c.command}, []string{"bin/setup"}, nil)
			from := b.edit(t, b.root, c.before)
			to := b.edit(t, from, c.edit)
			assert.Equal(t, squeezed(c.old), squeezed(b.mix(t, rules, to, from)))
			assert.Empty(t, b.mix(t, rules, to, from, "."))
			found := b.check(t, rules, protect.Unit{}, from, to)
			assert.Equal(t, c.code, found.Code)
			assert.Equal(t, c.kind != "", len(found.Judges) > 0)
			for _, edit := range found.Judges {
				assert.Equal(t, c.kind, edit.Kind, edit.Path)
			}
		})
	}
}

func TestMixGivesAChangesTestsAlone(t *testing.T) {
	b := newBench(t)
	from := b.edit(t, b.root, files{"a.rs": "fn a() {1}\n", "a.go": "1"})
	to := b.edit(t, from, files{"a.rs": "fn a() {2}\n#[test]\nfn t() {}\n", "a.go": "2", "a_test.go": "t", "check.sh": "c"})
	assert.Equal(t, files{"a.rs": "fn a() {1}\n\n#[test]\nfn t() {}\n", "a_test.go": "t", "check.sh": "c"},
		b.mix(t, protect.New(b.Repo, []string{"sh check.sh"}, nil, nil), from, to))
}

func FuzzMix(f *testing.F) {
	for _, c := range mixes {
		for path, text := range c.edit {
			f.Add(c.before[path], text)
		}
	}
	b := newBench(f)
	f.Fuzz(func(t *testing.T, before, after string) {
		old := files{}
		now := files{}
		for path := range strings.FieldsSeq("a_test.go a.go go.mod go.work test_a.py pyproject.toml setup.cfg a.test.js package.json vite.config.js a.py a.rs Cargo.toml Makefile pom.xml build.gradle check.sh") {
			old[path] = before
			now[path] = after
		}
		rules := protect.New(b.Repo, []string{"pytest --doctest-modules; make test; npm test; sh check.sh"}, nil, nil)
		from := b.edit(t, b.root, old)
		to := b.edit(t, from, now)
		b.check(t, rules, protect.Unit{Prompt: true}, from, to)
		if restored, ok := b.mix(t, rules, to, from)["a_test.go"]; before != after {
			assert.True(t, ok)
			assert.Equal(t, before, restored)
		}
	})
}
