package mission_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/muster/muster/mission"
)

func ExampleConfig_uncommitted() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	if err := os.WriteFile(filepath.Join(cfg.Repo, "DRAFT"), []byte("1.0.0\n"), 0o600); err != nil {
		log.Fatal(err)
	}
	cfg.Uncommitted = true
	cfg.Confirm = func(_ context.Context, p mission.Preview) (bool, error) {
		fmt.Println("untracked:", p.Snapshot.Untracked)
		return true, nil
	}
	unit := mission.Unit{ID: "version", Command: "cp DRAFT VERSION", Proofs: []string{"grep -x 1.0.0 VERSION"}}
	report, err := mission.Run(context.Background(), cfg, mission.Options{Units: []mission.Unit{unit}}.Plan())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Status)
	// Output:
	// untracked: [DRAFT]
	// delivered
}
