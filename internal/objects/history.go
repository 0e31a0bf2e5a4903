package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/mission/ids"
)

// Logged is a commit and its parents.
type Logged struct {
	Commit  ids.Commit
	Parents []ids.Commit
}

// Log lists the commits on the way of first parents to tip, oldest first, but for
// those that one of the others has. Of those, any that the store lacks has none.
func (s *Store) Log(ctx context.Context, tip ids.Commit, others ...ids.Commit) ([]Logged, error) {
	if _, err := s.Tree(ctx, tip); err != nil {
		return nil, err
	}
	revisions := string(tip) + "\n"
	for _, other := range others {
		revisions += "^" + string(other) + "\n"
	}
	out, err := s.Git.Input(revisions).Output(ctx, "rev-list", "--first-parent", "--parents", "--reverse", "--ignore-missing", "--stdin")
	var list []Logged
	for line := range strings.Lines(out) {
		names := strings.Fields(line)
		entry := Logged{Commit: ids.Commit(names[0])}
		for _, parent := range names[1:] {
			entry.Parents = append(entry.Parents, ids.Commit(parent))
		}
		list = append(list, entry)
	}
	return list, err
}

// Subjects returns those of the last commits up to tip, newest first, but for those of merges and of bots.
func (s *Store) Subjects(ctx context.Context, tip ids.Commit, commits int) ([]string, error) {
	out, err := s.Git.Output(ctx, "log", "--no-merges", "-z", "--format=%an%n%s", "-n", strconv.Itoa(commits), "--end-of-options", string(tip), "--")
	var subjects []string
	for _, field := range git.Fields(out) {
		if author, subject, _ := strings.Cut(field, "\n"); !strings.HasSuffix(author, "[bot]") && !strings.HasSuffix(author, " Bot") {
			subjects = append(subjects, subject)
		}
	}
	return subjects, err
}

// IsPlainMerge reports whether a commit holds just what git makes of its two parents.
func (s *Store) IsPlainMerge(ctx context.Context, c Logged) (bool, error) {
	if len(c.Parents) != 2 {
		return false, nil
	}
	out, err := s.Git.Output(ctx, "merge-tree", "--write-tree", string(c.Parents[0]), string(c.Parents[1]))
	if e, ok := errors.AsType[*git.Error](err); ok && e.Code == 1 {
		return false, nil // they conflict
	}
	if err != nil {
		return false, err
	}
	tree, err := s.Tree(ctx, c.Commit)
	return string(tree) == strings.TrimSpace(out), err
}

// Recommit returns a commit with the author, the date and the message of original,
// as a rebase would. That is original itself if it has this tree and parent.
func (s *Store) Recommit(ctx context.Context, original ids.Commit, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	raw, err := s.readCommit(ctx, original)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("tree %s\nparent %s\n", tree, parent)
	if strings.HasPrefix(raw, text+"author ") {
		return original, nil
	}
	headers, message, _ := strings.Cut(raw, "\n\n")
	now := time.Now()
	for header := range strings.SplitSeq(headers, "\n") {
		switch name, _, _ := strings.Cut(header, " "); name {
		case "author", "encoding":
			text += header + "\n"
		case "committer":
			text += fmt.Sprintf("committer %s %d %s\n", s.Author, now.Unix(), now.Format("-0700"))
		}
	}
	text += "\n" + message
	id, err := s.DB.Write("commit", int64(len(text)), strings.NewReader(text))
	return ids.Commit(id.String()), err
}

// readCommit returns a commit's headers and message, as they are stored.
func (s *Store) readCommit(ctx context.Context, commit ids.Commit) (string, error) {
	id, err := s.DB.Parse(string(commit))
	if err != nil {
		return "", err
	}
	var raw []byte
	err = s.DB.Read(ctx, id, func(_ string, _ int64, content io.Reader) (err error) {
		raw, err = io.ReadAll(content)
		return err
	})
	return string(raw), err
}
