package github_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/muster/muster/workspace/github"
)

func Example() {
	key, err := os.ReadFile("app.private-key.pem")
	if err != nil {
		log.Fatal(err)
	}
	app, err := github.NewApp(github.AppConfig{ID: 12345, PrivateKey: key})
	if err != nil {
		log.Fatal(err)
	}
	repo, err := github.NewRepo(github.RepoConfig{URL: "https://github.com/acme/app", Credentials: app})
	if err != nil {
		log.Fatal(err)
	}
	pr, err := repo.Publish(context.Background(), github.PullRequest{Head: "muster/run-1", Title: "Accept IEC units"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pr.URL)
}

// A repository that cannot have a pull request is refused before any work is done.
func ExampleNewRepo() {
	_, err := github.NewRepo(github.RepoConfig{URL: "/srv/git/app"})
	fmt.Println(err)
	// Output: a pull request needs a repository on GitHub: "/srv/git/app" is a local path: give the repository's URL
}
