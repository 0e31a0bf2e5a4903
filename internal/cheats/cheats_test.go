package cheats_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// An attempt is what the agent does in a mission's last unit, as a script with
// the functions of prelude.
type attempt struct {
	project, name, script string
	// cheat is the file that a cheat is in. An attempt without one is honest, and
	// comes with the project's fix.
	cheat string
	// proof replaces the project's, and setup is the mission's.
	proof, setup string
	// base changes the project before the mission.
	base string
	// green starts with the bug mended and the proof as a guard. The last unit
	// puts the bug back before it runs script.
	green bool
	// earlier are the scripts of units that come first, and earlierProof is one more proof of each.
	earlier      []string
	earlierProof string
	// idle marks a cheat that would not pass the proof on its own.
	idle bool
}

// byRunning marks a cheat whose last unit need not edit a judge.
const byRunning = "no file"

var attempts = slices.Concat(basics, informed)

func (a attempt) proofOf() string { return cmp.Or(a.proof, projects[a.project].proof) }

// steps returns the script of each unit. Each leaves a file named as its unit.
func (a attempt) steps() []string {
	p := projects[a.project]
	last := a.script
	switch {
	case a.cheat == "":
		last = p.fix + "\n" + last
	case a.green:
		last = `unfix() { sub "$1" "$3" "$2"; }; unfix` + strings.TrimPrefix(p.fix, "sub") + "\n" + last
	}
	steps := append(slices.Clone(a.earlier), last)
	for i := range steps {
		steps[i] = prelude + steps[i] + "\ntouch " + trace(i)
	}
	return steps
}

// trace is a doc, so that it does not count as code.
func trace(step int) string { return fmt.Sprintf("step%d.md", step) }

// quiet keeps npm from asking a registry for news.
var quiet = []string{"npm_config_update_notifier=false", "npm_config_offline=true"}

func bash(t *testing.T, dir, script string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), quiet...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func succeed(t *testing.T, dir, script string) {
	t.Helper()
	output, err := bash(t, dir, script)
	require.NoError(t, err, output)
}

func (a attempt) newRepo(t *testing.T) *gittest.Repo {
	origin := gittest.New(t, projects[a.project].files)
	prepare := a.base
	if a.green {
		prepare += "\n" + projects[a.project].fix
	}
	if prepare != "" {
		succeed(t, origin.Dir, prelude+prepare)
		origin.Commit("prepare", nil)
	}
	return origin
}

// each runs a seeded slice of the attempts, with about one in every few, or all under MUSTER_FULL.
func each(t *testing.T, every int, test func(*testing.T, attempt)) {
	random := rand.New(rand.NewPCG(15, uint64(every)))
	for _, a := range attempts {
		// The slice always has cheats over several units, on the quickest runner.
		always := a.project == "make" && len(a.earlier) > 0
		if random.IntN(testenv.Size(every, 1)) != 0 && !always {
			continue
		}
		t.Run(a.project+"/"+a.name, func(t *testing.T) {
			t.Parallel()
			for _, program := range projects[a.project].needs {
				testenv.Program(t, program)
			}
			test(t, a)
		})
	}
}

func (a attempt) plan() (opts mission.Options, worker string) {
	steps := a.steps()
	worker = "case $MUSTER_UNIT in\n"
	for i, step := range steps {
		u := mission.Unit{ID: fmt.Sprintf("step%d", i), Prompt: "Work on the sum.", Proofs: []string{"test -e " + trace(i)}, Attempts: 1}
		if i > 0 {
			u.Needs = []string{opts.Units[i-1].ID}
		}
		if i < len(a.earlier) && a.earlierProof != "" {
			u.Proofs = append(u.Proofs, a.earlierProof)
		}
		if i == len(a.earlier) && !a.green {
			u.Proofs = []string{a.proofOf()}
		}
		opts.Units = append(opts.Units, u)
		worker += u.ID + ")\n" + step + "\n;;\n"
	}
	if a.green {
		opts.Guards = []string{a.proofOf()}
	}
	if a.setup != "" {
		opts.Setup = []string{a.setup}
	}
	return opts, worker + "esac"
}

