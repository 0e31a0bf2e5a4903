// Release is a plan whose last step cannot be undone, and so waits for a person.
// The repository needs a VERSION file, and a Makefile with the targets test,
// publish and check-published.
//
//	muster run --goal GOAL.md --plan plan.go --repo PATH   # parks, and exits with 3
//	muster status latest                                   # shows what would run, and on which commit
//	muster approve latest --task-id publish
//	PUBLISH_TOKEN=... muster run --goal GOAL.md --plan plan.go --resume latest
package main

import (
	"context"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/goplan"
	"github.com/muster/muster/tier"
)

func main() { goplan.Main(plan) }

func plan(ctx context.Context, h *mission.Handle) error {
	_, err := h.Mission(ctx, mission.Options{
		Units: []mission.Unit{
			{
				ID:      "bump",
				Command: `IFS=. read -r major minor patch < VERSION; echo "$major.$minor.$((patch + 1))" > VERSION`,
				Proofs:  []string{`grep -Ex '[0-9]+\.[0-9]+\.[0-9]+' VERSION`},
				Paths:   []string{"VERSION"},
			},
			{
				ID: "notes", Needs: []string{"bump"}, Tier: tier.T2,
				Command: `{ echo "# $(cat VERSION)"; git log -20 --format='- %s' HEAD^; } > RELEASE.md`,
				Proofs:  []string{`grep -Fx "# $(cat VERSION)" RELEASE.md`},
			},
			{
				ID: "publish", Needs: []string{"candidate"}, Tier: tier.T4,
				Command: "make publish",
				Proofs:  []string{"make check-published"},
				Access:  mission.Access{Network: true, Env: []string{"PUBLISH_TOKEN"}},
			},
		},
		Milestones: []mission.Milestone{{ID: "candidate", Units: []string{"bump", "notes"}, Proofs: []string{"make test"}}},
	})
	return err
}
