package guard

import (
	"context"
	"maps"
	"slices"

	"github.com/muster/muster/mission/ids"
)

// Describe says in a few bounded lines what u may not change as of commit.
func (r *Rules) Describe(ctx context.Context, u Unit, commit ids.Commit) ([]string, error) {
	var lines []string
	add := func(label string, items []string) {
		if len(items) > 0 {
			lines = append(lines, label+": "+brief(items))
		}
	}
	if u.Prompt {
		all, err := r.reachAt(ctx, commit, u.Proofs)
		if err != nil {
			return nil, err
		}
		// Where there is no room for all, those of its own proofs are shown.
		own := all
		if len(all.files) > 12 || len(all.commands) > 12 {
			if own, err = follow(newTree(ctx, r.repo, commit), entriesOf(u.Proofs)); err != nil {
				return nil, err
			}
		}
		lines = append(lines,
			"existing tests, with their fixtures, snapshots and golden files (you may add new tests, also to an existing file)",
			"test-runner hooks and settings, new ones too (TestMain, conftest.py, pytest, Jest, Vitest and Cargo test settings)",
			"the test commands in Makefiles and package.json, and CI configuration")
		add("files that the proofs run or are judged by", slices.Sorted(maps.Keys(own.files)))
		add("commands that the proofs run", slices.Sorted(maps.Keys(own.commands)))
		add("settings of the checkers that the proofs run", slices.Sorted(maps.Keys(all.tools)))
		if len(own.files) < len(all.files) || len(own.commands) < len(all.commands) {
			lines = append(lines, "the scripts and commands that the guards and other units' proofs run")
		}
	}
	add("protected by the plan", r.protect)
	if len(lines) > 0 {
		add("except these, which this unit may change", u.Unprotect)
	}
	add("everything outside", u.Paths)
	return lines, nil
}
