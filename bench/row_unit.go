package main

import (
	"context"
	"fmt"
)

// The peers are one shell each, which gets a unit's command and proof as $1 and $2.
const (
	worktreeScript = `git worktree add -q --detach ../work main
		(cd ../work; eval "$1"; git add -A; git commit -qm Edit; git rev-parse HEAD >../snapshot)
		git worktree remove ../work
	`
	proveAndMergeScript = `read -r snapshot <../snapshot
		git worktree add -q --detach ../proof $snapshot
		(cd ../proof; eval "$2")
		git worktree remove ../proof
		git update-ref refs/heads/merged $(git commit-tree -p main -m Land $(git merge-tree --write-tree main $snapshot))`
)

var (
	largeUnitRow = unitRow("unit-large", 20_000, 10, 3, "add, commit, remove; no proof, sandbox or sync", worktreeScript)
	smallUnitRow = unitRow("unit-small", 200, 40, 1, "add, commit, remove, a worktree for the proof, a merge; no sandbox or sync", worktreeScript+proveAndMergeScript)
)

// unitRow times a chain, so that units take their turns as the peer's do. All of
// the run is shared out among them: its start, its last check and its delivery.
func unitRow(name string, files, chain int, speedup float64, notes, script string) row {
	return row{name, func(ctx context.Context, b *bench) (contest, error) {
		const worktree = "git worktree"
		files := b.size(20, files)
		units := graph(deep).units(b.size(2, chain))
		warm, err := b.project(ctx, files)
		if err == nil {
			_, err = warm.deliver(ctx, units, 0)
		}
		first := func(ctx context.Context, dir string) (float64, error) {
			cold, err := newProject(ctx, dir, files, 1)
			if err != nil {
				return 0, err
			}
			return cold.deliver(ctx, units[:1], 0)
		}
		byHand := func(ctx context.Context, _ string) (float64, error) {
			return timed(func() error {
				_, err := command(ctx, warm.path("repo"), "bash", "-ec", script, "bash", units[0].Command, units[0].Proofs[0])
				return err
			})
		}
		return contest{
			title: fmt.Sprintf("a whole command unit in a repository of %d files", files),
			unit:  seconds,
			entrants: []entrant{
				{"Muster", fmt.Sprintf("sandboxed work and proof, landing, final check; a run of %d on a used state dir, over %[1]d", len(units)), warm.eachOf(units)},
				{"a first run", "of one unit, on an empty state dir: also a fetch and two new checkouts", first},
				{worktree, notes, byHand},
			},
			targets: []target{{against: []string{worktree}, speedup: speedup}},
		}, err
	}}
}
