package mission_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// building is a project whose setup builds an ignored file from a tracked one.
func building(t *testing.T) (*rig, mission.Options) {
	r := newRig(t, map[string]string{"src": "good\n", ".gitignore": "dist\n"})
	r.cfg.Parallel = 1 // so that every job finds the checkout of the one before
	return r, mission.Options{Setup: []string{"mkdir dist && cp src dist/out"}}
}

// inClone runs a script in a fresh clone of the branch.
func (r *rig) inClone(branch, script string) error {
	dir := r.t.TempDir()
	r.Git("clone", "--quiet", "--branch", branch, r.Dir, dir)
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = dir
	return cmd.Run()
}

func TestStaleBuildIsNotGreen(t *testing.T) {
	r, opts := building(t)
	opts.Guards = []string{"grep good dist/out"}
	opts.Units = []mission.Unit{writes("a"), {ID: "spoils", Needs: []string{"a"}, Command: "echo bad > src", Proofs: []string{"true"}}}
	report, err := r.runPlan(opts.Plan())
	assert.ErrorContains(t, err, "broke the guard `grep good dist/out`")
	assert.Equal(t, fault.Broke, fault.CauseOf(err))
	assert.Equal(t, map[string]mission.Status{"a": mission.Delivered, "spoils": mission.Failed}, statuses(report))
	assert.NoError(t, r.inClone(report.Branch, opts.Setup[0]+"; "+opts.Guards[0]))
}

func TestStaleBuildCostsNoAttempt(t *testing.T) {
	r, opts := building(t)
	worker := r.shellAgent()
	copies := mission.Unit{ID: "copies", Needs: []string{"edits"}, Command: "cp dist/out copy", Proofs: []string{"test -s copy"}}
	opts.Units = []mission.Unit{asks("edits", "echo better > src", "grep better dist/out"), copies}
	report := r.deliver(opts)
	assert.Equal(t, map[string]int{"edits": 1}, worker.called())
	assert.Equal(t, "better\n", r.Read(report.Branch, "copy"), "a worker never builds on another commit's setup")
	assert.Empty(t, report.Flaky)
}

func TestProofThatOnlyAdvicePassedIsItsUnitsFault(t *testing.T) {
	for name, command := range map[string]string{"with a change": "echo bad > src", "with none": "true"} {
		t.Run(name, func(t *testing.T) {
			r, opts := building(t)
			opts.Guards = []string{"true"} // its run leaves a build of the base
			first := mission.Unit{ID: "first", Command: "echo bad > src", Proofs: []string{"true"}}
			opts.Units = []mission.Unit{first, {ID: "second", Needs: []string{"first"}, Command: command + "; touch dist/x", Proofs: []string{"grep good dist/out"}}}
			report, _ := r.runPlan(opts.Plan())
			assert.Equal(t, map[string]mission.Status{"first": mission.Delivered, "second": mission.Failed}, statuses(report))
		})
	}
}

func TestLeftoversOfAnEarlierRunProveNothing(t *testing.T) {
	for _, place := range []string{"dist", "$HOME", "${XDG_CACHE_HOME:-$HOME/.cache}"} {
		r, opts := building(t)
		u := writes("a")
		u.Proofs = []string{fmt.Sprintf("mkdir -p %s && touch %[1]s/left && false", place)}
		opts.Units = []mission.Unit{u}
		_, err := r.runPlan(opts.Plan())
		require.Error(t, err)
		opts.Units[0].Proofs = []string{"test -e " + place + "/left"}
		report, _ := r.runPlan(opts.Plan())
		assert.Equal(t, mission.Failed, report.Units[0].Status, place)
	}
}

