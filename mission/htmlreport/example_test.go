package htmlreport_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/htmlreport"
)

func ExampleWrite() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	cfg := mission.FromEnv()
	cfg.Goal, cfg.Repo, cfg.StateDir, cfg.Sandbox = "Greet the world", filepath.Join(dir, "repo"), filepath.Join(dir, "state"), "none"
	check(exec.Command("git", "init", cfg.Repo).Run())
	check(exec.Command("git", "-C", cfg.Repo, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--no-gpg-sign", "-m", "Start").Run())
	report, err := mission.Run(ctx, cfg, mission.Options{
		Units: []mission.Unit{{ID: "greet", Command: "echo hello > greeting", Proofs: []string{"cat greeting"}}},
	}.Plan())
	check(err)

	runs, err := mission.Open(cfg)
	check(err)
	var page strings.Builder
	check(htmlreport.Write(ctx, &page, runs, report.Run))

	fmt.Println(regexp.MustCompile(`<title>.*</title>`).FindString(page.String()))
	// Output: <title>Greet the world · delivered</title>
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
