package model_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// A provider of your own gets the client's retries by returning a *model.Error.
func ExampleClient() {
	tries := 0
	busy := model.ProviderFunc(func(context.Context, model.Request) (model.Response, error) {
		if tries++; tries == 1 {
			return model.Response{}, &model.Error{Status: 429, RetryAfter: 1, Unbilled: true}
		}
		return model.Response{Message: model.Message{Role: model.Assistant, Text: "hello"}, Stop: model.StopEnd}, nil
	})
	source := model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) { return busy, nil })

	resp, err := model.NewClient(source, "").Metered(nil).Generate(context.Background(), model.Request{Model: tier.Model{ID: "mine"}})
	fmt.Println(resp.Message.Text, tries, err)
	// Output: hello 2 <nil>
}
