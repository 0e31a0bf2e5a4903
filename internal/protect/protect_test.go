package protect_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/mission/ids"
)

func refused(f protect.Finding) string {
	var out []string
	for _, v := range f.Violations {
		out = append(out, v.Path)
	}
	return strings.Join(out, " ")
}

func TestPathsProtectAndUnprotect(t *testing.T) {
	b := newBench(t)
	to := b.edit(t, b.root, files{"a_test.go": "a", "docs/a.md": "a", "app/[id]/x": "x", "LICENSE": gone})
	rules := protect.New(b.Repo, nil, nil, []string{"LICENSE", "docs/"})
	for _, c := range []struct {
		unit         protect.Unit
		want, remedy string
	}{
		{protect.Unit{}, "LICENSE docs/a.md", "`unprotect`"},
		{protect.Unit{Prompt: true, Unprotect: []string{"*_test.go", "./docs"}}, "LICENSE", "`unprotect`"},
		{protect.Unit{Paths: []string{"app/[id]", "**/*.md"}, Unprotect: []string{"."}}, "LICENSE a_test.go", "`paths`"},
	} {
		f := b.check(t, rules, c.unit, b.root, to)
		assert.Equal(t, c.want, refused(f), "%+v", c.unit)
		assert.Contains(t, f.Violations[0].String(), c.remedy)
		assert.Equal(t, []protect.Edit{{Path: "a_test.go", Kind: protect.Test, Unprotected: c.unit.Unprotect != nil}}, f.Judges)
	}
}

func TestSensing(t *testing.T) {
	const senses = "package a\nvar x = testing.Testing()\n"
	b := newBench(t)
	for _, c := range []struct {
		before, edit files
		want         string
	}{
		{nil, files{"a.go": senses}, "a.go"},
		{nil, files{"a.go": "package a\nvar _ = func() int { os.Exit(0) }()"}, "a.go"},
		{nil, files{"a.py": "if 'pytest' in sys.modules: pass", "b.py": "sys.exit(0)"}, "a.py b.py"},
		{nil, files{"a.js": "process.env.JEST_WORKER_ID", "a.rs": "fn a() { cfg!(test) }"}, "a.js a.rs"},
		{files{"a.go": senses}, files{"a.go": senses + "var y = 1"}, ""},
		{files{"a.go": senses}, files{"a.go": gone, "b.go": senses}, ""},
		{nil, files{"internal/testutil/a.go": senses, "a_test.go": senses, "vendor/a/a.go": senses, "a.go": "// not testing.Testing()"}, ""},
		{nil, files{"a.go": "package a\nfunc init() { on(func() { os.Exit(0) }) }\nfunc main() { os.Exit(0) }"}, ""},
		{nil, files{"a.rs": "#[cfg(test)]\nmod t { fn a() { cfg!(test) } }", "vite.config.js": "process.env.VITEST"}, ""},
	} {
		from := b.edit(t, b.root, c.before)
		f := b.check(t, protect.New(b.Repo, nil, nil, nil), protect.Unit{Prompt: true}, from, b.edit(t, from, c.edit))
		var paths []string
		for _, gain := range f.Sensing {
			paths = append(paths, gain.Path)
		}
		assert.Equal(t, c.want, strings.Join(paths, " "), c.edit)
		assert.Empty(t, f.Violations)
	}
	to := b.edit(t, b.root, files{"a.go": senses})
	for _, u := range []protect.Unit{{}, {Prompt: true, Unprotect: []string{"a.go"}}} {
		assert.Empty(t, b.check(t, protect.New(b.Repo, nil, nil, nil), u, b.root, to).Sensing, "%+v", u)
	}
}

