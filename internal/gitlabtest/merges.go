package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// head is the commit that every merge request is at.
const head = "0123456789abcdef0123456789abcdef01234567"

// Merge is a merge request.
type Merge struct {
	Source      string `json:"source_branch"`
	Target      string `json:"target_branch"`
	Title       string `json:"title"`
	Description string `json:"description"`
	// State is "opened", the default, "closed" or "merged".
	State string `json:"-"`
	// Fork says that Source is in another project.
	Fork bool `json:"-"`
}

// AddMerge stores a merge request. The first has the number 1.
func (s *Server) AddMerge(m Merge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.State = cmp.Or(m.State, "opened")
	s.merges = append(s.merges, &m)
}

// Merges returns the merge requests, oldest first.
func (s *Server) Merges() (list []Merge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.merges {
		list = append(list, *m)
	}
	return list
}

func (s *Server) mergeURL(iid int) string {
	return fmt.Sprintf("%s/%s/-/merge_requests/%d", s.URL, Project, iid)
}

func (s *Server) mergeJSON(iid int) object {
	m := s.merges[iid-1]
	source := 1
	if m.Fork {
		source = 2
	}
	return object{
		"id": 1000 + iid, "iid": iid, "state": m.State, "title": m.Title, "draft": strings.HasPrefix(m.Title, "Draft:"), "sha": head, "web_url": s.mergeURL(iid),
		"source_branch": m.Source, "target_branch": m.Target, "source_project_id": source, "target_project_id": 1,
	}
}

// numbered returns the number in text, if a merge request has it.
func (s *Server) numbered(text string) (iid int, found bool) {
	iid, _ = strconv.Atoi(text)
	return iid, 0 < iid && iid <= len(s.merges)
}

func (s *Server) listMerges(r *http.Request, _ []byte) (int, any) {
	list := []object{}
	for i, m := range slices.Backward(s.merges) {
		if m.Source == r.URL.Query().Get("source_branch") {
			list = append(list, s.mergeJSON(i+1))
		}
	}
	return http.StatusOK, list
}

func (s *Server) createMerge(_ *http.Request, body []byte) (int, any) {
	m := decode[Merge](s.t, body)
	m.State = "opened"
	isRival := func(other *Merge) bool { return other.Source == m.Source && other.State == m.State && !other.Fork }
	switch {
	case m.Source == "" || m.Target == "" || m.Title == "" || utf8.RuneCountInString(m.Title) > 255:
		return refusal(http.StatusBadRequest, "a branch or the title is missing, or too long")
	case slices.ContainsFunc(s.merges, isRival):
		return refusal(http.StatusConflict, "Another open merge request already exists for this source branch")
	}
	s.runQuickActions(m.Description)
	s.merges = append(s.merges, &m)
	return http.StatusCreated, s.mergeJSON(len(s.merges))
}

func (s *Server) updateMerge(r *http.Request, body []byte) (int, any) {
	iid, found := s.numbered(r.PathValue("iid"))
	if !found {
		return refusal(http.StatusNotFound, "404 Not found")
	}
	edit := decode[Merge](s.t, body)
	s.runQuickActions(edit.Description)
	s.merges[iid-1].Title = edit.Title
	s.merges[iid-1].Description = edit.Description
	return http.StatusOK, s.mergeJSON(iid)
}
