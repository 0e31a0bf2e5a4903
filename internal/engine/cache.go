package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// patchFormat is in every key, so an entry of another format is never found.
const patchFormat = "muster patch 1"

// patchCache keeps the patches of a mission's prompt units for later runs.
type patchCache struct {
	engine  *Engine
	mission *spec.Mission
	// failed says that a patch could not be stored, after which none is.
	failed atomic.Bool

	mu       sync.Mutex
	lineages map[ids.Commit]lineage // by a unit's commit on the line
}

func newPatchCache(e *Engine, m *spec.Mission) *patchCache {
	return &patchCache{engine: e, mission: m, lineages: map[ids.Commit]lineage{}}
}

// keyParts are the inputs of a unit's key, each a digest under a name for people.
type keyParts map[string]string

// patchKey is where a unit's patch is cached. The parts of its latest key are
// kept as well, under its name alone, to explain a miss.
type patchKey struct {
	parts                           keyParts
	patch, summary, message, latest string
}

// lineage digests a landed unit's own patch, and all the patches that it needs
// at any depth. The second is empty if there are none.
type lineage struct{ patch, under string }

// key covers what the agent's work depends on. It leaves out the base and the
// order of landing, since a hit passes every gate again.
func (c *patchCache) key(ctx context.Context, u *spec.Unit) (k patchKey, err error) {
	cfg := c.engine.cfg
	k.parts = u.PatchInputs()
	k.parts["the agent"] = spec.Sum([]byte(c.engine.profile.Name))
	k.parts["the goal"] = spec.Sum([]byte(cfg.Run.Goal))
	k.parts["the contract"] = spec.Sum([]byte(cfg.Run.Contract))
	if len(c.mission.Env) > 0 {
		k.parts["the plan's env"] = spec.Sum(spec.Marshal(c.mission.Env))
	}
	if err := c.addNeeds(ctx, u, k.parts, map[*spec.Unit]bool{}); err != nil {
		return k, err
	}
	scope := struct {
		Repo, Owner, Unit string
		Parts             keyParts
	}{Repo: cfg.Repo.Store.ID(), Owner: cfg.Run.Owner, Unit: u.ID.Name()}
	k.latest, err = cache.Key(patchFormat, scope)
	if err != nil {
		return k, err
	}
	scope.Parts = k.parts
	k.patch, err = cache.Key(patchFormat, scope)
	k.summary = spec.Sum([]byte("the summary of " + k.patch))
	k.message = spec.Sum([]byte("the message of " + k.patch))
	return k, err
}

// addNeeds adds the lineage of each of u's needs. One that has no patch, such as
// a milestone, stands for its own needs.
func (c *patchCache) addNeeds(ctx context.Context, u *spec.Unit, parts keyParts, seen map[*spec.Unit]bool) error {
	for _, need := range u.Needs {
		if seen[need] {
			continue
		}
		seen[need] = true
		entry, landed := c.engine.queue.Entry(need.ID)
		if !landed || entry.Empty() {
			if err := c.addNeeds(ctx, need, parts, seen); err != nil {
				return err
			}
			continue
		}
		l, err := c.lineage(ctx, need, entry)
		if err != nil {
			return err
		}
		parts["the patch of "+need.ID.Name()] = l.patch
		if l.under != "" {
			parts["the patches that "+need.ID.Name()+" needs"] = l.under
		}
	}
	return nil
}

