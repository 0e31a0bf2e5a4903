package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"

	gh "github.com/google/go-github/v88/github"
	"github.com/stretchr/testify/require"
)

// Deleted stands for an account that is gone, as an author or an editor.
const Deleted = "ghost"

// Comment is a comment of any kind, or the body of a review.
type Comment struct {
	// Author is a login. That of a bot ends in "[bot]".
	Author, Body string
	// Editor is who changed it last, if anyone did.
	Editor string
	// Hidden means that it was minimized.
	Hidden bool
	// Pending means that its review is not submitted.
	Pending bool
}

// Thread is a thread on a file.
type Thread struct {
	Path string
	// Line is 0 for the whole file, and StartLine is 0 for one line.
	StartLine, Line    int
	Hunk               string
	Outdated, Resolved bool
	Comments           []Comment
}

// ThreadID names a thread.
type ThreadID string

type comment struct {
	Comment
	id    int64
	url   string
	state string // of a review
	reply bool   // it came through the API
}

type thread struct {
	Thread
	id       ThreadID
	pull     *pull
	comments []*comment
}

// Grant gives a user a role: admin, maintain, write, triage or read. Anyone else
// can read. With "" the user is unknown.
func (s *Server) Grant(login, role string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.permissions[login] = role
}

// AddThread starts a thread on a pull request.
func (s *Server) AddThread(number int, t Thread) ThreadID {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.numbered(number)
	added := &thread{Thread: t, id: ThreadID(fmt.Sprintf("PRRT_%d_%d", number, len(p.threads))), pull: p}
	for _, c := range t.Comments {
		added.comments = append(added.comments, s.newComment(p, "discussion_r", c))
	}
	p.threads = append(p.threads, added)
	return added.id
}

// AddToThread adds a comment to a thread.
func (s *Server) AddToThread(id ThreadID, c Comment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.named(id)
	t.comments = append(t.comments, s.newComment(t.pull, "discussion_r", c))
}

// DeleteFromThread deletes a thread's comment, counted from 0.
func (s *Server) DeleteFromThread(id ThreadID, index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.named(id)
	t.comments = slices.Delete(t.comments, index, index+1)
}

// Resolve resolves a thread.
func (s *Server) Resolve(id ThreadID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.named(id).Resolved = true
}

// AddReview adds a review whose state is CHANGES_REQUESTED, APPROVED, COMMENTED, DISMISSED or PENDING.
func (s *Server) AddReview(number int, state string, c Comment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.numbered(number)
	review := s.newComment(p, "pullrequestreview-", c)
	review.state = state
	p.reviews = append(p.reviews, review)
}

// AddComment adds a comment to a pull request's conversation.
func (s *Server) AddComment(number int, c Comment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.numbered(number)
	p.conversation = append(p.conversation, s.newComment(p, "issuecomment-", c))
}

// Replies returns what was posted to a thread through the API.
func (s *Server) Replies(id ThreadID) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return replies(s.named(id).comments)
}

// ConversationReplies returns what was posted to a pull request's conversation through the API.
func (s *Server) ConversationReplies(number int) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return replies(s.numbered(number).conversation)
}

func replies(comments []*comment) (bodies []string) {
	for _, c := range comments {
		if c.reply {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}

func (s *Server) numbered(number int) *pull {
	require.True(s.t, 1 <= number && number <= len(s.pulls), "there is no pull request %d", number)
	return s.pulls[number-1]
}

func (s *Server) named(id ThreadID) *thread {
	for _, p := range s.pulls {
		for _, t := range p.threads {
			if t.id == id {
				return t
			}
		}
	}
	require.FailNow(s.t, "there is no thread "+string(id))
	return nil
}

func (s *Server) newComment(p *pull, anchor string, c Comment) *comment {
	s.lastID++
	return &comment{Comment: c, id: s.lastID, url: fmt.Sprintf("%s#%s%d", p.url(), anchor, s.lastID)}
}

func (s *Server) permission(r *http.Request, _ []byte) answer {
	login := r.PathValue("login")
	role, granted := s.permissions[login]
	switch {
	case !granted:
		role = "read"
	case role == "":
		return refusal(http.StatusNotFound, login+" is not a user")
	}
	base := map[string]string{"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}[role]
	return ok(gh.RepositoryPermissionLevel{Permission: &base, RoleName: &role})
}

// replyInThread takes only the id of a thread's first comment, and nothing from
// a user who has a review pending.
func (s *Server) replyInThread(r *http.Request, body []byte) answer {
	p := s.pullOf(r)
	if p == nil {
		return refusal(http.StatusNotFound, "Not Found")
	}
	if slices.ContainsFunc(p.reviews, func(c *comment) bool { return c.state == "PENDING" && c.Author == Viewer }) {
		return invalid(gh.Error{Resource: "PullRequestReview", Field: "user_id", Code: "custom", Message: "user_id can only have one pending review per pull request"})
	}
	for _, t := range p.threads {
		if len(t.comments) > 0 && fmt.Sprint(t.comments[0].id) == r.PathValue("id") {
			return s.reply(p, &t.comments, "discussion_r", body)
		}
	}
	return refusal(http.StatusNotFound, "Parent comment not found")
}

func (s *Server) replyInConversation(r *http.Request, body []byte) answer {
	p := s.pullOf(r)
	if p == nil {
		return refusal(http.StatusNotFound, "Not Found")
	}
	return s.reply(p, &p.conversation, "issuecomment-", body)
}

func (s *Server) reply(p *pull, to *[]*comment, anchor string, body []byte) answer {
	text := decode[struct{ Body string }](s.t, body).Body
	if text == "" || utf8.RuneCountInString(text) > maxBody {
		return invalid()
	}
	c := s.newComment(p, anchor, Comment{Author: Viewer, Body: text})
	c.reply = true
	*to = append(*to, c)
	return answer{http.StatusCreated, gh.IssueComment{ID: &c.id, HTMLURL: &c.url}, "replied " + string(body)}
}
