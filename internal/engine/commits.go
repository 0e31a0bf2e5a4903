package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/muster/muster/internal/message"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// commits makes the commits of a run's units. It makes each once, since a clean
// pass is remembered by commit, and a second would differ by its time. For the same
// reason a commit is whole before its proofs run: one that was reworded or signed
// afterwards would have to be proved again.
type commits struct {
	repo repo.Repo
	run  event.Created
	made sync.Map // of commitKey to ids.Commit

	reading sync.Mutex
	known   *message.Style
}

// commitKey has either signs, or what a commit is made of.
type commitKey struct {
	signs   ids.Commit
	unit    ids.Unit
	byAgent string
	tree    ids.Tree
	parent  ids.Commit
}

// style returns that of the log which the run starts from.
func (c *commits) style(ctx context.Context) (message.Style, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.known == nil {
		subjects, err := c.repo.Subjects(ctx, cmp.Or(c.run.SnapshotOf, c.run.Base), message.LogDepth)
		if err != nil {
			return message.Style{}, err
		}
		c.known = new(message.StyleOf(subjects))
	}
	return *c.known, nil
}

// of returns the unit's commit of a tree, with no signature yet. byAgent is its agent's message, if any.
func (c *commits) of(ctx context.Context, u *spec.Unit, byAgent string, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	return c.once(commitKey{unit: u.ID, byAgent: byAgent, tree: tree, parent: parent}, func() (ids.Commit, error) {
		style, err := c.style(ctx)
		if err != nil {
			return "", err
		}
		return c.repo.Commit(ctx, tree, parent, style.Write(u, byAgent, c.run.Run))
	})
}

// signed returns a commit as it may land: signed, if the user's are.
func (c *commits) signed(ctx context.Context, commit ids.Commit) (ids.Commit, error) {
	if c.repo.Store.Signing() == "" {
		return commit, nil
	}
	return c.once(commitKey{signs: commit}, func() (ids.Commit, error) {
		signed, err := c.repo.Store.Sign(ctx, string(commit))
		return ids.Commit(signed), err
	})
}

// scratch returns a commit that is only to run proofs on.
func (c *commits) scratch(ctx context.Context, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	return c.once(commitKey{tree: tree, parent: parent}, func() (ids.Commit, error) { return c.repo.Commit(ctx, tree, parent, "Try with other tests\n") })
}

// like returns a person's commit, on another parent if need be.
func (c *commits) like(ctx context.Context, guest event.Change, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	return c.once(commitKey{unit: guest.Unit, tree: tree, parent: parent}, func() (ids.Commit, error) { return c.repo.Recommit(ctx, guest.Snapshot, tree, parent) })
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
