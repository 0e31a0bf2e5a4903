package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

const maxSubject = 72

// commits makes the commits of a run's units. It makes each once, since a clean
// pass is remembered by commit, and a second would differ by its time. For the same
// reason a commit is whole before its proofs run: one that was reworded or signed
// afterwards would have to be proved again.
type commits struct {
	repo repo.Repo
	run  string
	made sync.Map // of commitKey to ids.Commit
}

type commitKey struct {
	unit   ids.Unit
	tree   ids.Tree
	parent ids.Commit
}

// of returns the unit's commit of a tree.
func (c *commits) of(ctx context.Context, u *spec.Unit, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	return c.once(commitKey{u.ID, tree, parent}, func() (ids.Commit, error) { return c.repo.Commit(ctx, tree, parent, c.message(u)) })
}

// scratch returns a commit that is only to run proofs on.
func (c *commits) scratch(ctx context.Context, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	return c.once(commitKey{"", tree, parent}, func() (ids.Commit, error) { return c.repo.Commit(ctx, tree, parent, "Try with other tests\n") })
}

// like returns a person's commit, on another parent if need be.
func (c *commits) like(ctx context.Context, guest event.Change, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	return c.once(commitKey{guest.Unit, tree, parent}, func() (ids.Commit, error) { return c.repo.Recommit(ctx, guest.Snapshot, tree, parent) })
}

func (c *commits) once(key commitKey, write func() (ids.Commit, error)) (ids.Commit, error) {
	if commit, ok := c.made.Load(key); ok {
		return commit.(ids.Commit), nil
	}
	commit, err := write()
	if err != nil {
		return "", err
	}
	winner, _ := c.made.LoadOrStore(key, commit)
	return winner.(ids.Commit), nil
}

// message is the commit message of a unit. Other workers can read the log, so
// that of a local unit leaves its task out.
func (c *commits) message(u *spec.Unit) string {
	name := u.ID.Name()
	subject := name
	if !u.Local {
		subject += ": " + strings.Join(strings.FieldsFunc(text.FirstLine(u.Task()), unicode.IsControl), " ")
	}
	if runes := []rune(subject); len(runes) > max(maxSubject, len(name)) {
		subject = string(runes[:max(maxSubject-1, len(name))]) + "…"
	}
	var message strings.Builder
	fmt.Fprintf(&message, "%s\n\nMuster-Unit: %s\nMuster-Run: %s\nMuster-Spec: %s\n", subject, name, c.run, u.Mission.Graph.Hash)
	for _, proof := range u.Proofs {
		switch {
		case u.Local:
			proof = "sha256:" + spec.Sum([]byte(proof))
		case strings.ContainsFunc(proof, unicode.IsControl):
			proof = strconv.Quote(proof) // a trailer is one line
		}
		fmt.Fprintf(&message, "Muster-Proof: %s\n", proof)
	}
	return message.String()
}