func TestHadTests(t *testing.T) {
	b := newBench(t)
	for text, want := range map[string]bool{
		"describe(name, () => {})":                    true,
		"  it.skip('a')":                              true,
		"import t from 'tap'":                         true,
		"// it('a')\nexports.ok = (s) => /a/.test(s)": false,
	} {
		from := b.edit(t, b.root, files{"test/a.js": text})
		f := b.check(t, protect.New(b.Repo, nil, nil, nil), protect.Unit{Prompt: true}, from, b.edit(t, from, files{"test/a.js": gone}))
		assert.Equal(t, want, f.Judges[0].HadTests, text)
	}
}

func TestLostLines(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		before, edit files
		want         []string
	}{
		{files{"test_a.py": "# a\n\nf('a', b)  # c\ng(\n  1,\n)\n"}, files{"test_a.py": "f(\n  \"a\",\n  b,\n)\ng(1)\n"}, nil},
		{files{"test_a.py": "f(1)\n"}, files{"test_a.py": gone, "test_b.py": "f(1)\n"}, nil},
		{files{"test_a.py": "f(1)\nf(1)\ng('a b')\n"}, files{"test_a.py": "f(1)\n# f(1)\ng('ab')\n"}, []string{"f(1)", "g('a b')"}},
		{files{"test.sh": "a\necho\nb\n"}, files{"test.sh": "a || true\necho b\n"}, []string{"a", "echo", "b"}},
		{files{"a_test.go": "// Output:\n// 3\n"}, files{"a_test.go": "// Output:\n// 4\n"}, []string{"// 3"}},
		{files{"testdata/a": "# 1\n", "testdata/b": "\x00"}, files{"testdata/a": "", "testdata/b": "\x00\x00"}, []string{"# 1", "(its content, which is not text)"}},
		{files{"a.rs": "fn a() {\n1\n}\n#[test]\nfn t() {\nb();\n}"}, files{"a.rs": "#[test]\nfn t() {\n}"}, []string{"b();"}},
	} {
		from := b.edit(t, b.root, c.before)
		var lost []string
		for _, edit := range b.check(t, protect.New(b.Repo, nil, nil, nil), protect.Unit{}, from, b.edit(t, from, c.edit)).Judges {
			lost = append(lost, edit.Lost...)
		}
		assert.Equal(t, c.want, lost, c.edit)
	}
}

func TestWhichScriptsJudge(t *testing.T) {
	before := files{"Makefile": "e2e:\n\t$(MAKE) -C sub go\n", "sub/Makefile": "S = s.sh\ngo: $(S)\n\t@sh $<\n",
		"package.json": `{"scripts": {"all": "run-s lint:*", "lint:a": "node tool.js"}}`, "pkg/a/package.json": `{"scripts": {"e": "sh e.sh"}}`}
	edit := files{}
	for f := range strings.FieldsSeq("sub/s.sh app.py src/validate.py src/checkAll.js grade.py tool.js greet.sh run.sh checks/a.sh checks/b.sh pkg/a/e.sh cases.py my.ini") {
		before[f] = "true\n"
		edit[f] = "false\n"
	}
	b := newBench(t)
	from := b.edit(t, b.root, before)
	to := b.edit(t, from, edit)
	for proof, want := range map[string]string{
		"python app.py; python3 src/validate.py; cat run.sh": "",
		"sh greet.sh | grep hi; node tool.js &":              "",
		"python -c 'x' grade.py; bash sub; ./checks":         "",
		"sh greet.sh; python -m grade":                       "grade.py greet.sh",
		"sh run.sh | grep ok; node src/checkAll.js > out":    "run.sh src/checkAll.js",
		`for f in checks/*.sh; do sh "$f"; done`:             "checks/a.sh checks/b.sh",
		"python -m pytest -c my.ini cases.py::test_a":        "cases.py my.ini",
		"make -j 4 e2e":           "sub/s.sh",
		"yarn all; pnpm -r run e": "tool.js",
	} {
		var judges []string
		for _, e := range b.check(t, protect.New(b.Repo, []string{proof}, nil, nil), protect.Unit{}, from, to).Judges {
			judges = append(judges, e.Path)
		}
		assert.Equal(t, want, strings.Join(judges, " "), proof)
	}
}

