package ids_test

import (
	"fmt"

	"github.com/muster/muster/mission/ids"
)

func Example() {
	unit := ids.NthMission(1).Unit("land")
	for _, task := range []ids.Task{unit.Work(), unit.Proof(0), unit.Land(), ids.Guards} {
		fmt.Printf("%s: unit %q, lands: %t\n", task, task.Unit().Name(), task.Step() == ids.LandStep)
	}
	// Output:
	// mission-1/land: unit "land", lands: false
	// mission-1/land/proof-1: unit "land", lands: false
	// mission-1/land/land: unit "land", lands: true
	// guards: unit "", lands: false
}
