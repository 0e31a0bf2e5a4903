package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/muster/muster/ledger"
)

// Two people decide at once, in different logs. The condition lets one win.
func Example() {
	ctx := context.Background()
	store := ledger.Memory()
	undecided := map[ledger.Log]uint64{"approvals": 0, "rejections": 0}
	for _, name := range []ledger.Log{"approvals", "rejections"} {
		_, err := store.Append(ctx, "run-1", ledger.Batch{
			Log:     name,
			Entries: []ledger.Entry{{Type: "decision", Data: []byte(`{"task_id":"ship"}`)}},
			If:      undecided,
		})
		fmt.Println(name, "lost:", errors.Is(err, ledger.ErrConflict))
	}
	for record, err := range store.Read(ctx, "run-1", "approvals", 0) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(record.Seq, record.Type, string(record.Data))
	}
	// Output:
	// approvals lost: false
	// rejections lost: true
	// 1 decision {"task_id":"ship"}
}
