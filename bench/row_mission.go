package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"

	"github.com/muster/muster/mission"
)

var (
	smallMissionRow = missionRow("mission-small", 200, 2)
	largeMissionRow = missionRow("mission-large", 5000, 4)
)

const missionParallel = 4

// agentScript is the agent of every entrant. It does the task that its prompt names,
// and leaves the task's number in $n.
const agentScript = `[[ "$* $(cat)" =~ add-line-([0-9]+) ]] || exit 1
n=${BASH_REMATCH[1]}
echo unit-$n >>src/0/0/file-$n.txt
`

func taskTitle(i int) string { return fmt.Sprint("add-line-", i) }

// orchestrator is a program that has an agent do n tasks, and merges their work.
type orchestrator struct {
	name, notes string
	// prepare writes what the program reads. It returns the command, which runs
	// in the project's folder.
	prepare func(ctx context.Context, p project, n int) (args []string, err error)
	// result is bash that prints the revision which has all of the work.
	result string
}

// missionRow times whole programs, each on a new repository with a working tree.
func missionRow(name string, files int, speedup float64) row {
	return row{name, func(ctx context.Context, b *bench) (contest, error) {
		files := b.size(20, files)
		n := b.size(2, 16)
		muster, err := b.muster(ctx)
		if err != nil {
			return contest{}, err
		}
		c := contest{
			title:    fmt.Sprintf("a whole %d-unit mission on an empty state dir, %d at a time: %d files", n, missionParallel, files),
			unit:     seconds,
			entrants: []entrant{musterRun(muster).entrant(files, n)},
			targets:  []target{{against: []string{ralphyName}, speedup: speedup}},
		}
		if !b.peers {
			return c, nil
		}
		peers, err := missionPeers()
		for _, peer := range peers {
			c.entrants = append(c.entrants, peer.entrant(files, n))
		}
		return c, err
	}}
}

func (o orchestrator) entrant(files, n int) entrant {
	return entrant{o.name, o.notes, func(ctx context.Context, dir string) (float64, error) {
		p, err := newProject(ctx, dir, files, 1)
		if err == nil {
			err = p.checkOut(ctx)
		}
		if err != nil {
			return 0, err
		}
		args, err := o.prepare(ctx, p, n)
		if err != nil {
			return 0, err
		}
		var said string
		took, err := timed(func() (err error) {
			said, err = command(ctx, dir, args[0], args[1:]...)
			return err
		})
		if err != nil {
			return 0, err
		}
		check := fmt.Sprintf(`result=$(%s); for ((n = 0; n < $0; n++)); do
			[[ $(git show "$result:src/0/0/file-$n.txt" | grep -cx unit-$n) == 1 ]] || { echo "task $n was not done once"; exit 1; }; done`, o.result)
		if _, err := command(ctx, p.path("repo"), "bash", "-ec", check, strconv.Itoa(n)); err != nil {
			return 0, fmt.Errorf("%w\nit said:\n%s", err, said)
		}
		return took, nil
	}}
}

func musterRun(muster string) orchestrator {
	prepare := func(_ context.Context, p project, n int) ([]string, error) {
		units := graph(wide).units(n)
		for i := range units {
			units[i].Command = ""
			units[i].Prompt = taskTitle(i)
		}
		plan, err := json.Marshal(mission.Options{Units: units})
		if err != nil {
			return nil, err
		}
		args := runArgs("plan.json", "--agent", "exec:"+agentScript, "--parallel", strconv.Itoa(missionParallel))
		return append([]string{muster}, args...), os.WriteFile(p.path("plan.json"), plan, 0o600)
	}
	return orchestrator{"Muster", "all of `muster run`: sandboxes, proves each unit before and after, checks the result, syncs", prepare,
		"git for-each-ref --format='%(refname)' refs/heads/muster"}
}
