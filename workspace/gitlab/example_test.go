package gitlab_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/forge"
	"github.com/muster/muster/workspace/gitlab"
)

func Example() {
	const url = "https://gitlab.example/acme/tools/app.git"
	repo, err := gitlab.NewRepo(gitlab.RepoConfig{URL: url, Credentials: workspace.Token(url, os.Getenv("GITLAB_TOKEN"))})
	if err != nil {
		log.Fatal(err)
	}
	mr, err := repo.Publish(context.Background(), forge.PullRequest{Head: "iec-units", Title: "Accept IEC units"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mr.URL)
}

// A repository that could never have a merge request is refused without a request.
func ExampleNewRepo() {
	_, err := gitlab.NewRepo(gitlab.RepoConfig{URL: "git@gitlab.example:app.git"})
	fmt.Println(err)
	// Output: ssh://gitlab.example/app is not a GitLab project: its path must be group/name, with any subgroups between
}
