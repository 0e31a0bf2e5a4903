package event_test

import (
	"fmt"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
)

func ExampleDecode() {
	// A mission.Event decodes itself in the same way, with its Payload method.
	record := ledger.Record{Type: "task.redo", Data: []byte(`{"task":"mission-1/parse","cause":"conflict","free":true}`)}
	payload, err := event.Decode(record)
	if err != nil {
		fmt.Println(err)
		return
	}
	switch e := payload.(type) {
	case event.TaskRedo:
		fmt.Println(e.Task.Unit().Name(), "goes back:", e.Cause, "- free:", e.Free)
	case event.TaskFailed:
		fmt.Println(e.Task.Unit().Name(), "failed:", e.Cause)
	}
	// Output: parse goes back: conflict - free: true
}
