package land

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
)

// rig is a queue on a repository in memory. A tree is a set of files, spelled as
// its id, and a change only adds files. Two changes that add one file conflict.
//
// A proof is a list of words: "a" needs the file a, and "!a" needs it absent.
type rig struct {
	t       *testing.T
	mission *spec.Mission
	queue   *Queue
	// sway, if set, may overrule a run's true verdict.
	sway func(r Run, files []string, passes bool) bool

	mu     sync.Mutex
	trees  map[ids.Commit]ids.Tree
	runs   []Run
	events []event.Payload
}

const base ids.Commit = "base"

// unit is one of a rig's mission. Without a command it is a milestone.
type unit struct {
	name, proof       string
	needs, supersedes []string
	milestone, effect bool
}

func newRig(t *testing.T, guard string, units ...unit) *rig {
	m := &spec.Mission{ID: "m"}
	if guard != "" {
		m.Guards = []string{guard}
	}
	named := map[string]*spec.Unit{}
	for _, u := range units {
		made := &spec.Unit{ID: m.ID.Unit(u.name), Proofs: []string{u.proof}, Settings: spec.Settings{Access: job.Access{Network: u.effect}}}
		if !u.milestone {
			made.Command = "work"
		}
		for _, need := range slices.Concat(u.needs, u.supersedes) {
			made.Needs = append(made.Needs, named[need])
		}
		for _, other := range u.supersedes {
			made.Supersedes = append(made.Supersedes, m.ID.Unit(other))
		}
		named[u.name] = made
		m.Units = append(m.Units, made)
	}
	graph, err := m.Encode()
	require.NoError(t, err)
	r := &rig{t: t, trees: map[ids.Commit]ids.Tree{base: ""}}
	r.mission, err = spec.Decode(graph, nil)
	require.NoError(t, err)
	r.restart()
	return r
}

// restart makes a new queue from the records alone.
func (r *rig) restart() {
	line := Line{Base: base}
	for _, payload := range r.events {
		switch e := payload.(type) {
		case event.Moved:
			line.Move(e)
		case event.Checked:
			line.Check(e)
		}
	}
	r.queue = New(Config{
		Git: r, Parallel: 4, Commit: r.commit, Prove: r.prove, Record: r.record,
		Missions: func() spec.Missions { return spec.Missions{r.mission} },
	}, line)
}

func (r *rig) Tree(_ context.Context, commit ids.Commit) (ids.Tree, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trees[commit], nil
}

func (r *rig) files(commit ids.Commit) []string {
	tree, _ := r.Tree(r.t.Context(), commit)
	return strings.Fields(string(tree))
}

func treeOf(lists ...[]string) ids.Tree {
	files := map[string]bool{}
	for _, file := range slices.Concat(lists...) {
		files[file] = true
	}
	return ids.Tree(strings.Join(slices.Sorted(maps.Keys(files)), " "))
}

func (r *rig) Merge(_ context.Context, onto, from, to ids.Commit) (tree ids.Tree, conflicts []string, err error) {
	added := slices.DeleteFunc(r.files(to), func(file string) bool { return slices.Contains(r.files(from), file) })
	for _, file := range added {
		if slices.Contains(r.files(onto), file) {
			conflicts = append(conflicts, file)
		}
	}
	return treeOf(r.files(onto), added), conflicts, nil
}

func (r *rig) commit(_ context.Context, c event.Change, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	unit := c.Unit
	r.mu.Lock()
	defer r.mu.Unlock()
	commit := ids.Commit(fmt.Sprintf("%s+%s(%s)", parent, unit.Name(), tree))
	r.trees[commit] = tree
	return commit, nil
}

func (r *rig) prove(_ context.Context, run Run) (Verdict, error) {
	files, passes := r.files(run.Commit), true
	for word := range strings.FieldsSeq(run.Proof.Command) {
		file, absent := strings.CutPrefix(word, "!")
		passes = passes && slices.Contains(files, file) != absent
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs = append(r.runs, run)
	if r.sway != nil {
		passes = r.sway(run, files, passes)
	}
	if passes {
		return Verdict{}, nil
	}
	return Verdict{Failure: &event.Failure{Proof: run.Proof, Owner: run.Owner, Reason: "red"}}, nil
}

func (r *rig) record(_ context.Context, p event.Payload) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, p)
	return nil
}

// work returns a change of the unit that adds the files to the tip.
func (r *rig) work(name string, files ...string) event.Change {
	line := r.queue.Line()
	c := event.Change{Unit: r.mission.ID.Unit(name), From: line.Tip(), Snapshot: line.Tip(), Epoch: line.Epoch()}
	if len(files) > 0 {
		c.Snapshot, _ = r.commit(r.t.Context(), c, treeOf(r.files(c.From), files), c.From)
	}
	return c
}

// land lands changes that must land, one after another.
func (r *rig) land(changes ...event.Change) {
	r.t.Helper()
	for _, c := range changes {
		require.Nil(r.t, r.try(c), c.Unit)
	}
}

func (r *rig) try(c event.Change) *event.Rejection {
	r.t.Helper()
	rejection, err := r.queue.Land(r.t.Context(), c)
	require.NoError(r.t, err)
	return rejection
}

// batch lands changes as one batch, and returns the rejections by unit.
func (r *rig) batch(changes ...event.Change) map[string]*event.Rejection {
	rejected := map[string]*event.Rejection{}
	require.NoError(r.t, r.queue.landBatch(r.t.Context(), changes, true, func(unit ids.Unit, rejection *event.Rejection) {
		if rejection != nil {
			rejected[unit.Name()] = rejection
		}
	}))
	return rejected
}

// check runs a full check that must pass, and returns the units on the line.
func (r *rig) check() []string {
	r.t.Helper()
	_, err := r.queue.Check(r.t.Context())
	require.NoError(r.t, err)
	names := []string{}
	for _, e := range r.queue.Line().Entries {
		names = append(names, e.Unit.Name())
	}
	return names
}

// blamed returns the proof that each evicted unit broke, or "" if it only fell with another.
func (r *rig) blamed() map[string]string {
	blamed := map[string]string{}
	for _, m := range recorded[event.Moved](r) {
		for _, e := range m.Evicted {
			blamed[e.Unit.Name()] = ""
			if e.Broke != nil {
				blamed[e.Unit.Name()] = e.Broke.Proof.Command
			}
		}
	}
	return blamed
}

func recorded[T event.Payload](r *rig) (list []T) {
	for _, payload := range r.events {
		if e, ok := payload.(T); ok {
			list = append(list, e)
		}
	}
	return list
}

// own returns units that each have the file of their name for a proof.
func own(names ...string) (units []unit) {
	for _, name := range names {
		units = append(units, unit{name: name, proof: name})
	}
	return units
}