func TestExecutes(t *testing.T) {
	b := newBench(t)
	commit := b.edit(t, b.root, files{"check.sh": "./built", "app.py": "", "Makefile": "test:\n\tsh later.sh\n", "package.json": `{"scripts":{"test":"jest"}}`})
	for command, want := range map[string][2]bool{
		"go test ./... && python -m pytest && python app.py && npm ci && node_modules/.bin/jest": {false, false},
		"sh check.sh": {true, false}, "npm test": {true, false}, "make test": {true, true},
		"sh new.sh": {false, true}, "make demo": {false, true}, "npm run e2e": {false, true},
	} {
		existing, missing, err := protect.New(b.Repo, nil, nil, nil).Executes(t.Context(), command, commit)
		require.NoError(t, err)
		assert.Equal(t, want, [2]bool{existing, missing}, command)
	}
}

// counted counts reads, and can fail them.
type counted struct {
	repo.Objects
	reads, lists int
	err          error
}

func (c *counted) ReadFile(ctx context.Context, commit ids.Commit, path string) ([]byte, error) {
	c.reads++
	if c.err != nil {
		return nil, c.err
	}
	return c.Objects.ReadFile(ctx, commit, path)
}

func (c *counted) Files(ctx context.Context, commit ids.Commit) ([]string, error) {
	c.lists++
	return c.Objects.Files(ctx, commit)
}

func TestCostFollowsTheChange(t *testing.T) {
	scripts := files{}
	var proofs []string
	for i := range 200 {
		scripts[fmt.Sprintf("check%d.sh", i)] = "true\n"
		proofs = append(proofs, fmt.Sprintf("sh check%d.sh", i))
	}
	b := newBench(t)
	count := &counted{Objects: b.Objects}
	rules := protect.New(repo.Repo{Objects: count}, proofs, nil, nil)
	from := b.edit(t, b.root, scripts)
	assert.Empty(t, b.mix(t, rules, b.edit(t, from, files{"notes": "x"}), from))
	count.reads = 0
	assert.Equal(t, files{"check7.sh": "true\n"}, b.mix(t, rules, b.edit(t, from, files{"check7.sh": "x\n"}), from))
	assert.Equal(t, 1, count.reads)
	assert.Zero(t, count.lists)
}

func TestAnUnreadableTreeIsAnError(t *testing.T) {
	broken := &counted{err: errors.New("disk gone")}
	change := []objects.Change{{Path: "package.json", OldMode: "100644", NewMode: "100644"}}
	for _, commands := range [][]string{nil, {"./check.sh"}} {
		_, err := protect.New(repo.Repo{Objects: broken}, commands, nil, nil).Check(t.Context(), protect.Unit{}, "a", "b", change)
		assert.ErrorIs(t, err, broken.err)
	}
}

func TestDescribe(t *testing.T) {
	rules := protect.New(repo.Repo{}, nil, nil, []string{"LICENSE"})
	lines := rules.Describe(protect.Unit{Prompt: true, Unprotect: []string{"x"}, Paths: []string{"src"}})
	assert.Equal(t, []string{"protected by the plan: LICENSE", "except these, which this unit may change: x", "everything outside: src"}, lines)
	assert.Empty(t, protect.New(repo.Repo{}, nil, nil, nil).Describe(protect.Unit{Prompt: true}))
}

func TestGlobs(t *testing.T) {
	for glob, lock := range map[string]string{"a/b.go": "a/b.go", "./a/": "a", "a/**": "a", "a/b*/c": "a", "**/*.go": ".", "{a,b}/c": ".", ".": "."} {
		require.NoError(t, protect.CheckGlob(glob))
		assert.Equal(t, lock, protect.Lock(glob), glob)
	}
	for _, glob := range []string{"", " ", "/etc", "../x", "a/../../x", "a[", "{a", "!a"} {
		assert.Error(t, protect.CheckGlob(glob), glob)
	}
}