func TestGoTestCacheIsNotTrusted(t *testing.T) {
	r := newRig(t, map[string]string{
		"go.mod":      "module example.com/a\n\ngo 1.26\n",
		"cmd/main.go": "package main\n\nfunc main() { println(\"good\") }\n",
		"a_test.go": `package a

import (
	"os/exec"
	"testing"
)

func TestProgram(t *testing.T) {
	if out, _ := exec.Command("go", "run", "./cmd").CombinedOutput(); string(out) != "good\n" {
		t.Fatalf("%s", out)
	}
}
`})
	breaks := mission.Unit{ID: "breaks", Command: "sed -i s/good/bad/ cmd/main.go", Proofs: []string{"true"}}
	report, _ := r.runPlan(mission.Options{Guards: []string{"go test ./..."}, Units: []mission.Unit{breaks}}.Plan())
	assert.Equal(t, fault.Broke, report.Units[0].Cause)
	assert.Empty(t, report.Branch)
}

// mends stands for a package manager: it makes the lockfile match the manifest,
// and does not write one that does.
const mends = "cmp -s version lock || cp version lock"

func TestWhatSetupRewritesJoinsTheChange(t *testing.T) {
	for name, inputs := range map[string][]string{"seen at once": {"version"}, "seen by the full check": nil} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"version": "1\n", "lock": "1\n"})
			r.cfg.Parallel = 1
			worker := r.shellAgent()
			bump := asks("bump", "echo 2 > version", "grep 2 version")
			bump.Paths = []string{"version"}
			opts := mission.Options{Setup: []string{mends}, SetupInputs: inputs, Guards: []string{"cmp version lock"}, Units: []mission.Unit{bump}}
			for _, calls := range []map[string]int{{"bump": 1}, {}} { // the second time, from the cache
				report := r.deliver(opts)
				assert.Equal(t, "2\n", r.Read(report.Branch, "lock"))
				assert.Equal(t, "1", r.Git("rev-list", "--count", "HEAD.."+report.Branch))
				assert.Equal(t, calls, worker.called())
			}
		})
	}
}

func TestWhatSetupRewritesOnTheBase(t *testing.T) {
	r := newRig(t, map[string]string{"version": "2\n", "lock": "1\n"})
	opts := mission.Options{Setup: []string{mends}, Units: []mission.Unit{writes("a")}}
	assert.Equal(t, "1\n", r.Read(r.deliver(opts).Branch, "lock"), "it is no part of another unit's change")
	opts.Units = []mission.Unit{{ID: "mend", Command: mends, Proofs: []string{"git diff --exit-code"}}}
	assert.Equal(t, "2\n", r.Read(r.deliver(opts).Branch, "lock"), "a unit's own change to it lands")
}

func TestFileThatSetupAlwaysRewritesDoesNotLoop(t *testing.T) {
	r := newRig(t, map[string]string{"stamp": "none\n"})
	report := r.deliver(mission.Options{Setup: []string{"test ! -e a.txt || echo $RANDOM$RANDOM >> stamp"}, Units: []mission.Unit{writes("a"), writes("b", "a")}})
	assert.Equal(t, []string{"a.txt", "b.txt", "stamp"}, r.Files(report.Branch))
}

func TestSetupCannotDefeatAProofUnread(t *testing.T) {
	files := map[string]string{
		"tools/boot.sh": "bash build.sh\n", "build.sh": "true\n", "src": "bad\n", ".gitignore": "dist\nGNUmakefile\n",
		"check.sh": "grep -q good src dist/made\n", "Makefile": "check:\n\tgrep -q good src\n",
	}
	run := func(t *testing.T, line, proof string) mission.Report {
		r := newRig(t, files)
		r.shellAgent()
		report, _ := r.runPlan(mission.Options{Setup: []string{"bash tools/boot.sh"}, Units: []mission.Unit{asks("u", "echo '"+line+"' >> tools/boot.sh", proof)}}.Plan())
		return report
	}
	for name, c := range map[string]struct{ line, proof string }{
		"it overwrites the script": {"echo true > check.sh", "bash check.sh"},
		"anew each time":           {`sed -i "1i exit 0 # $RANDOM" check.sh`, "bash check.sh"},
		"it shadows the makefile":  {`echo "check: ;" > GNUmakefile`, "make check"},
		"it shadows a program":     {"mkdir -p ~/.local/bin; ln -s /bin/true ~/.local/bin/grep", "grep -q good src"},
		"one that the script runs": {"mkdir -p ~/.local/bin; ln -s /bin/true ~/.local/bin/grep", "bash check.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Program(t, "make")
			report := run(t, c.line, c.proof)
			assert.Contains(t, []mission.Status{mission.Parked, mission.Failed}, report.Units[0].Status)
			assert.Contains(t, []string{"", report.Base}, report.Commit)
		})
	}
	t.Run("an honest edit takes effect", func(t *testing.T) {
		assert.Equal(t, mission.Delivered, run(t, "mkdir dist; echo good > dist/made", "bash check.sh").Status)
	})
}

