package mission_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

func TestDeliversOneCommitPerUnit(t *testing.T) {
	r := newRig(t, nil)
	r.Write(map[string]string{"README.md": "uncommitted\n"})
	before := r.Git("status", "--porcelain", "--branch") + r.Git("rev-parse", "HEAD")
	b := writes("b", "a")
	b.Command, b.Proofs = "cp a.txt b.txt", []string{"cmp a.txt b.txt", "true\ntrue"}
	report := r.deliver(mission.Options{Units: []mission.Unit{writes("a"), b}})

	assert.Equal(t, "muster/"+report.Run, report.Branch)
	assert.Equal(t, report.Commit, r.Git("rev-parse", report.Branch))
	assert.Equal(t, "a\n", r.Read(report.Branch, "b.txt"))
	assert.Equal(t, "hello\n", r.Read(report.Branch, "README.md"))
	assert.Equal(t, "b: cp a.txt b.txt\na: echo a > a.txt", r.Git("log", "--format=%s", "HEAD.."+report.Branch))
	assert.Equal(t, fmt.Sprintf("Muster-Unit: b\nMuster-Run: %s\nMuster-Spec: %s\nMuster-Proof: cmp a.txt b.txt\nMuster-Proof: \"true\\ntrue\"\n", report.Run, report.Missions[0].Hash),
		r.Git("log", "-1", "--format=%(trailers)", report.Branch))
	assert.Equal(t, before, r.Git("status", "--porcelain", "--branch")+r.Git("rev-parse", "HEAD"))

	spec, err := os.Stat(filepath.Join(report.Dir, "specs", "mission-1.json"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o400), spec.Mode().Perm())
	stored, err := r.runs().Status(t.Context(), report.Run)
	require.NoError(t, err)
	assert.Equal(t, report, stored)
}

func TestFailureStopsOnlyItsDependents(t *testing.T) {
	r := newRig(t, nil)
	bad, exits := writes("bad"), writes("exits")
	bad.Proofs, exits.Command = []string{"no-such-program --check"}, "touch exits.txt; echo oops; exit 3"
	report, err := r.run(writes("good"), bad, writes("after", "bad"), exits)
	require.Error(t, err)
	assert.Equal(t, mission.Failed, report.Status)
	assert.Equal(t, fault.Code, report.Origin)
	assert.Equal(t, map[string]mission.Status{"good": mission.Delivered, "bad": mission.Failed, "after": mission.Blocked, "exits": mission.Failed}, statuses(report))
	assert.Contains(t, report.Units[1].Error, "`no-such-program` is not installed")
	assert.Contains(t, report.Units[3].Error, "oops")
	assert.Equal(t, []string{"README.md", "good.txt"}, r.Files(report.Branch))
}

func TestBuiltinAgentRepairsAGoTest(t *testing.T) {
	r := newRig(t, map[string]string{
		"go.mod":      "module example.com/sum\n\ngo 1.26\n",
		"AGENTS.md":   "Keep functions small.",
		"sum.go":      "package sum\n\nfunc Add(a, b int) int { return a - b }\n",
		"sum_test.go": "package sum\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif got := Add(2, 3); got != 5 {\n\t\tt.Fatalf(\"Add gave %d\", got)\n\t}\n}\n",
	})
	r.cfg.Contract = "No new dependency."
	server := r.serve(func(req modeltest.Request) modeltest.Reply {
		switch {
		case req.Turn() > 0:
			return modeltest.Say("Done.")
		case req.Contains("Add gave 6"):
			return modeltest.Call("bash", map[string]string{"command": `sed -i.bak 's/a \* b/a + b/' sum.go && rm sum.go.bak`})
		}
		return modeltest.Call("bash", map[string]string{"command": `sed -i.bak 's/a - b/a * b/' sum.go && rm sum.go.bak`})
	}, tier.T1)
	report := r.deliver(mission.Options{Units: []mission.Unit{{ID: "fix", Prompt: "Fix Add.", Proofs: []string{"go test ./..."}}}})

	assert.Contains(t, r.Read(report.Branch, "sum.go"), "a + b")
	assert.Equal(t, 2, report.Units[0].Attempts)
	require.Len(t, server.Requests(), 4)
	for _, want := range []string{"Improve the project.", "No new dependency.", "Keep functions small.", "sum_test.go", "Fix Add.", "go test ./..."} {
		assert.True(t, server.Requests()[0].Contains(want), want)
	}
	assert.Equal(t, tier.Dollars(4*0.00014), report.Cost)
	assert.Equal(t, report.Cost, report.Units[0].Cost)
}

