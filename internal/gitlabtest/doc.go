// Package gitlabtest is a self-managed GitLab on loopback, for tests. It has one
// project, in a subgroup, with merge requests, notes and members.
//
// It is as awkward as a server may be: a GraphQL page holds two notes, newest first,
// a merge request may name a target that is no branch, and a refusal echoes the token.
package gitlabtest
