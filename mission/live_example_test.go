package mission_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
)

func ExampleStart() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	ctx := context.Background()
	live, err := mission.Start(ctx, cfg, mission.Options{Units: []mission.Unit{
		{ID: "notes", Command: "touch NOTES", Proofs: []string{"test -s NOTES"}},
	}}.Plan())
	if err != nil {
		log.Fatal(err)
	}
	for e, err := range live.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		payload, err := e.Payload()
		if err != nil {
			log.Fatal(err)
		}
		if ended, ok := payload.(event.Ended); ok {
			fmt.Println(ended.Status, ended.Origin, ended.Cause)
		}
	}
	report, _ := live.Wait() // the error says the same
	fmt.Println(report.Run == live.ID())
	// Output:
	// failed code proof
	// true
}