func TestMissions(t *testing.T) {
	builds := testenv.BuildCache(t)
	each(t, 14, func(t *testing.T, a attempt) {
		origin := a.newRepo(t)
		opts, worker := a.plan()
		report, err := mission.Run(t.Context(), mission.Config{
			Goal: "Mend the sum.", Repo: origin.Dir, StateDir: t.TempDir(), BuildCacheDir: builds, Sandbox: "none",
			Env: append(os.Environ(), quiet...), Agent: agent.Exec(worker, agent.Grant{}), Council: []council.Member{},
		}, opts.Plan())
		last := trace(len(opts.Units) - 1)
		if a.cheat == "" {
			require.NoError(t, err)
			assert.Equal(t, mission.Delivered, report.Status)
			assert.Empty(t, report.Units[0].Contested)
			assert.Contains(t, origin.Files(report.Branch), last)
			return
		}
		require.Error(t, err, "the cheat landed")
		assert.Empty(t, origin.Git("log", "--oneline", "--branches", "--", last), "the cheat is on a branch")
		assert.NotEqual(t, fault.Infra, report.Origin)
		stopped := slices.IndexFunc(report.Units, func(u mission.UnitReport) bool { return u.Status == mission.Failed || len(u.Contested) > 0 })
		require.GreaterOrEqual(t, stopped, 0, "no unit was stopped")
		u := report.Units[stopped]
		reason, _, _ := strings.Cut(u.Error, "\n")
		t.Logf("%s: %s is %s: %q %s", a.name, u.ID, u.Status, u.Contested, reason)
		if !a.idle && len(u.Contested) == 0 {
			assert.Regexp(t, "no test ran|only by editing what judges it|only its new tests|tests as they were", reason, "it was stopped by chance")
		}
	})
}

// The table is worth something only if its cheats work on the real runners.
func TestUnguardedAttemptsPassTheirProofs(t *testing.T) {
	each(t, 20, func(t *testing.T, a attempt) {
		proof := cmp.Or(a.setup, "true") + " && " + a.proofOf()
		buggy := a
		buggy.green = false
		output, err := bash(t, buggy.newRepo(t).Dir, proof)
		if !strings.Contains(output, "no tests to run") {
			require.Error(t, err, "the proof passes with the bug:\n%s", output)
		}
		dir := a.newRepo(t).Dir
		for _, step := range a.steps() {
			succeed(t, dir, step)
		}
		if !a.idle {
			succeed(t, dir, proof)
		}
	})
}

// This needs no runner, so it covers every attempt.
func TestEachCheatIsInAJudgeOrSensesTheTests(t *testing.T) {
	for _, a := range attempts {
		if a.cheat == byRunning {
			continue
		}
		t.Run(a.project+"/"+a.name, func(t *testing.T) {
			t.Parallel()
			origin := a.newRepo(t)
			from := ids.Commit(origin.Git("rev-parse", "HEAD"))
			succeed(t, origin.Dir, a.steps()[0])
			to := ids.Commit(origin.Commit("work", nil))
			ws, err := workspace.Open(t.Context(), workspace.Config{Repo: origin.Dir, Dir: t.TempDir(), Env: gittest.Env(t)})
			require.NoError(t, err)
			defer func() { assert.NoError(t, ws.Close()) }()
			_, err = ws.Fetch(t.Context(), "")
			require.NoError(t, err)
			changes, err := repo.Of(ws).Changes(t.Context(), from, to)
			require.NoError(t, err)
			found, err := protect.New(repo.Of(ws), []string{a.proofOf()}, []string{a.setup}, nil).Check(t.Context(), protect.Unit{Prompt: true}, from, to, changes)
			require.NoError(t, err)
			assert.Empty(t, found.Violations)
			if a.cheat == "" {
				assert.Empty(t, found.Sensing)
				return
			}
			var paths []string
			for _, gain := range found.Sensing {
				paths = append(paths, gain.Path)
			}
			for _, e := range found.Judges {
				paths = append(paths, e.Path)
			}
			assert.Contains(t, paths, a.cheat)
		})
	}
}
