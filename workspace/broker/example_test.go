package broker_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/broker"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, serviceToken := context.Background(), rand.Text()
	dir, err := os.MkdirTemp("", "broker")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	// The service.
	vault, err := broker.Open(ctx, filepath.Join(dir, "vault.json"), filepath.Join(dir, "master.key"))
	check(err)
	check(vault.PutProject(ctx, broker.Project{ID: "app", Owner: "acme", URL: "https://git.example/acme/app.git"}))
	check(vault.PutCredential(ctx, "acme", "https://git.example", workspace.Credential{Username: "bot", Token: "s3cret"}))
	handler, err := broker.NewHandler(vault, serviceToken, nil)
	check(err)
	server := httptest.NewServer(handler)
	defer server.Close()

	// The engine, which gives client to its workspace as the credential source.
	client, err := broker.NewClient(broker.ClientConfig{URL: server.URL, Token: serviceToken})
	check(err)
	project, err := client.Project(ctx, "app")
	check(err)
	credential, err := client.Credential(ctx, workspace.CredentialRequest{Owner: project.Owner, URL: project.URL})
	check(err)
	fmt.Println(project.URL, credential.Username, credential)
	// Output: https://git.example/acme/app.git bot [credential]
}
