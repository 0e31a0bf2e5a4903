package oracle

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
)

// This tests the oracle, with no muster: it does each plan by hand. The judge
// must accept the right units together, and refuse each other unit on top of them.
func TestRolesAreTrue(t *testing.T) {
	eachSeed(t, uint64(testenv.Size(10, 200)), func(t *testing.T, seed uint64) {
		u := newUser(t, seed)
		p := u.plans[len(u.plans)-1]
		u.repo.Git("checkout", "-q", "-b", "by-hand")
		done := map[string]bool{}
		// No chain of needs is longer than this.
		for range len(p.Units) + len(p.Milestones) {
			for _, m := range p.Milestones {
				done[m.ID] = p.ready(m.ID, done)
			}
			for _, unit := range p.Units {
				if unit.role != wrong && !done[unit.ID] && !done[unit.rival] && p.ready(unit.ID, done) {
					u.doByHand(unit)
					done[unit.ID] = true
				}
			}
		}
		require.Empty(t, u.judgeByHand(p, done))

		good := u.repo.Git("rev-parse", "HEAD")
		for _, unit := range p.Units {
			if done[unit.ID] || !p.ready(unit.ID, done) {
				continue
			}
			u.doByHand(unit)
			done[unit.ID] = true
			require.NotEmpty(t, u.judgeByHand(p, done), "%s breaks nothing", unit.ID)
			done[unit.ID] = false
			u.repo.Git("reset", "-q", "--hard", good)
		}
	})
}

// doByHand commits a unit's second attempt, with the tracked file that setup makes from it.
func (u *user) doByHand(unit *unit) {
	commands := []string{unit.script}
	if unit.generator != "" {
		commands = append(commands, unit.generator)
	}
	env := append(plainEnv(u.t.TempDir()), "MUSTER_ATTEMPT=2")
	for _, command := range commands {
		cmd := exec.CommandContext(u.t.Context(), "bash", "-c", command)
		cmd.Dir = u.repo.Dir
		cmd.Env = env
		out, err := cmd.CombinedOutput()
		require.NoError(u.t, err, "%s: %s", command, out)
	}
	u.world.reveal(unit.ID)
	u.repo.Git("clean", "-q", "-f", "-d", "-X")
	u.repo.Commit(unit.ID, nil)
}

// judgeByHand returns what is wrong with a report that shows these units and milestones as delivered.
func (u *user) judgeByHand(p *plan, done map[string]bool) []string {
	r := report{Branch: "by-hand", Commit: u.repo.Git("rev-parse", "HEAD")}
	for id := range done {
		if done[id] {
			r.Units = append(r.Units, outcome{ID: id, Status: "delivered", Attempts: 1})
		}
	}
	j := u.newJudge(p)
	j.green(r)
	j.blame(r)
	return j.findings()
}
