package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/workspace/forge"
)

// summons starts a comment in the conversation that is meant as work. Most of
// what is said there is not, and none of it can be resolved.
const summons = "muster:"

// Review is the work that a pull request's reviewers ask for.
type Review struct {
	// URL is the pull request's.
	URL      string    `json:"url"`
	Requests []Request `json:"requests"`
	// LeftOut is what is unresolved and in no request, but for Muster's own answers.
	LeftOut []LeftOut `json:"left_out"`
}

// Request is a thread that became a unit.
type Request struct {
	// Source is the last comment that was taken.
	Source
	// Unit has no proofs: the caller gives it some. The comments are only
	// quoted in its prompt, and set nothing else.
	Unit mission.Unit `json:"unit"`
}

// LeftOut is a comment that was not taken.
type LeftOut struct {
	Source
	Reason string `json:"reason"`
}

// Source describes a comment. Each field is one line that is safe to print.
type Source struct {
	URL    string `json:"url"`
	Author string `json:"author"`
	// Where is a file with its lines, or "review" or "conversation".
	Where string `json:"where"`
	// Excerpt is the start of its text.
	Excerpt string `json:"excerpt"`
}

// Units returns the unit of each request.
func (r Review) Units() []mission.Unit {
	units := make([]mission.Unit, len(r.Requests))
	for i, request := range r.Requests {
		units[i] = request.Unit
	}
	return units
}

// Review makes a unit of each unresolved thread on r's pull request, of each
// standing review that requests changes, and of each other comment that starts
// with "muster:". It changes nothing.
//
// Only the words of people who can write to the repository are taken. A thread
// that has its answer, or whose unit is in r, is taken again once such a person
// adds to it, as a unit with a new id.
//
// If the branch has no open pull request, the error matches both
// [mission.ErrInvalid] and [forge.ErrNotOpen].
func (p *Publisher) Review(ctx context.Context, r mission.Report) (Review, error) {
	d, err := p.discussion(ctx, r)
	if err != nil {
		return Review{}, err
	}
	review := Review{URL: d.URL, Requests: []Request{}, LeftOut: []LeftOut{}}
	answered := answeredUnits(d)
	for _, t := range d.Threads {
		if !t.Resolved {
			review.add(t, answeredCount(t, answered), r.Units)
		}
	}
	return review, nil
}

func (p *Publisher) discussion(ctx context.Context, r mission.Report) (forge.Discussion, error) {
	if r.Branch == "" {
		return forge.Discussion{}, invalid.Errorf("%w: the run has delivered nothing", forge.ErrNotOpen)
	}
	d, err := p.repo.Discussion(ctx, r.Branch)
	if errors.Is(err, forge.ErrNotOpen) {
		err = invalid.Wrap(err)
	}
	return d, err
}

// add takes a thread, of which so many comments are answered, or says why not.
func (r *Review) add(t forge.Thread, answered int, existing []mission.UnitReport) {
	leaveOut := func(c forge.Comment, reason string) {
		r.LeftOut = append(r.LeftOut, LeftOut{sourceOf(t, c), reason})
	}
	last := -1
	for i, c := range t.Comments {
		switch {
		case answerTo(c) != "":
		case c.Doubt == "":
			last = i
		case i >= answered:
			leaveOut(c, string(c.Doubt))
		}
	}
	if last < 0 {
		return
	}
	c := t.Comments[last]
	id := unitID(t, c)
	inRun := slices.IndexFunc(existing, func(u mission.UnitReport) bool { return u.ID == id })
	switch {
	case last < answered && t.Kind == forge.OnCode:
		leaveOut(c, "it has been answered: resolve the thread, or reply to ask for more")
	case last < answered:
		leaveOut(c, "it has been answered")
	case inRun >= 0:
		leaveOut(c, fmt.Sprintf("it is already the run's unit %s, which is %s", id, existing[inRun].Status))
	case t.Kind == forge.Remark && !strings.HasPrefix(strings.ToLower(strings.TrimSpace(c.Body)), summons):
		leaveOut(c, fmt.Sprintf("it is on no file and requests no changes: start it with %q to have it done", summons))
	default:
		// Its proofs will be the plan's guards, which pass before it does anything.
		unit := mission.Unit{ID: id, Prompt: prompt(t, answered, last), AlreadyPassing: mission.RunAnyway}
		r.Requests = append(r.Requests, Request{sourceOf(t, c), unit})
	}
}

func sourceOf(t forge.Thread, c forge.Comment) Source {
	return Source{URL: words.Line(c.URL, 500), Author: words.Line(c.Author, 100), Where: where(t), Excerpt: words.Line(c.Body, 100)}
}

func where(t forge.Thread) string {
	path := words.Line(t.Path, 500)
	switch {
	case t.Kind == forge.ChangeRequest:
		return "review"
	case t.Kind == forge.Remark:
		return "conversation"
	case t.Line == 0:
		return path
	case t.StartLine == 0 || t.StartLine == t.Line:
		return fmt.Sprintf("%s:%d", path, t.Line)
	}
	return fmt.Sprintf("%s:%d-%d", path, t.StartLine, t.Line)
}
