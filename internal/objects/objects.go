// Package objects reads, compares, merges and makes the commits and trees in a
// workspace's store. None of that needs a checkout or the network.
//
// It is the part of a workspace that only a run uses, so it is not in the API of
// package workspace. Our own packages reach it with [Of].
package objects

import (
	"context"

	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

// Store is the objects of one workspace. It is safe for concurrent use.
type Store struct {
	DB *odb.DB
	// Git runs on the bare repository, with none of the user's settings.
	Git        git.Cmd
	Attributes attributes.Reader
	// Author is the `name <address>` on new commits.
	Author string
	// DefaultBranch returns the repository's default branch as of the last fetch.
	DefaultBranch func() string
}

// Handle holds a Store. A public type that embeds it gains no exported method,
// and can be passed to [Of].
type Handle struct{ store *Store }

// NewHandle returns a handle on s.
func NewHandle(s *Store) Handle { return Handle{s} }

func (h Handle) objects() *Store { return h.store }

// Of returns the objects of a workspace.
func Of(workspace interface{ objects() *Store }) *Store { return workspace.objects() }

// trees returns the tree of each commit.
func (s *Store) trees(ctx context.Context, commits ...ids.Commit) ([]odb.ID, error) {
	trees := make([]odb.ID, len(commits))
	for i, commit := range commits {
		tree, err := s.DB.ParseTree(ctx, string(commit))
		if err != nil {
			return nil, err
		}
		trees[i] = tree
	}
	return trees, nil
}
