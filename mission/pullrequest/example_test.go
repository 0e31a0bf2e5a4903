package pullrequest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/pullrequest"
	"github.com/muster/muster/mission/setup"
)

func Example() {
	ctx := context.Background()
	cfg, release, err := setup.FromEnv(ctx, setup.Options{Repo: "https://github.com/acme/app"})
	if err != nil {
		log.Fatal(err)
	}
	defer release()
	cfg.Goal = "Format the code."
	publisher, err := pullrequest.Prepare(ctx, &cfg)
	if err != nil {
		log.Fatal(err)
	}

	report, err := mission.Run(ctx, cfg, mission.Options{Units: []mission.Unit{
		{ID: "fmt", Command: "gofmt -w .", Proofs: []string{`test -z "$(gofmt -l .)"`}},
	}}.Plan())
	if report.Branch == "" { // a run that delivered a part gets a draft
		log.Fatal("nothing was delivered: ", err)
	}
	published, err := publisher.Publish(ctx, report)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(published.URL)
}
