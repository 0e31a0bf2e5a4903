package mission_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"

	"github.com/muster/muster/mission"
)

// shell runs a script in the example's repository, and returns what it prints.
func shell(cfg mission.Config, script string) string {
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = cfg.Repo
	out, err := cmd.Output()
	if err != nil {
		log.Fatal(err)
	}
	return string(out)
}

var version = mission.Unit{ID: "version", Command: "echo 1.0.0 > VERSION", Proofs: []string{"grep -x 1.0.0 VERSION"}}

func ExampleUnit_message() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	unit := version
	unit.Message = "Release 1.0.0\n\nThe API is stable."
	report, err := mission.Run(context.Background(), cfg, mission.Options{Units: []mission.Unit{unit}}.Plan())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(shell(cfg, "git log -1 --format=%B "+report.Commit+" | head -5"))
	// Output:
	// Release 1.0.0
	//
	// The API is stable.
	//
	// Muster-Unit: version
}

func ExampleConfig_branch() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	cfg.Branch = "release/1.0"
	plan := mission.Options{Units: []mission.Unit{version}}.Plan()
	report, err := mission.Run(context.Background(), cfg, plan)
	fmt.Println(report.Branch, err)

	_, err = mission.Run(context.Background(), cfg, plan)
	fmt.Println("taken:", errors.Is(err, mission.ErrInvalid))
	// Output:
	// release/1.0 <nil>
	// taken: true
}

// Commits are signed if git's are. Nothing in the Config asks for it.
func ExampleRun_signed() {
	cfg, cleanUp := scratch()
	defer cleanUp()
	shell(cfg, "git config commit.gpgsign true; git config gpg.format ssh; git config user.signingkey ../key")
	plan := mission.Options{Units: []mission.Unit{version}}.Plan()
	_, err := mission.Run(context.Background(), cfg, plan)
	fmt.Println("no key:", errors.Is(err, mission.ErrInvalid))

	shell(cfg, "ssh-keygen -q -t ed25519 -N '' -f ../key")
	report, err := mission.Run(context.Background(), cfg, plan)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(shell(cfg, "git cat-file commit "+report.Commit+" | grep ^gpgsig"))
	// Output:
	// no key: true
	// gpgsig -----BEGIN SSH SIGNATURE-----
}
