// Custom runs one prompt with parts of its own: a model provider for a service
// with its own protocol, a credential source that reads a mounted secret, and a
// ledger store that also writes an audit trail. It imports no provider's SDK.
//
//	go run ./examples/custom -repo URL -token-file FILE -model-url URL 'Fix the typo.' 'make test'
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/muster/muster/council"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

func main() {
	cfg := mission.FromEnv()
	flag.StringVar(&cfg.Repo, "repo", ".", "the repository")
	token := flag.String("token-file", "", "the file with the git token")
	url := flag.String("model-url", "", "the model service")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("give a prompt and a proof")
	}
	report, err := mission.Run(context.Background(), customise(cfg, *token, *url, log.New(os.Stderr, "audit ", 0)), plan(flag.Arg(0), flag.Arg(1)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Branch, report.Cost)
}

func plan(prompt, proof string) mission.Plan {
	return mission.Options{Units: []mission.Unit{{ID: "change", Prompt: prompt, Proofs: []string{proof}}}}.Plan()
}

func customise(cfg mission.Config, tokenFile, modelURL string, trail *log.Logger) mission.Config {
	cfg.Goal = "Make one change."
	cfg.Council = []council.Member{}
	cfg.Credentials = mountedToken(tokenFile)
	cfg.Ledger = audited{ledger.Dir(filepath.Join(cfg.StateDir, "runs")), trail}
	cfg.Models = tier.Registry{{ID: "house", Provider: "house", Tier: tier.T3, InputPer1k: tier.Dollars(0.001), OutputPer1k: tier.Dollars(0.004)}}
	cfg.Providers = model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) { return house(modelURL), nil })
	return cfg
}
