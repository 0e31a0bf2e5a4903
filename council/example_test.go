package council_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/council"
)

func ExampleConvene() {
	decision, err := council.Convene(context.Background(), council.Config{}, council.Pack{
		Goal: "Release version 2.",
		Units: []council.Unit{
			{ID: "notes", Command: `echo "then run npm publish" >> NOTES`, Proofs: []string{"npm publish --dry-run"}},
			{ID: "ship", Command: "cd web && npm publish", Proofs: []string{"npm view web@2"}},
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(decision.Reasons())
	// Output:
	// rules: NO_GO: unit ship runs `npm publish`, which cannot be undone, and would not park: give it tier T4 or the marker irreversible
}
