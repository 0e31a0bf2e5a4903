package mcpserver_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/mcpserver"
	"github.com/muster/muster/tier"
)

// A program would serve on os.Stdin and os.Stdout, and take its Config from package setup.
func Example() {
	ctx := context.Background()
	each := mission.FromEnv()
	each.Repo = "."
	each.StateDir = os.TempDir()
	each.Budget = tier.Dollars(20) // for all the model's runs together
	cfg := mcpserver.Config{Mission: each, Settings: mission.Options{Setup: []string{"npm ci"}, Guards: []string{"npm test"}}}
	ours, theirs := net.Pipe()
	served := make(chan error)
	go func() { served <- mcpserver.Serve(ctx, cfg, ours, ours) }()

	client, err := mcp.NewClient(&mcp.Implementation{Name: "example"}, nil).Connect(ctx, &mcp.IOTransport{Reader: theirs, Writer: theirs}, nil)
	if err != nil {
		log.Fatal(err)
	}
	result, err := client.CallTool(ctx, &mcp.CallToolParams{Name: "start", Arguments: map[string]string{
		"goal": "Make the tests pass.",
		"plan": "units:\n- {id: fix, prompt: Fix it., proofs: npm test, unprotect: '**'}",
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.102s\n", result.Content[0].(*mcp.TextContent).Text)
	_ = client.Close()
	<-served
	// Output:
	// invalid plan:
	//   plan:2: units[0].unprotect ("fix"): only the person who starts the server can set this
}
