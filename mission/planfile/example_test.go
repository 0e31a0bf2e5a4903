package planfile_test

import (
	"fmt"

	"github.com/muster/muster/mission/planfile"
)

func ExampleParsePlan() {
	plan, _ := planfile.ParsePlan("plan.yaml", "units:\n  - {id: 7, tier: t2, command: make gen, proofs: make test}\n")
	unit := plan.Options.Units[0]
	fmt.Println(unit.ID, unit.Tier, unit.Proofs)
	// Output: 7 T2 [make test]
}
