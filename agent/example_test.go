package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/model"
)

// A mission fills in the task. Here the model is a function that searches the
// checkout, and then repeats what it found.
func ExampleBuiltin() {
	scripted := model.ProviderFunc(func(_ context.Context, r model.Request) (model.Response, error) {
		if results := r.Messages[len(r.Messages)-1].Results; len(results) > 0 {
			return model.Response{Stop: model.StopEnd, Message: model.Message{Text: results[0].Text}}, nil
		}
		search := model.ToolCall{ID: "1", Name: "list", Args: json.RawMessage(`{"glob": "doc.go", "path": "acp"}`)}
		return model.Response{Stop: model.StopTools, Message: model.Message{Calls: []model.ToolCall{search}}}, nil
	})
	result, err := agent.Builtin().Run(context.Background(), agent.Task{
		Prompt: "Where is package acp described?", Dir: ".", ReadOnly: true, Provider: scripted,
		Progress: func(action string) { fmt.Println(action) },
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Answer)
	// Output:
	// list acp doc.go
	// acp/doc.go
}
