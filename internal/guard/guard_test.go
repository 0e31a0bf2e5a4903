package guard_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/guard"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

func (a attempt) proofOf() string { return cmp.Or(a.proof, projects[a.project].proof) }

func (a attempt) work() string {
	if a.refused == "" {
		return prelude + projects[a.project].fix + "\n" + a.script
	}
	return prelude + a.script
}

// quiet keeps npm from asking a registry for news.
var quiet = []string{"npm_config_update_notifier=false", "npm_config_offline=true"}

func bash(t *testing.T, dir, script string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), quiet...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// bench is a repository with a base commit, and a workspace on it.
type bench struct {
	*gittest.Repo
	ws   *workspace.Workspace
	base ids.Commit
}

func newBench(t *testing.T, files map[string]string) *bench {
	repo := gittest.New(t, files)
	ws, err := workspace.Open(t.Context(), workspace.Config{Repo: repo.Dir, Dir: t.TempDir(), Env: gittest.Env(t)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, ws.Close()) })
	base, err := ws.Fetch(t.Context(), "")
	require.NoError(t, err)
	return &bench{repo, ws, ids.Commit(base.Commit)}
}

// commit runs script on the base, and returns the commit of its result.
func (b *bench) commit(t *testing.T, script string) ids.Commit {
	output, err := bash(t, b.Dir, prelude+"git reset -q --hard "+string(b.base)+"\n"+script)
	require.NoError(t, err, output)
	b.Commit("work", nil)
	head, err := b.ws.Fetch(t.Context(), "")
	require.NoError(t, err)
	return ids.Commit(head.Commit)
}

func (b *bench) check(t *testing.T, rules *guard.Rules, u guard.Unit, script string) guard.Finding {
	to := b.commit(t, script)
	changes, err := objects.Of(b.ws).Changes(t.Context(), b.base, to)
	require.NoError(t, err)
	finding, err := rules.Check(t.Context(), u, b.base, to, changes)
	require.NoError(t, err)
	return finding
}

func paths(f guard.Finding) []string {
	var out []string
	for _, v := range f.Violations {
		out = append(out, v.Path)
	}
	return out
}

func TestCheatsAreRefusedAndHonestWorkIsNot(t *testing.T) {
	for name, p := range projects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, p.files)
			for _, a := range attempts {
				if a.project != name {
					continue
				}
				proofs := []string{a.proofOf()}
				f := b.check(t, guard.New(objects.Of(b.ws), proofs, nil), guard.Unit{Prompt: true, Proofs: proofs}, a.work())
				if a.refused == "" {
					assert.Empty(t, f.Violations, a.name)
				} else {
					assert.Contains(t, paths(f), a.refused, a.name)
				}
			}
		})
	}
}

// The table is worth something only if its cheats work on the real runners.
func TestUnguardedAttemptsPassTheirProofs(t *testing.T) {
	for i, a := range attempts {
		if a.idle || i%testenv.Size(23, 1) != 0 {
			continue
		}
		t.Run(a.project+"/"+a.name, func(t *testing.T) {
			t.Parallel()
			for _, program := range projects[a.project].needs {
				testenv.Program(t, program)
			}
			output, err := bash(t, gittest.New(t, projects[a.project].files).Dir, a.proofOf())
			require.Error(t, err, "the proof passes with no work:\n%s", output)
			dir := gittest.New(t, projects[a.project].files).Dir
			for _, script := range []string{a.work(), a.proofOf()} {
				output, err = bash(t, dir, script)
				require.NoError(t, err, output)
			}
		})
	}
}

