package mission_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/mission"
)

func makes(id, text string, needs ...string) mission.Unit {
	u := asks(id, fmt.Sprintf("echo %s > %s.txt", text, id), "test -s "+id+".txt")
	u.Needs = needs
	return u
}

func TestCacheIgnoresOrder(t *testing.T) {
	r := newRig(t, nil)
	worker := r.shellAgent()
	var forward, backward mission.Options
	for i := range 5 {
		forward.Units = append(forward.Units, makes(fmt.Sprint("u", i), "x"))
		backward.Units = append(backward.Units, makes(fmt.Sprint("u", 4-i), "x"))
	}
	r.cfg.Parallel = 1
	r.deliver(forward)
	assert.Len(t, worker.called(), 5)
	for _, u := range r.deliver(backward).Units {
		assert.True(t, u.Cached, u.ID)
	}
	assert.Empty(t, worker.called())
}

func TestOnlyWhatChangedIsPaidAgain(t *testing.T) {
	r := newRig(t, nil)
	worker := r.shellAgent()
	var opts mission.Options
	for i := range 60 { // twenty chains of three
		u := makes(fmt.Sprint("u", i), "x")
		if i%3 > 0 {
			u.Needs = []string{fmt.Sprint("u", i-1)}
		}
		opts.Units = append(opts.Units, u)
	}
	r.deliver(opts)
	assert.Len(t, worker.called(), 60)

	opts.Units[30] = makes("u30", "y")
	r.Commit("Move the base", map[string]string{"NEWS": "news\n"})
	report := r.deliver(opts)
	assert.Equal(t, map[string]int{"u30": 1, "u31": 1, "u32": 1}, worker.called(), "u31 made the same patch again, but u32 builds on u30 too")
	assert.Equal(t, "changed since it was last delivered: the patches that u31 needs", report.Units[32].CacheMiss)
	assert.Equal(t, "changed since it was last delivered: its prompt", report.Units[30].CacheMiss)
	assert.Equal(t, "changed since it was last delivered: the patch of u30", report.Units[31].CacheMiss)
	assert.Len(t, r.Files(report.Branch), 62)
}

func TestCacheMisses(t *testing.T) {
	for name, change := range map[string]func(r *rig){
		"owner":      func(r *rig) { r.cfg.Owner = "other" },
		"repository": func(r *rig) { r.cfg.Repo = r.Bare().Dir },
		"goal":       func(r *rig) { r.cfg.Goal = "Something else." },
		"contract":   func(r *rig) { r.cfg.Contract = "Be brief." },
		"no cache":   func(r *rig) { r.cfg.NoCache = true },
		"conflict":   func(r *rig) { r.Commit("Clash", map[string]string{"a.txt": "other\n"}) },
		"stale":      func(r *rig) { r.Commit("Change the input", map[string]string{"input": "2\n"}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"input": "1\n"})
			worker := r.shellAgent()
			u := asks("a", "cp input a.txt", "cmp input a.txt")
			u.Attempts = 1
			opts := mission.Options{Units: []mission.Unit{u}}
			r.deliver(opts)
			change(r)
			again := r.deliver(opts).Units[0]
			assert.Equal(t, map[string]int{"a": 2}, worker.called())
			assert.False(t, again.Cached)
			assert.NotEmpty(t, again.CacheMiss)
		})
	}
}

func TestNoCacheWritesNothing(t *testing.T) {
	r := newRig(t, nil)
	worker, opts := r.shellAgent(), mission.Options{Units: []mission.Unit{makes("a", "x")}}
	r.cfg.NoCache = true
	r.deliver(opts)
	r.cfg.NoCache = false
	r.deliver(opts)
	assert.Equal(t, map[string]int{"a": 2}, worker.called())
}
