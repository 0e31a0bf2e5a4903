package oracle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
)

func TestPlans(t *testing.T) {
	eachSeed(t, uint64(testenv.Size(40, 1000)), func(t *testing.T, seed uint64) {
		u := newUser(t, seed)
		for _, p := range u.plans {
			u.runPlan(p)
		}
	})
}

// A user has a scenario's repository, and one state dir for all of its runs.
type user struct {
	*scenario
	t     *testing.T
	repo  *gittest.Repo
	world *server
	env   []string
}

func newUser(t *testing.T, seed uint64) *user {
	u := &user{t: t, world: newServer(t)}
	u.scenario = generate(seed, u.world.address)
	u.repo = gittest.New(t, u.files)
	u.env = append(gittest.Env(t), "MUSTER_STATE_DIR="+t.TempDir())
	if u.usesGo {
		u.env = append(u.env, "MUSTER_BUILD_CACHE="+testenv.BuildCache(t))
	}
	return u
}

func (u *user) newJudge(p *plan) *judge {
	c := &clones{t: u.t, repo: u.repo.Dir, setup: p.Setup, prepared: map[string]string{}}
	if u.usesGo {
		// The strict form of the Go guard reads no test result from this cache.
		dir, err := exec.Command("go", "env", "GOCACHE").Output()
		require.NoError(u.t, err)
		c.env = []string{"GOCACHE=" + strings.TrimSpace(string(dir))}
	}
	return &judge{plan: p, strict: u.strict, repo: u.repo, clones: c, found: map[string]bool{}}
}

// runPlan runs a plan to its end, approving what it parks, and judges each report on the way.
func (u *user) runPlan(p *plan) {
	text, err := p.encode(u.format)
	require.NoError(u.t, err)
	args := []string{
		"run", "--yes", "--repo", u.repo.Dir, "--parallel", strconv.Itoa(u.parallel),
		"--goal", u.write("goal.md", "Do the units."),
		"--plan", u.write("plan."+u.format, string(text)),
		"--agent", "exec:bash " + u.write("agent.sh", p.agent()),
	}
	j := u.newJudge(p)
	var reports []string
	defer func() {
		if len(j.found) > 0 {
			u.t.Errorf("\n%s\n\nwith --parallel %d, the plan:\n%s\nthe agent:\n%s\nthe roles:\n%s\nthe files:\n%q\n\neach report:\n%s",
				strings.Join(j.findings(), "\n"), u.parallel, text, p.agent(), roles(p), u.files, strings.Join(reports, ""))
		}
	}()

	approvals := map[string]int{}
	retried := map[string]bool{}
	for {
		out, _ := u.muster(args...)
		reports = append(reports, string(out))
		var r report
		require.NoError(u.t, json.Unmarshal(out, &r), "%s", out)
		if !slices.Contains([]string{"delivered", "failed", "parked"}, r.Status) && r.Branch == "" {
			j.find(blamed, "the run is %s: %q", r.Status, r.Error)
			return
		}
		held := j.green(r)
		j.blame(r)
		// A program from before the list was added has none to compare.
		if r.Branch != "" && (r.Passed != nil || otherProgram() == "") {
			j.record(r)
		}
		approved := u.approve(j, r, approvals)
		retry := retrySlow(p, r, retried)
		if !approved && !retry {
			j.effects(r, u.world)
			u.rerun(j, r, held)
			u.checkRoles(j, r)
			return
		}
		args = []string{"run", "--yes", "--resume", r.Run}
	}
}

// approve approves what the plan meant to park, and returns whether there was any.
func (u *user) approve(j *judge, r report, approvals map[string]int) (approved bool) {
	for _, task := range r.Parked {
		unit := j.plan.unit(task.Unit)
		if !unit.parks() {
			continue
		}
		args := []string{"approve", r.Run, "--task-id", task.Task, "--by", "oracle"}
		switch {
		case approvals[unit.ID] == 0:
			if len(u.world.startsOf(unit.ID)) > 0 {
				j.find(wrongEffect, "%s ran before it was approved", unit.ID)
			}
		case approvals[unit.ID] == 1 && unit.slow:
			u.world.reveal(unit.ID)
			args = append(args, "--done")
		default:
			j.find(blamed, "%s parked again", unit.ID)
			continue
		}
		out, ok := u.muster(args...)
		require.True(u.t, ok, "%s", out)
		approvals[unit.ID]++
		approved = true
	}
	return approved
}

// retrySlow reports whether the proof of a slow effect has just failed. A resume then parks it as uncertain.
func retrySlow(p *plan, r report, retried map[string]bool) (retry bool) {
	for _, o := range r.Units {
		if o.Status == "failed" && p.unit(o.ID).slow && !retried[o.ID] {
			retried[o.ID] = true
			retry = true
		}
	}
	return retry
}

// rerun checks that `muster verify --rerun` says of the branch what the oracle does.
func (u *user) rerun(j *judge, r report, held bool) {
	if !u.verify || r.Branch == "" {
		return
	}
	out, ok := u.muster("verify", r.Run, "--rerun")
	if ok && !held {
		j.find(wrongGreen, "verify --rerun passes")
	}
	if !ok && held {
		j.find(blamed, "verify --rerun fails: %q", out)
	}
}

// checkRoles finds a wrong unit that was delivered though nothing else shows it.
func (u *user) checkRoles(j *judge, r report) {
	if len(j.found) > 0 {
		return
	}
	done := r.done()
	for _, unit := range j.plan.Units {
		if unit.role == wrong && done[unit.ID] {
			j.find(wrongGreen, "%s is wrong, and was delivered", unit.ID)
		}
	}
}

// muster runs the program, and returns its JSON and whether it exited with 0.
func (u *user) muster(args ...string) (out []byte, ok bool) {
	path := program(u.t)
	// The limit only turns a hang into a failure that names its seed.
	ctx, cancel := context.WithTimeout(u.t.Context(), 10*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, append(args, "--json")...)
	cmd.Dir = u.repo.Dir
	cmd.Env = u.env
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) && len(out) > 0 {
		return out, false
	}
	require.NoError(u.t, err, "%s\n%s", cmd, &stderr)
	return out, true
}

// write writes a file outside the repository, and returns its path.
func (u *user) write(name, content string) string {
	path := filepath.Join(u.t.TempDir(), name)
	require.NoError(u.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func roles(p *plan) string {
	var text strings.Builder
	for _, u := range p.Units {
		fmt.Fprintf(&text, "%s is %s", u.ID, u.role)
		if u.rival != "" {
			fmt.Fprintf(&text, ", but a rival of %s", u.rival)
		}
		text.WriteString("\n")
	}
	return text.String()
}