func (c *patchCache) lineage(ctx context.Context, u *spec.Unit, entry event.Entry) (l lineage, err error) {
	c.mu.Lock()
	l, known := c.lineages[entry.Commit]
	c.mu.Unlock()
	if known {
		return l, nil
	}
	l.patch, err = c.engine.cfg.Repo.PatchID(ctx, entry.From, entry.Snapshot)
	if err != nil {
		return l, err
	}
	under := keyParts{}
	if err := c.addNeeds(ctx, u, under, map[*spec.Unit]bool{}); err != nil {
		return l, err
	}
	if len(under) > 0 {
		l.under = spec.Sum(spec.Marshal(under))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lineages[entry.Commit] = l
	return l, nil
}

// fromCache returns the unit's cached patch on the attempt's starting commit.
// On a miss, it notes why.
func (w *worker) fromCache(ctx context.Context) (change event.Change, hit bool, err error) {
	cfg := w.x.engine.cfg
	miss := func(why string) (event.Change, bool, error) {
		w.cacheMiss = why
		return event.Change{}, false, ctx.Err()
	}
	if cfg.Cache == nil {
		return miss("the cache is off")
	}
	key, err := w.x.patches.key(ctx, w.unit)
	if err != nil {
		return change, false, err
	}
	patch, found, err := cfg.Cache.Get(ctx, key.patch)
	if !found || err != nil { // a cache that fails is a miss
		return miss(w.x.patches.whyMissed(ctx, key))
	}
	tree, err := cfg.Repo.ApplyPatch(ctx, w.start.From, patch)
	if errors.Is(err, objects.ErrPatch) {
		return miss("its cached patch no longer applies")
	}
	if err != nil {
		return change, false, err
	}
	byAgent, _, _ := cfg.Cache.Get(ctx, key.message) // the patch serves without it
	change, err = w.changeTo(ctx, tree, string(byAgent))
	if err != nil {
		return change, false, err
	}
	if change.Empty() {
		return miss("its cached patch changes nothing")
	}
	change.Cached = true
	change.Reused = true
	change, refused, err := w.screen(ctx, change)
	if refused != nil {
		refused.Change.Cached = true
		return miss(attempt.After(w.unit, *refused).Retry.CacheMiss)
	}
	if err != nil {
		return change, false, err
	}
	if summary, _, _ := cfg.Cache.Get(ctx, key.summary); len(summary) > 0 { // the patch serves without it
		err = w.x.engine.record(ctx, event.Said{Unit: w.unit.ID, Summary: string(summary)})
	}
	return change, err == nil, err
}

func (c *patchCache) whyMissed(ctx context.Context, key patchKey) string {
	var was keyParts
	data, found, err := c.engine.cfg.Cache.Get(ctx, key.latest)
	if !found || err != nil || json.Unmarshal(data, &was) != nil {
		return "it has not been delivered before"
	}
	names := spec.Union(slices.Sorted(maps.Keys(key.parts)), slices.Sorted(maps.Keys(was)))
	names = slices.DeleteFunc(names, func(name string) bool { return was[name] == key.parts[name] })
	if len(names) == 0 {
		return "its patch is no longer in the cache"
	}
	return "changed since it was last delivered: " + strings.Join(names, ", ")
}

// storeLanded stores the patch of a prompt unit that has just landed. Should a full
// check fault it, a later run loses only the time to find that out again.
func (c *patchCache) storeLanded(ctx context.Context, u *spec.Unit) error {
	entry, landed := c.engine.queue.Entry(u.ID)
	if c.engine.cfg.Cache == nil || !landed || !u.IsPrompt() || entry.Cached || entry.Empty() || c.failed.Load() {
		return nil
	}
	err := c.store(ctx, u, entry.Change)
	if err == nil || c.failed.Swap(true) {
		return nil
	}
	return c.engine.record(ctx, event.Warning{Message: fmt.Sprintf("the patch of %s, and those after it, were not cached: %v", u.ID.Name(), err)})
}

// store caches the agent's own part of a change. Setup adds its part again on a hit.
func (c *patchCache) store(ctx context.Context, u *spec.Unit, change event.Change) error {
	cfg := c.engine.cfg
	key, err := c.key(ctx, u)
	if err != nil {
		return err
	}
	change.Snapshot, err = c.engine.withoutGenerated(ctx, change)
	if err != nil {
		return err
	}
	patch, err := cfg.Repo.Patch(ctx, change.From, change.Snapshot)
	if err != nil {
		return err
	}
	state := c.engine.stateOf(u)
	if change.Message != "" || state.Retried {
		if err := cfg.Cache.Put(ctx, key.message, []byte(change.Message)); err != nil {
			return err
		}
	}
	if state.Summary != "" || state.Retried {
		if err := cfg.Cache.Put(ctx, key.summary, []byte(state.Summary)); err != nil {
			return err
		}
	}
	if err := cfg.Cache.Put(ctx, key.patch, patch); err != nil {
		return err
	}
	return cfg.Cache.Put(ctx, key.latest, spec.Marshal(key.parts))
}
