package objects

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/mission/ids"
)

var ident = regexp.MustCompile(`^(.*?) ?<(.*)> (\d+ [+-]\d{4})$`)

// Sign has signer, a git on this store that knows its committer and key, make a
// commit again with a signature. The tree, parents, author and message stay.
func (s *Store) Sign(ctx context.Context, signer git.Cmd, commit ids.Commit) (ids.Commit, error) {
	raw, err := s.readCommit(ctx, commit)
	if err != nil {
		return "", err
	}
	headers, message, _ := strings.Cut(raw, "\n\n")
	args := []string{"commit-tree", "--gpg-sign"}
	for header := range strings.SplitSeq(headers, "\n") {
		switch name, value, _ := strings.Cut(header, " "); name {
		case "tree":
			args = append(args, value)
		case "parent":
			args = append(args, "-p", value)
		case "encoding":
			signer = signer.Config("i18n.commitEncoding=" + value)
		case "author":
			parts := ident.FindStringSubmatch(value)
			if parts == nil {
				return "", fmt.Errorf("the author of %s cannot be read: %q", commit.Short(), value)
			}
			signer = signer.Setenv("GIT_AUTHOR_NAME="+parts[1], "GIT_AUTHOR_EMAIL="+parts[2], "GIT_AUTHOR_DATE=@"+parts[3])
		}
	}
	start := time.Now()
	out, err := signer.Input(message).Output(ctx, args...)
	if err != nil {
		return "", err
	}
	return ids.Commit(strings.TrimSpace(out)), s.DB.Adopt(start)
}
