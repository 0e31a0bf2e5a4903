package swarm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/fault"
)

// ErrInvalid is in the chain of every error about a spec's content.
var ErrInvalid = errors.New("invalid spec")

func invalid(err error) error { return fault.Errorf(fault.Code, "%w: %w", ErrInvalid, err) }

// Validate reports empty and duplicate IDs, unknown needs and tiers, negative
// limits, and a cycle. [Run] makes the same checks.
func (s Spec) Validate() error {
	_, err := newGraph(s)
	return err
}

func (s Spec) checkVersion() error {
	if s.Version > SpecVersion {
		return invalid(fmt.Errorf("its format is version %d and this build reads up to %d; upgrade Muster", s.Version, SpecVersion))
	}
	return nil
}

// graph is a valid spec, indexed. A task is known by its place in the spec.
type graph struct {
	spec  Spec
	index map[string]int32
	order []int32 // every task after its needs
	// The tasks that need task i are edges[first[i]:first[i+1]].
	first, edges []int32
}

func (g *graph) children(i int32) []int32 { return g.edges[g.first[i]:g.first[i+1]] }

func newGraph(spec Spec) (*graph, error) {
	if err := spec.checkVersion(); err != nil {
		return nil, err
	}
	const shown = 20
	var problems []error
	total := 0
	report := func(format string, args ...any) {
		total++
		if total <= shown {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	if !utf8.ValidString(spec.ID) || !utf8.ValidString(spec.Hash) {
		report("its id or hash is %w", errNotUTF8)
	}
	n := len(spec.Tasks)
	g := &graph{spec: spec, index: make(map[string]int32, n), first: make([]int32, n+1)}
	edges := 0
	for i := range spec.Tasks {
		t := &spec.Tasks[i]
		edges += len(t.Needs)
		known := len(g.index)
		g.index[t.ID] = int32(i)
		switch {
		case t.ID == "":
			report("task %d has no id", i+1)
		case len(g.index) == known:
			report("two tasks have the id %q; rename one", t.ID)
		case !utf8.ValidString(t.ID):
			report("the id %q is %w", t.ID, errNotUTF8)
		}
		if t.Tier != "" && !t.Tier.Valid() {
			report("task %q has the tier %q; use T0 to T4", t.ID, t.Tier)
		}
		if t.Attempts < 0 || t.Timeout < 0 {
			report("task %q has negative attempts or a negative timeout; use 0 for the default", t.ID)
		}
	}
	needs := make([]int32, 0, edges)
	for i := range spec.Tasks {
		for _, id := range spec.Tasks[i].Needs {
			j, ok := g.index[id]
			if !ok {
				report("task %q needs %q, which is not in the spec", spec.Tasks[i].ID, id)
			}
			needs = append(needs, j)
		}
	}
	if total > shown {
		problems = append(problems, fmt.Errorf("and %d more", total-shown))
	}
	if total > 0 {
		return nil, invalid(errors.Join(problems...))
	}
	g.link(needs)
	if err := g.sort(); err != nil {
		return nil, invalid(err)
	}
	return g, nil
}

// link reverses the edges. needs holds the needs of all tasks, in order.
func (g *graph) link(needs []int32) {
	for _, j := range needs {
		g.first[j+1]++
	}
	for i := range g.spec.Tasks {
		g.first[i+1] += g.first[i]
	}
	g.edges = make([]int32, len(needs))
	next := slices.Clone(g.first)
	for i := range g.spec.Tasks {
		count := len(g.spec.Tasks[i].Needs)
		for _, j := range needs[:count] {
			g.edges[next[j]] = int32(i)
			next[j]++
		}
		needs = needs[count:]
	}
}

func (g *graph) sort() error {
	tasks := g.spec.Tasks
	unmet := make([]int32, len(tasks))
	g.order = make([]int32, 0, len(tasks))
	for i := range tasks {
		unmet[i] = int32(len(tasks[i].Needs))
		if unmet[i] == 0 {
			g.order = append(g.order, int32(i))
		}
	}
	for k := 0; k < len(g.order); k++ {
		for _, child := range g.children(g.order[k]) {
			unmet[child]--
			if unmet[child] == 0 {
				g.order = append(g.order, child)
			}
		}
	}
	if len(g.order) == len(tasks) {
		return nil
	}
	// Each task that is left needs another that is left, so a walk must loop.
	var walk []string
	seen := map[string]int{}
	for t := &tasks[slices.IndexFunc(unmet, func(n int32) bool { return n > 0 })]; ; {
		walk = append(walk, t.ID)
		if at, ok := seen[t.ID]; ok {
			walk = walk[at:]
			if len(walk) > 50 {
				walk = append(walk[:48], fmt.Sprintf("(%d more)", len(walk)-49), t.ID)
			}
			return fmt.Errorf("the needs form a cycle: %s; remove one of them", strings.Join(walk, " -> "))
		}
		seen[t.ID] = len(walk) - 1
		need := slices.IndexFunc(t.Needs, func(id string) bool { return unmet[g.index[id]] > 0 })
		t = &tasks[g.index[t.Needs[need]]]
	}
}