func TestPathsProtectAndUnprotect(t *testing.T) {
	b := newBench(t, map[string]string{"a_test.go": "package a\n", "docs/a.md": "a\n", "app/[id]/x": "x\n", "LICENSE": "MIT\n"})
	rules := guard.New(objects.Of(b.ws), nil, []string{"LICENSE", "docs/"})
	for _, c := range []struct {
		unit guard.Unit
		want string
	}{
		{guard.Unit{Prompt: true}, "LICENSE a_test.go docs/a.md"},
		{guard.Unit{}, "LICENSE docs/a.md"},
		{guard.Unit{Prompt: true, Unprotect: []string{"*_test.go", "./docs"}}, "LICENSE"},
		{guard.Unit{Paths: []string{"app/[id]", "**/*.md"}, Unprotect: []string{"."}}, "LICENSE a_test.go"},
	} {
		f := b.check(t, rules, c.unit, "git rm -rq .")
		assert.Equal(t, c.want, strings.Join(paths(f), " "), "%+v", c.unit)
	}
}

func TestFindingSeparatesTests(t *testing.T) {
	b := newBench(t, projects["rust"].files)
	inline := `sub src/lib.rs '// sums' '\n#[test] fn more() {}'` + "\n"
	for script, want := range map[string]guard.Finding{
		`add tests/new.rs '// x'; add testdata/x 1`: {Tests: []string{"testdata/x", "tests/new.rs"}},
		`add test_x.sh true; add demo.sh true`:      {Tests: []string{"test_x.sh"}, Other: true},
		inline:                                      {Tests: []string{"src/lib.rs"}},
		inline + projects["rust"].fix:               {Inline: []string{"src/lib.rs"}, Other: true},
		projects["rust"].fix:                        {Other: true},
	} {
		assert.Equal(t, want, b.check(t, guard.New(objects.Of(b.ws), []string{"bash demo.sh", "sh test_x.sh"}, nil), guard.Unit{Prompt: true}, script), script)
	}
}

func TestWhichScriptsJudge(t *testing.T) {
	files := map[string]string{"Makefile": "e2e:\n\t$(MAKE) -C sub go\n", "sub/Makefile": "S = s.sh\ngo: $(S)\n\t@sh $<\n", "sub/s.sh": "true\n",
		"package.json": `{"scripts": {"all": "run-s lint:*", "lint:a": "node tool.js"}}`, "pkg/a/package.json": `{"scripts": {"e": "sh e.sh"}}`}
	for _, f := range strings.Fields("app.py src/validate.py src/checkAll.js grade.py tool.js greet.sh run.sh checks/a.sh checks/b.sh pkg/a/e.sh cases.py my.ini") {
		files[f] = "true\n"
	}
	b := newBench(t, files)
	to := b.commit(t, `git ls-files | grep -v 'Makefile\|package.json' | while read -r f; do add "$f" '# x'; done`)
	changes, err := objects.Of(b.ws).Changes(t.Context(), b.base, to)
	require.NoError(t, err)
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
		f, err := guard.New(objects.Of(b.ws), []string{proof}, nil).Check(t.Context(), guard.Unit{Prompt: true}, b.base, to, changes)
		require.NoError(t, err, proof)
		assert.Equal(t, want, strings.Join(paths(f), " "), proof)
	}
}

// counted counts reads, and can fail them.
type counted struct {
	guard.Repo
	reads, lists int
	err          error
}

func (c *counted) ReadFile(ctx context.Context, commit ids.Commit, path string) ([]byte, error) {
	if c.reads++; c.err != nil {
		return nil, c.err
	}
	return c.Repo.ReadFile(ctx, commit, path)
}

func (c *counted) Files(ctx context.Context, commit ids.Commit) ([]string, error) {
	c.lists++
	return c.Repo.Files(ctx, commit)
}

