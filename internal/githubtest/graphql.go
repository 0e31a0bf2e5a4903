package githubtest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const pageSize = 2

var someTime = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// object is a GraphQL object.
type object map[string]any

// pagedField finds the connection that a query pages through, under the alias "page".
var pagedField = regexp.MustCompile(`page: (\w+)\([^)]*after: \$after`)

// graphQL does not parse a query. It knows those of package github by their shape.
func (s *Server) graphQL(_ *http.Request, body []byte) answer {
	req := decode[struct {
		Query     string
		Variables struct{ ID, After string }
	}](s.t, body)
	var field string
	if found := pagedField.FindStringSubmatch(req.Query); found != nil {
		field = found[1]
	}
	q := query{text: req.Query}
	after, _ := strconv.Atoi(req.Variables.After)
	paged := func(page object) answer { return ok(object{"data": object{"node": object{"page": page}}}) }
	for _, p := range s.pulls {
		for _, t := range p.threads {
			if string(t.id) == req.Variables.ID && field == "comments" {
				return paged(page(t.comments, after, q.threadComment(t)))
			}
		}
		switch {
		case p.nodeID() != req.Variables.ID:
		case strings.Contains(req.Query, "markPullRequestReadyForReview"):
			p.Draft = false
			return answer{http.StatusOK, object{"data": object{}}, "ready"}
		case field == "reviewThreads":
			return paged(page(p.threads, after, q.thread))
		case field == "reviews":
			return paged(page(p.reviews, after, q.review))
		case field == "comments":
			return paged(page(p.conversation, after, q.comment))
		}
	}
	return ok(object{"data": object{"node": nil}, "errors": []object{{"type": "NOT_FOUND", "message": "Could not resolve to a node"}}})
}

func page[T any](all []T, after int, encode func(T) object) object {
	end := min(after+pageSize, len(all))
	nodes := []object{}
	for _, node := range all[min(after, end):end] {
		nodes = append(nodes, encode(node))
	}
	return object{"nodes": nodes, "pageInfo": object{"hasNextPage": end < len(all), "endCursor": strconv.Itoa(end)}}
}

type query struct{ text string }

// selected drops the fields that the query names nowhere.
func (q query) selected(o object) object {
	maps.DeleteFunc(o, func(field string, _ any) bool { return !strings.Contains(q.text, field) })
	return o
}

func (q query) thread(t *thread) object {
	o := object{
		"id": t.id, "isResolved": t.Resolved, "isOutdated": t.Outdated, "path": t.Path,
		"line": orNull(t.Line), "startLine": orNull(t.StartLine), "originalLine": orNull(t.Line), "originalStartLine": orNull(t.StartLine),
		"comments": page(t.comments, 0, q.threadComment(t)),
	}
	if t.Outdated {
		o["line"] = nil
		o["startLine"] = nil
	}
	return q.selected(o)
}

func orNull(line int) *int {
	if line == 0 {
		return nil
	}
	return &line
}

func (q query) threadComment(t *thread) func(*comment) object {
	return func(c *comment) object {
		o := q.comment(c)
		o["fullDatabaseId"] = fmt.Sprint(c.id)
		o["diffHunk"] = t.Hunk
		o["state"] = "SUBMITTED"
		if c.Pending {
			o["state"] = "PENDING"
		}
		return q.selected(o)
	}
}

func (q query) review(c *comment) object {
	o := q.comment(c)
	o["state"] = c.state
	return q.selected(o)
}

func (q query) comment(c *comment) object {
	o := object{
		"id": fmt.Sprint("C_", c.id), "url": c.url, "body": c.Body, "isMinimized": c.Hidden, "viewerDidAuthor": c.Author == Viewer,
		"author": q.actor(c.Author), "editor": q.actor(c.Editor), "lastEditedAt": nil,
	}
	if c.Editor != "" {
		o["lastEditedAt"] = someTime
	}
	return q.selected(o)
}

// actor drops a bot's suffix as GraphQL does, which may leave the login of a user.
func (q query) actor(login string) object {
	if cmp.Or(login, Deleted) == Deleted {
		return nil
	}
	if name, isBot := strings.CutSuffix(login, "[bot]"); isBot {
		return q.selected(object{"__typename": "Bot", "login": name})
	}
	return q.selected(object{"__typename": "User", "login": login})
}
