package providers_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

func ExampleNew() {
	server := modeltest.New(modeltest.Turns(modeltest.Say("Olá")))
	defer server.Close()

	client := model.NewClient(providers.New(model.EnvKeys(nil)), "")
	resp, err := client.Metered(nil).Generate(context.Background(), model.Request{
		Model:    server.Model("scripted", tier.T1),
		Messages: []model.Message{{Role: model.User, Text: "Say hello in Portuguese."}},
	})
	fmt.Println(resp.Message.Text, err)
	// Output: Olá <nil>
}

func ExampleAvailable() {
	keys := model.EnvKeys([]string{"ANTHROPIC_API_KEY=..."})
	for _, m := range providers.Available(context.Background(), keys, "", tier.Builtin()) {
		fmt.Println(m.Tier, m.ID)
	}
	// Output:
	// T0 claude-haiku-5-5
	// T1 claude-sonnet-5-5
	// T2 claude-sonnet-5-5
	// T3 claude-opus-5-5
}
