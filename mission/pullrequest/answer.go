package pullrequest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/workspace/forge"
)

// maxSummary is how many bytes of an agent's summary an answer quotes.
const maxSummary = 4 << 10

// Answer is a reply that was posted.
type Answer struct {
	Unit string `json:"unit"`
	// Commit is empty if the unit changed nothing.
	Commit string `json:"commit,omitempty"`
	URL    string `json:"url"`
}

// Answer replies to the thread of each delivered unit of r that came from
// [Publisher.Review], with its commit. Resolving it is left to the reviewer.
//
// A unit is answered once, so call Answer after any run or resume: it makes no
// request if r has no such unit. It returns what it posted, also with an error.
// Its errors are those of Review.
func (p *Publisher) Answer(ctx context.Context, r mission.Report) ([]Answer, error) {
	done := slices.DeleteFunc(slices.Clone(r.Units), func(u mission.UnitReport) bool {
		return !reviewUnit.MatchString(u.ID) || u.Status != mission.Delivered && u.Status != mission.Skipped
	})
	if len(done) == 0 {
		return nil, nil
	}
	d, err := p.discussion(ctx, r)
	if err != nil {
		return nil, err
	}
	answered := answeredUnits(d)
	var posted []Answer
	for _, u := range done {
		i := slices.IndexFunc(d.Threads, func(t forge.Thread) bool { return strings.HasPrefix(u.ID, unitPrefix(t)) })
		if i < 0 || answered[u.ID] { // a thread may have been deleted
			continue
		}
		url, err := p.repo.Reply(ctx, d.Threads[i], reply(d.Threads[i], u))
		if err != nil {
			return posted, err
		}
		answered[u.ID] = true
		posted = append(posted, Answer{Unit: u.ID, Commit: u.Commit, URL: words.Line(url, 500)})
	}
	return posted, nil
}

// reply is an answer's Markdown. The model's words are in a code block, where
// they can neither mention a person, refer to an issue nor be markup.
func reply(t forge.Thread, u mission.UnitReport) string {
	var b strings.Builder
	b.WriteString(marker(u.ID) + "\n")
	if t.Kind != forge.OnCode {
		fmt.Fprintf(&b, "In reply to %s\n\n", t.Comments[0].URL)
	}
	if u.Commit == "" {
		b.WriteString("Muster changed nothing for this.\n")
	} else {
		fmt.Fprintf(&b, "Muster addressed this in %s.\n", u.Commit)
	}
	if u.NeedsReader() {
		b.WriteString("\n**The change is contested, and only a model has read it.** The pull request's description says why.\n")
	}
	if summary := strings.TrimSpace(words.Clean(u.Summary)); summary != "" {
		fmt.Fprintf(&b, "\nThe agent's summary:\n\n%s", text.Fenced(words.Clip(summary, maxSummary)))
	}
	return b.String()
}