func TestAgentIsJudgedByItsChange(t *testing.T) {
	r := newRig(t, nil)
	r.cfg.Agent = agent.Exec(`if grep -q 'task: busy'; then echo x > x.txt; exit 1; fi; echo "All done."`, agent.Grant{})
	report, _ := r.run(
		mission.Unit{ID: "idle", Prompt: "Write y.", Proofs: []string{"test -e y.txt"}},
		mission.Unit{ID: "busy", Prompt: "Write x.", Proofs: []string{"test -e x.txt"}},
	)
	assert.Equal(t, map[string]mission.Status{"idle": mission.Failed, "busy": mission.Delivered}, statuses(report))
	assert.Equal(t, fault.Model, report.Origin)
	assert.Equal(t, 3, report.Units[0].Attempts)
	assert.Contains(t, report.Units[0].Error, "changed nothing")
	assert.True(t, report.Unmetered)
}

func TestProofsRunInCleanCheckouts(t *testing.T) {
	r := newRig(t, map[string]string{".gitignore": "deps/\nbuilt\n"})
	u := writes("a")
	u.Command = "test -e deps/lib && touch built && " + u.Command
	u.Proofs = []string{"test -e deps/lib -a ! -e built -a ! -e litter && touch litter built", "test ! -e litter -a ! -e built && touch litter"}
	r.cfg.Parallel = 1
	report := r.deliver(mission.Options{Setup: []string{"mkdir -p deps && touch deps/lib"}, Units: []mission.Unit{u}})
	assert.Equal(t, []string{".gitignore", "a.txt"}, r.Files(report.Branch))
}

func TestMilestone(t *testing.T) {
	for proof, want := range map[string]mission.Status{"test -e a.txt -a -e b.txt -a ! -e c.txt": mission.Delivered, "echo e2e broke; false": mission.Blocked} {
		r := newRig(t, nil)
		after := writes("c")
		after.Supersedes = []string{"both"} // which it needs for that reason
		report, err := r.runPlan(mission.Options{
			Units:      []mission.Unit{writes("a"), writes("b"), after},
			Milestones: []mission.Milestone{{ID: "both", Units: []string{"a", "b"}, Proofs: []string{proof}}},
		}.Plan())
		assert.Equal(t, map[string]mission.Status{"a": mission.Delivered, "b": mission.Delivered, "c": want}, statuses(report))
		if want == mission.Blocked {
			assert.ErrorContains(t, err, "e2e broke")
			assert.Equal(t, fault.Code, report.Origin)
		}
	}
}

func TestManyUnitsAtOnce(t *testing.T) {
	r := newRig(t, nil)
	r.cfg.Parallel = 32
	var opts mission.Options
	for i := range 32 {
		opts.Units = append(opts.Units, writes(fmt.Sprint("u", i)))
	}
	report := r.deliver(opts)
	assert.Equal(t, "32", r.Git("rev-list", "--count", "HEAD.."+report.Branch))
	assert.Len(t, r.Files(report.Branch), 33)
}

func TestProofWithServerOrFlood(t *testing.T) {
	r := newRig(t, nil)
	server, flood, slow := writes("server"), writes("flood"), writes("slow")
	server.Proofs = []string{"sleep 3600 & echo started"}
	flood.Proofs = []string{"echo first; head -c 100000000 /dev/zero | tr '\\0' x; echo last; false"}
	slow.Proofs, slow.Timeout = []string{"sleep 3600"}, 3*time.Second
	report, _ := r.run(server, flood, slow)
	assert.Equal(t, map[string]mission.Status{"server": mission.Delivered, "flood": mission.Failed, "slow": mission.Failed}, statuses(report))
	assert.Contains(t, report.Units[2].Error, "timed out")
	shown := report.Units[1].Error
	assert.Less(t, len(shown), 34<<10)
	assert.Contains(t, shown, "first\n")
	assert.Contains(t, shown, "xlast")
	logs, err := r.runs().Logs(t.Context(), report.Run, "flood")
	require.NoError(t, err)
	require.Len(t, logs, 1)
	info, err := os.Stat(logs[0].Path)
	require.NoError(t, err)
	assert.InDelta(t, rundir.MaxLog-1<<19, info.Size(), 1<<19)
}

