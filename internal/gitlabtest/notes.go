package gitlabtest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// The roles that matter, by their access levels.
const (
	Reporter  = 20
	Developer = 30
	Owner     = 50
)

// User is an account. One with no Level is no member of the project.
type User struct {
	Name         string
	Level        int
	Bot, Blocked bool
}

// Note is a comment. Author and Editor are names of users; one that is unknown is null.
type Note struct {
	Author, Editor, Body string
	System, Internal     bool
}

// Thread is a discussion. With no Path, and one note, it is a plain comment unless it is Started.
type Thread struct {
	Path               string
	Line               int
	Started            bool
	Resolved, Outdated bool
	Notes              []Note
}

type storedNote struct {
	Note
	merge  int
	id     string // of its thread
	thread Thread
}

// AddUser makes an account.
func (s *Server) AddUser(u User) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users = append(s.users, u)
}

// AddThread starts a discussion on a merge request, and returns its id.
func (s *Server) AddThread(merge int, t Thread) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := fmt.Sprintf("%040x", len(s.notes)+1)
	for _, n := range t.Notes {
		s.notes = append(s.notes, storedNote{n, merge, id, t})
	}
	return id
}

// Replies returns what the token's user has written in a discussion.
func (s *Server) Replies(thread string) (bodies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.notes {
		if n.id == thread && n.Author == Viewer {
			bodies = append(bodies, n.Body)
		}
	}
	return bodies
}

func (s *Server) member(r *http.Request, _ []byte) (int, any) {
	id, _ := strconv.Atoi(r.PathValue("user"))
	if id < 1 || id > len(s.users) || s.users[id-1].Level == 0 {
		return refusal(http.StatusNotFound, "404 Not found")
	}
	u := s.users[id-1]
	state := "active"
	if u.Blocked {
		state = "blocked"
	}
	return http.StatusOK, object{"id": id, "username": u.Name, "state": state, "access_level": u.Level}
}

func (s *Server) reply(r *http.Request, body []byte) (int, any) {
	iid, _ := s.numbered(r.PathValue("iid"))
	i := slices.IndexFunc(s.notes, func(n storedNote) bool { return n.merge == iid && n.id == r.PathValue("id") })
	if i < 0 {
		return refusal(http.StatusNotFound, "404 Discussion Not Found")
	}
	reply := s.notes[i]
	reply.Note = Note{Author: Viewer, Body: decode[struct{ Body string }](s.t, body).Body}
	s.runQuickActions(reply.Body)
	s.notes = append(s.notes, reply)
	return http.StatusCreated, object{"id": len(s.notes), "body": reply.Body}
}

// graphQL answers the one query, for a merge request's notes.
func (s *Server) graphQL(_ *http.Request, body []byte) (int, any) {
	variables := decode[struct {
		Variables struct{ Path, IID, After string }
	}](s.t, body).Variables
	iid, found := s.numbered(variables.IID)
	if variables.Path != Project || !found {
		return http.StatusOK, object{"data": object{"project": nil}}
	}
	nodes := []object{}
	for i, n := range slices.Backward(s.notes) {
		if n.merge == iid {
			nodes = append(nodes, s.noteJSON(i+1))
		}
	}
	start, _ := strconv.Atoi(variables.After)
	end := min(start+2, len(nodes))
	notes := object{"nodes": nodes[start:end], "pageInfo": object{"hasNextPage": end < len(nodes), "endCursor": strconv.Itoa(end)}}
	return http.StatusOK, object{"data": object{"currentUser": s.userJSON(Viewer), "project": object{"mergeRequest": object{"notes": notes}}}}
}

func (s *Server) noteJSON(number int) object {
	n := s.notes[number-1]
	hasReply := slices.ContainsFunc(s.notes, func(other storedNote) bool { return other.id == n.id && other.Note != n.Note })
	resolvable := n.thread.Path != "" || n.thread.Started || hasReply
	kind := "Note"
	if resolvable {
		kind = "DiscussionNote"
	}
	created := time.Unix(int64(number), 0).UTC()
	node := object{
		"id": fmt.Sprintf("gid://gitlab/%s/%d", kind, number), "url": fmt.Sprintf("%s#note_%d", s.mergeURL(n.merge), number),
		"body": n.Body, "system": n.System, "internal": n.Internal, "author": s.userJSON(n.Author), "lastEditedBy": s.userJSON(n.Editor),
		"createdAt": created, "lastEditedAt": created.Add(time.Minute), // that is also the time of any other activity
		"discussion": object{"id": "gid://gitlab/Discussion/" + n.id, "resolvable": resolvable, "resolved": n.thread.Resolved},
		"position":   nil,
	}
	if n.thread.Path != "" {
		at := head
		if n.thread.Outdated {
			at = "an earlier commit"
		}
		node["position"] = object{"filePath": n.thread.Path, "newLine": n.thread.Line, "oldLine": nil, "diffRefs": object{"headSha": at}}
	}
	return node
}

func (s *Server) userJSON(name string) object {
	i := slices.IndexFunc(s.users, func(u User) bool { return u.Name == name })
	if i < 0 {
		return nil
	}
	return object{"id": fmt.Sprintf("gid://gitlab/User/%d", i+1), "username": name, "bot": s.users[i].Bot}
}
