package objects

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

// Commit makes a commit by the user, or by Muster if git does not know the
// user. The parent may be empty. It is not durable until the workspace keeps it.
func (s *Store) Commit(ctx context.Context, tree ids.Tree, parent ids.Commit, message string) (ids.Commit, error) {
	treeID, err := s.DB.ParseTree(ctx, string(tree))
	if err != nil {
		return "", err
	}
	var parentID odb.ID
	if parent != "" {
		parentID, err = s.DB.Parse(string(parent))
		if err != nil {
			return "", err
		}
		if err := s.DB.IsCommit(ctx, parentID); err != nil {
			return "", err
		}
	}
	id, err := s.WriteCommit(treeID, parentID, message)
	return ids.Commit(id.String()), err
}

// WriteCommit is Commit for ids that are known to be in the store.
func (s *Store) WriteCommit(tree, parent odb.ID, message string) (odb.ID, error) {
	return s.DB.WriteCommit(tree, parent, s.Ident(), message)
}

// Ident returns the author and the time for a commit that is made now.
func (s *Store) Ident() string {
	now := time.Now()
	return fmt.Sprintf("%s %d %s", s.Author, now.Unix(), now.Format("-0700"))
}