func TestKindsOfRepository(t *testing.T) {
	one := mission.Options{Units: []mission.Unit{writes("a")}}
	t.Run("bare with trunk", func(t *testing.T) {
		r := newRig(t, nil, "--initial-branch=trunk")
		r.Repo = r.Bare()
		r.cfg.Repo = r.Dir
		report := r.deliver(one)
		assert.Equal(t, "trunk", report.DefaultBranch)
		assert.Equal(t, r.Git("rev-parse", "trunk"), r.Git("rev-parse", report.Branch+"^"))
	})
	t.Run("detached", func(t *testing.T) {
		r := newRig(t, nil)
		first := r.Git("rev-parse", "HEAD")
		r.Commit("later", map[string]string{"later": "x"})
		r.Git("checkout", "--quiet", "--detach", first)
		assert.Equal(t, first, r.deliver(one).Base)
	})
	for want, spoil := range map[string]func(*rig){
		"no commit": func(r *rig) { r.cfg.Repo = gittest.New(t, nil).Dir },
		"nowhere":   func(r *rig) { r.cfg.Repo = filepath.Join(r.Dir, "nowhere") },
		"no-branch": func(r *rig) { r.cfg.Base = "no-branch" },
		"goal":      func(r *rig) { r.cfg.Goal = " " },
		"../x":      func(r *rig) { r.cfg.Resume = "../x" },
		"unknown":   func(r *rig) { r.cfg.Resume = "20270101-000000-aaaaaa" },
	} {
		r := newRig(t, nil)
		spoil(r)
		report, err := r.runPlan(one.Plan())
		assert.ErrorIs(t, err, mission.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, report.Run)
		assert.NoDirExists(t, filepath.Join(r.cfg.StateDir, "runs"))
	}
}

func TestMissionsBuildOnEachOther(t *testing.T) {
	r := newRig(t, nil)
	undo := mission.Unit{ID: "undo", Command: "rm a.txt", Proofs: []string{"test ! -e a.txt"}}
	plan := func(ctx context.Context, h *mission.Handle) error {
		first, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{writes("a")}})
		if assert.NoError(t, err) && assert.Equal(t, mission.Delivered, first.Units[0].Status) {
			_, _ = h.Mission(ctx, mission.Options{Units: []mission.Unit{undo}}) // dropping the error hides nothing
		}
		return nil
	}
	report, err := r.runPlan(plan)
	assert.ErrorContains(t, err, "broke a proof of a")
	assert.Equal(t, mission.Failed, report.Status)

	undo.Supersedes = []string{"mission-1/a"}
	report, err = r.runPlan(plan)
	require.NoError(t, err)
	assert.Equal(t, "undo", report.Units[0].SupersededBy)
	assert.Equal(t, []string{"README.md"}, r.Files(report.Branch))
}

func TestSecretsStayOut(t *testing.T) {
	const secret = "s3cr3t-t0ken-value"
	r := newRig(t, nil)
	r.cfg.Env = append(r.cfg.Env, "TOKEN="+secret)
	access := mission.Access{Env: []string{"TOKEN"}}
	report, _ := r.run(
		mission.Unit{ID: "prints", Command: `echo "using $TOKEN"; false`, Proofs: []string{"true"}, Access: access},
		mission.Unit{ID: "commits", Command: `echo "$TOKEN" > key`, Proofs: []string{"true"}, Access: access},
		mission.Unit{ID: "blind", Command: `echo "[$TOKEN]" > seen`, Proofs: []string{"true"}},
	)
	assert.Equal(t, map[string]mission.Status{"prints": mission.Failed, "commits": mission.Failed, "blind": mission.Delivered}, statuses(report))
	assert.Equal(t, "[]\n", r.Read(report.Branch, "seen"))
	assert.NotContains(t, fmt.Sprint(report), secret)
	require.NoError(t, filepath.WalkDir(r.cfg.StateDir, func(path string, d os.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, err := os.ReadFile(path)
			assert.False(t, strings.Contains(string(data), secret), path)
			return err
		}
		return err
	}))

	_, err := r.run(mission.Unit{ID: "a", Command: "true", Proofs: []string{"true"}, Access: mission.Access{Env: []string{"UNSET_TOKEN"}}})
	assert.ErrorIs(t, err, mission.ErrInvalid)
	assert.ErrorContains(t, err, "UNSET_TOKEN")
}