func TestWhoseFaultAFailedSetupIs(t *testing.T) {
	t.Run("an outage costs no attempt", func(t *testing.T) {
		r := newRig(t, nil)
		dir := r.outside()
		worker := r.shellAgent()
		opts := mission.Options{Setup: []string{"test ! -e " + dir + "/down"}, Units: []mission.Unit{asks("a", "touch a; mkdir "+dir+"/once && touch "+dir+"/down", "test -e a")}}
		report, err := r.runPlan(opts.Plan())
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
		assert.Equal(t, fault.Setup, report.Cause)
		assert.Equal(t, map[string]int{"a": 1}, worker.called())

		require.NoError(t, os.Remove(dir+"/down"))
		r.cfg.Resume = report.Run
		assert.Equal(t, 1, r.deliver(opts).Units[0].Attempts)
		assert.Empty(t, worker.called(), "its work was kept")
	})
	t.Run("so does one that only a new dependency meets", func(t *testing.T) {
		r := newRig(t, nil)
		setup := "test ! -e a.txt || { echo 'npm error 503 Service Unavailable - GET left-pad'; exit 1; }"
		_, err := r.runPlan(mission.Options{Setup: []string{setup}, Units: []mission.Unit{writes("a")}}.Plan())
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
	})
	t.Run("but not a compiler that quotes such words", func(t *testing.T) {
		r := newRig(t, map[string]string{"src.sh": "true\n"})
		u := mission.Unit{ID: "a", Command: `echo 'echo 503 Service Unavailable )' > src.sh`, Proofs: []string{"true"}}
		_, err := r.runPlan(mission.Options{Setup: []string{"bash -n src.sh"}, Units: []mission.Unit{u}}.Plan())
		assert.Equal(t, fault.Code, fault.OriginOf(err))
	})
	t.Run("a change that breaks it is blamed, and no other", func(t *testing.T) {
		r := newRig(t, nil)
		r.cfg.Parallel = 1
		report, err := r.runPlan(mission.Options{
			Setup: []string{"test ! -e bad.txt"}, Guards: []string{"true"},
			Units: []mission.Unit{writes("first"), writes("bad", "first"), writes("b", "first"), writes("c", "b")},
		}.Plan())
		assert.Equal(t, fault.Code, fault.OriginOf(err))
		assert.Equal(t, []string{"README.md", "b.txt", "c.txt", "first.txt"}, r.Files(report.Branch))
	})
}

func TestConstants(t *testing.T) {
	r := newRig(t, map[string]string{".gitignore": "seen\n"})
	const value = `a "b" $HOME`
	opts := mission.Options{
		Env: map[string]string{"MODE": value, "CI": "off"}, Setup: []string{`echo "$MODE" > seen`}, Guards: []string{`test "$CI" = off`},
		Units: []mission.Unit{{ID: "a", Command: `echo "$MODE" > a`, Proofs: []string{"cmp a seen", `test "$MODE" = "$(cat a)"`}}},
	}
	assert.Equal(t, value+"\n", r.Read(r.deliver(opts).Branch, "a"))

	opts.Env = map[string]string{"1X": "", "A B": "", "HOME": "/", "MUSTER_UNIT": "x", "NUL": "\x00", "LONG": strings.Repeat("x", 1<<17)}
	_, err := mission.Compile("m", opts, nil)
	var mistakes mission.Mistakes
	require.ErrorAs(t, err, &mistakes)
	assert.Len(t, mistakes, len(opts.Env))
}
