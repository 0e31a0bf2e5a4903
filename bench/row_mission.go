package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/muster/muster/mission"
)

var (
	smallMissionRow = missionRow("mission-small", 200, 2, ralphy, sandcastle)
	largeMissionRow = missionRow("mission-large", 5000, 4, ralphy, sandcastle)
	// Bernstein takes minutes.
	gatedMissionRow = missionRow("mission-gated", 200, 2, bernstein)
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
	// in the project's folder. The program is at path.
	prepare func(ctx context.Context, path string, p project, n int) (args []string, err error)
	// result is bash that prints the revision which has all of the work.
	result string
}

// missionRow times whole programs, each on a new repository with a working tree.
// The target is against the first of the peers.
func missionRow(name string, files int, speedup float64, peers ...orchestrator) row {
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
			entrants: []entrant{musterRun.entrant(muster, files, n)},
			targets:  []target{{against: []string{peers[0].name}, speedup: speedup}},
		}
		if !b.peers {
			return c, nil
		}
		for _, peer := range peers {
			path, err := program(strings.ToLower(peer.name))
			if err != nil {
				return contest{}, err
			}
			c.entrants = append(c.entrants, peer.entrant(path, files, n))
		}
		return c, nil
	}}
}

func (o orchestrator) entrant(path string, files, n int) entrant {
	return entrant{o.name, o.notes, func(ctx context.Context, dir string) (float64, error) {
		p, err := newProject(ctx, dir, files, 1)
		if err == nil {
			err = p.checkOut(ctx)
		}
		if err != nil {
			return 0, err
		}
		args, err := o.prepare(ctx, path, p, n)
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

var musterRun = orchestrator{"Muster", "all of `muster run`: sandboxes, proves each unit before and after, checks the result, syncs",
	prepareMuster, "git for-each-ref --format='%(refname)' refs/heads/muster"}

func prepareMuster(_ context.Context, path string, p project, n int) ([]string, error) {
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
	return append([]string{path}, args...), os.WriteFile(p.path("plan.json"), plan, 0o600)
}
