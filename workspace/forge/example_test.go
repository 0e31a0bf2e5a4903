package forge_test

import (
	"fmt"

	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/forge"
	"github.com/muster/muster/workspace/github"
	"github.com/muster/muster/workspace/gitlab"
)

// One program can serve both forges.
func ExampleRepo() {
	const onGitHub = "https://github.com/acme/app"
	const onGitLab = "https://gitlab.com/acme/tools/app"
	a, errA := github.NewRepo(github.RepoConfig{URL: onGitHub, Credentials: workspace.Token(onGitHub, "a token")})
	b, errB := gitlab.NewRepo(gitlab.RepoConfig{URL: onGitLab, Credentials: workspace.Token(onGitLab, "another")})
	fmt.Println(errA, errB)
	for _, repo := range []forge.Repo{a, b} {
		fmt.Printf("%T\n", repo)
	}
	// Output:
	// <nil> <nil>
	// *github.Repo
	// *gitlab.Repo
}
