package githubtest

import (
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"

	gh "github.com/google/go-github/v88/github"
)

// Pull is a pull request. They are numbered from 1.
type Pull struct {
	Head, Base, Title, Body string
	Draft, Closed, Merged   bool
	// Fork means that Head is a branch of another repository.
	Fork bool
}

type pull struct {
	Pull
	number       int
	threads      []*thread
	reviews      []*comment
	conversation []*comment
}

// AddPull adds a pull request, and returns its number.
func (s *Server) AddPull(p Pull) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addPull(p).number
}

// Pulls returns the pull requests as they stand.
func (s *Server) Pulls() []Pull {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Pull
	for _, p := range s.pulls {
		all = append(all, p.Pull)
	}
	return all
}

func (s *Server) addPull(p Pull) *pull {
	added := &pull{Pull: p, number: len(s.pulls) + 1}
	s.pulls = append(s.pulls, added)
	return added
}

func (p *pull) isOpen() bool   { return !p.Closed && !p.Merged }
func (p *pull) nodeID() string { return fmt.Sprint("PR_", p.number) }
func (p *pull) url() string    { return fmt.Sprint("https://github.example/acme/app/pull/", p.number) }

// rest is the pull request as a list has it, which is with merged_at and without merged.
func (p *pull) rest() *gh.PullRequest {
	pr := &gh.PullRequest{
		Number: &p.number, NodeID: new(p.nodeID()), HTMLURL: new(p.url()), State: new("open"), Draft: &p.Draft,
		Head: &gh.PullRequestBranch{Ref: &p.Head, Repo: &gh.Repository{ID: new(int64(1))}},
		Base: &gh.PullRequestBranch{Ref: &p.Base, Repo: &gh.Repository{ID: new(int64(1))}},
	}
	if p.Fork {
		pr.Head.Repo.ID = new(int64(2))
	}
	if !p.isOpen() {
		pr.State = new("closed")
	}
	if p.Merged {
		pr.MergedAt = &gh.Timestamp{Time: someTime}
	}
	return pr
}

// pullOf returns the pull request that a request's path names, or nil.
func (s *Server) pullOf(r *http.Request) *pull {
	for _, p := range s.pulls {
		if fmt.Sprint(p.number) == r.PathValue("number") {
			return p
		}
	}
	return nil
}

func (s *Server) repository(*http.Request, []byte) answer {
	return ok(gh.Repository{DefaultBranch: &s.cfg.Branches[0]})
}

// listPulls gives those of every branch, newest first, if any is of the branch that was asked for.
func (s *Server) listPulls(r *http.Request, _ []byte) answer {
	list := []*gh.PullRequest{}
	if !slices.ContainsFunc(s.pulls, func(p *pull) bool { return "acme:"+p.Head == r.FormValue("head") }) {
		return ok(list)
	}
	for _, p := range slices.Backward(s.pulls) {
		if p.isOpen() || r.FormValue("state") == "all" {
			list = append(list, p.rest())
		}
	}
	return ok(list)
}

func (s *Server) createPull(_ *http.Request, body []byte) answer {
	req := decode[gh.NewPullRequest](s.t, body)
	switch {
	case !slices.Contains(s.cfg.Branches, req.GetBase()):
		return invalid(gh.Error{Resource: "PullRequest", Field: "base", Code: "invalid"})
	case req.GetDraft() && s.cfg.NoDrafts:
		return refusal(http.StatusUnprocessableEntity, "Draft pull requests are not supported in this repository.")
	case req.GetBase() == req.GetHead() || utf8.RuneCountInString(req.GetBody()) > maxBody || utf8.RuneCountInString(req.GetTitle()) > 256:
		return invalid()
	case slices.ContainsFunc(s.pulls, func(p *pull) bool { return p.isOpen() && p.Head == req.GetHead() && !p.Fork }):
		return refusal(http.StatusUnprocessableEntity, "A pull request already exists")
	}
	p := s.addPull(Pull{Head: req.GetHead(), Base: req.GetBase(), Title: req.GetTitle(), Body: req.GetBody(), Draft: req.GetDraft()})
	return answer{http.StatusCreated, p.rest(), "opened " + string(body)}
}

func (s *Server) editPull(r *http.Request, body []byte) answer {
	p := s.pullOf(r)
	if p == nil {
		return refusal(http.StatusNotFound, "Not Found")
	}
	req := decode[gh.PullRequest](s.t, body)
	p.Title = req.GetTitle()
	p.Body = req.GetBody()
	return answer{http.StatusOK, p.rest(), "edited " + string(body)}
}

// maxBody is the most characters that a pull request or a comment can have.
const maxBody = 65536

func invalid(details ...gh.Error) answer {
	return answer{status: http.StatusUnprocessableEntity, body: gh.ErrorResponse{Message: "Validation Failed", Errors: details}}
}