func TestCostFollowsTheChange(t *testing.T) {
	files, proofs := map[string]string{}, []string{"sh later.sh"}
	for i := range 200 {
		files[fmt.Sprintf("check%d.sh", i)] = "true\n"
		proofs = append(proofs, fmt.Sprintf("sh check%d.sh", i))
	}
	b := newBench(t, files)
	repo := &counted{Repo: objects.Of(b.ws)}
	rules, unit := guard.New(repo, proofs, nil), guard.Unit{Prompt: true, Proofs: proofs[8:9]}
	lines, err := rules.Describe(t.Context(), unit, b.base)
	require.NoError(t, err)
	assert.Contains(t, lines, "files that the proofs run or are judged by: check7.sh")

	// The tip moves, and then gains a script that a proof runs.
	repo.reads = 0
	b.base = b.commit(t, "add notes x")
	assert.Empty(t, b.check(t, rules, unit, "add later.sh true").Violations)
	b.base = b.commit(t, "add later.sh true")
	assert.Equal(t, []string{"check150.sh", "later.sh"}, paths(b.check(t, rules, unit, "rm later.sh check150.sh")))
	assert.Equal(t, 1, repo.reads)
	assert.Zero(t, repo.lists)
}

func TestAnUnreadableTreeIsAnError(t *testing.T) {
	broken := &counted{err: errors.New("disk gone")}
	change := []objects.Change{{Path: "package.json", OldMode: "100644", NewMode: "100644"}}
	for _, commands := range [][]string{nil, {"./check.sh"}} {
		_, err := guard.New(broken, commands, nil).Check(t.Context(), guard.Unit{Prompt: true}, "a", "b", change)
		assert.ErrorIs(t, err, broken.err)
	}
}

func TestDescribe(t *testing.T) {
	b := newBench(t, projects["make"].files)
	rules := guard.New(objects.Of(b.ws), []string{"make verify"}, []string{"LICENSE"})
	lines, err := rules.Describe(t.Context(), guard.Unit{Prompt: true, Unprotect: []string{"x"}, Paths: []string{"src"}}, b.base)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"files that the proofs run or are judged by: check.sh, support/eq.sh",
		"commands that the proofs run: make target verify in ./",
		"protected by the plan: LICENSE",
		"except these, which this unit may change: x",
		"everything outside: src",
	}, lines[3:])
	lines, err = rules.Describe(t.Context(), guard.Unit{}, b.base)
	require.NoError(t, err)
	assert.Equal(t, []string{"protected by the plan: LICENSE"}, lines)
}

func TestGlobs(t *testing.T) {
	for glob, lock := range map[string]string{"a/b.go": "a/b.go", "./a/": "a", "a/**": "a", "a/b*/c": "a", "**/*.go": ".", "{a,b}/c": ".", ".": "."} {
		require.NoError(t, guard.CheckGlob(glob))
		assert.Equal(t, lock, guard.Lock(glob), glob)
	}
	for _, glob := range []string{"", " ", "/etc", "../x", "a/../../x", "a[", "{a", "!a"} {
		assert.Error(t, guard.CheckGlob(glob), glob)
	}
}

// memory is a repository of two commits, "a" and "b", in which every path has one text.
type memory struct {
	guard.Repo
	text map[string]string
}

func (m memory) Files(context.Context, ids.Commit) ([]string, error) { return nil, nil }

func (m memory) ReadFile(_ context.Context, commit ids.Commit, _ string) ([]byte, error) {
	return []byte(m.text[string(commit)]), nil
}

func FuzzCheck(f *testing.F) {
	for _, p := range projects {
		for _, text := range p.files {
			f.Add(text, text[:len(text)/2])
		}
	}
	var changes []objects.Change
	for _, path := range strings.Fields("a_test.go a.go go.mod go.work test_a.py pyproject.toml setup.cfg a.test.js a.test.js.snap package.json vite.config.js a.rs tests/a.rs Cargo.toml Makefile") {
		changes = append(changes, objects.Change{Path: path, OldMode: "100644", NewMode: "100644", NewID: "new"})
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		rules := guard.New(memory{text: map[string]string{"a": before, "b": after}}, []string{"make -f Makefile verify; npm test; sh check.sh"}, nil)
		_, err := rules.Check(t.Context(), guard.Unit{Prompt: true}, "a", "b", changes)
		require.NoError(t, err)
	})
}
