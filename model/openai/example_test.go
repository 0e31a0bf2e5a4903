package openai_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/openai"
	"github.com/muster/muster/tier"
)

func ExampleChat() {
	server := modeltest.New(modeltest.Turns(modeltest.Say("Hello.")))
	defer server.Close()

	resp, err := openai.Chat(model.Connection{Key: "my-key"}).Generate(context.Background(), model.Request{
		Model:    tier.Model{ID: "scripted", BaseURL: server.URL + "/v1"},
		Messages: []model.Message{{Role: model.User, Text: "Say hello."}},
	})
	fmt.Println(resp.Message.Text, resp.Stop, err)
	// Output: Hello. end <nil>
}
