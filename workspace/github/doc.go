// Package github connects a workspace to GitHub or GitHub Enterprise.
//
// [App] is a [workspace.CredentialSource] that gets a short-lived token for one
// repository from a GitHub App. [Repo.Publish] opens the pull request of a
// branch, or updates the one that is there. [Repo.Discussion] reads what its
// reviewers said, and [Repo.Reply] answers them.
package github
