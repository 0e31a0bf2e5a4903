// Package githubtest is a GitHub Enterprise server on loopback, for tests. It has
// one repository, acme/app, with pull requests, reviews, permissions and an App.
//
// It is as awkward as a server may be: a GraphQL page holds two nodes, a list of
// pull requests holds more than was asked for, and a refusal echoes the token.
package githubtest
