package gitlab

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/muster/muster/workspace/forge"
)

// Only GraphQL says who edited a note, and whether a user is a bot.
const notesQuery = `query($path: ID!, $iid: String!, $after: String) {
	currentUser { id }
	project(fullPath: $path) { mergeRequest(iid: $iid) { notes(first: 100, after: $after) {
		pageInfo { hasNextPage endCursor }
		nodes {
			id url body system internal createdAt lastEditedAt
			author { id username bot } lastEditedBy { id username bot }
			discussion { id resolvable resolved }
			position { filePath newLine oldLine diffRefs { headSha } } } } } } }`

type notesAnswer struct {
	gl.GenericGraphQLErrors
	Data struct {
		CurrentUser user
		Project     struct {
			MergeRequest struct {
				Notes *struct {
					Nodes    []note
					PageInfo struct {
						HasNextPage bool
						EndCursor   string
					}
				}
			}
		}
	}
}

// note has global ids, such as gid://gitlab/DiffNote/7, whose last part is the REST API's.
type note struct {
	ID, URL, Body           string
	System, Internal        bool
	CreatedAt, LastEditedAt time.Time
	Author, LastEditedBy    user
	Discussion              struct {
		ID                   string
		Resolvable, Resolved bool
	}
	Position *struct {
		FilePath         string
		NewLine, OldLine int
		DiffRefs         struct{ HeadSha string }
	}
}

// user is zero where there is none.
type user struct {
	ID, Username string
	Bot          bool
}

// reader is one call of Discussion.
type reader struct {
	client
	merge   *gl.BasicMergeRequest
	writers map[string]bool // by id, for those who have been looked up
}

func (r reader) threads() ([]forge.Thread, error) {
	notes, viewer, err := r.notes()
	if err != nil {
		return nil, err
	}
	notes = slices.DeleteFunc(notes, func(n note) bool { return n.System || n.Discussion.ID == "" })
	slices.SortStableFunc(notes, func(a, b note) int { return a.CreatedAt.Compare(b.CreatedAt) })
	var threads []forge.Thread
	places := map[string]int{}
	for _, n := range notes {
		id := path.Base(n.Discussion.ID)
		if _, known := places[id]; !known {
			places[id] = len(threads)
			threads = append(threads, r.threadOf(id, n))
		}
		doubt, err := r.doubt(n)
		if err != nil {
			return nil, err
		}
		t := &threads[places[id]]
		// A note changes its type when it gets a reply, and keeps its number.
		t.Comments = append(t.Comments, forge.Comment{
			ID: path.Base(n.ID), URL: n.URL, Author: n.Author.Username, Body: n.Body, Own: n.Author.ID != "" && n.Author.ID == viewer.ID, Doubt: doubt,
		})
	}
	return threads, nil
}

// notes returns those of every page, and whom the token belongs to.
func (r reader) notes() (all []note, viewer user, err error) {
	variables := map[string]any{"path": r.path, "iid": strconv.FormatInt(r.merge.IID, 10)}
	for {
		var answer notesAnswer
		if _, err := r.api.GraphQL.Do(gl.GraphQLQuery{Query: notesQuery, Variables: variables}, &answer); err != nil {
			return nil, viewer, err
		}
		page := answer.Data.Project.MergeRequest.Notes
		switch {
		case len(answer.Errors) > 0: // even with data, since what is missing cannot be known
			return nil, viewer, errors.New(answer.Errors[0].Message)
		case page == nil:
			return nil, viewer, errors.New("the answer lacks the list that was asked for")
		}
		all = append(all, page.Nodes...)
		if !page.PageInfo.HasNextPage {
			return all, answer.Data.CurrentUser, nil
		}
		if page.PageInfo.EndCursor == variables["after"] {
			return nil, viewer, errors.New("the server gives the same page again")
		}
		variables["after"] = page.PageInfo.EndCursor
	}
}

// threadOf returns the thread that a note starts, with no comments yet.
func (r reader) threadOf(id string, first note) forge.Thread {
	t := forge.Thread{ID: id, Kind: forge.Remark, Resolved: first.Discussion.Resolved, Number: int(r.merge.IID), ReplyTo: id}
	switch at := first.Position; {
	case at != nil:
		t.Kind = forge.OnCode
		t.Path = at.FilePath
		t.Line = cmp.Or(at.NewLine, at.OldLine)
		// GitLab moves a position along with each push, for as long as its line stands.
		t.Outdated = at.DiffRefs.HeadSha != r.merge.SHA || at.NewLine == 0 && at.OldLine != 0
	case first.Discussion.Resolvable:
		t.Kind = forge.ChangeRequest
	}
	return t
}

func (r reader) doubt(n note) (forge.Doubt, error) {
	switch {
	case n.Internal:
		return forge.Internal, nil
	case n.Author.ID == "":
		return forge.DeletedAuthor, nil
	case n.Author.Bot:
		return forge.NotAPerson, nil
	}
	if writes, err := r.canWrite(n.Author); !writes {
		return forge.NoWriteAccess, err
	}
	if n.LastEditedBy.ID == "" || n.LastEditedAt.Equal(n.CreatedAt) { // either may be set for a note that was never edited
		return "", nil
	}
	if writes, err := r.canWrite(n.LastEditedBy); !writes {
		return forge.EditedByOthers, err
	}
	return "", nil
}

// canWrite is false for a bot, and for a member who is blocked.
func (r reader) canWrite(u user) (bool, error) {
	if writes, known := r.writers[u.ID]; known || u.Bot {
		return writes, nil
	}
	id, err := strconv.ParseInt(path.Base(u.ID), 10, 64)
	if err != nil {
		return false, fmt.Errorf("the id of %s: %w", u.Username, err)
	}
	member, _, err := r.api.ProjectMembers.GetInheritedProjectMember(r.path, id)
	if err != nil && !gl.HasStatusCode(err, http.StatusNotFound) {
		return false, fmt.Errorf("asking whether %s can write: %w", u.Username, err)
	}
	r.writers[u.ID] = err == nil && member.State == "active" && member.AccessLevel >= gl.DeveloperPermissions
	return r.writers[u.ID], nil
}
