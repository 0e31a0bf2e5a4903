package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/workspace"
)

// patchFormat is in every key, so an entry of another format is never found.
const patchFormat = "muster patch 1"

// keyParts are the inputs of a unit's key, each a digest under a name for people.
type keyParts map[string]string

// patchKey is where a unit's patch is cached. The parts of its latest key are
// kept as well, under its name alone, to explain a miss.
type patchKey struct {
	parts         keyParts
	patch, latest string
}

// key covers what the agent's work depends on. It leaves out the base and the
// order of landing, since a hit passes every gate again.
func (x *execution) key(ctx context.Context, u *Unit) (k patchKey, err error) {
	settings := u.Args
	settings.Proofs, settings.Timeout = nil, 0
	k.parts = keyParts{
		"its prompt":   digest([]byte(u.Task.Prompt)),
		"its proofs":   digest(encode(u.Args.Proofs)),
		"its settings": digest(append(encode(settings), u.Task.Tier...)),
		"its model":    digest([]byte(u.Task.Model)),
		"the agent":    digest([]byte(x.profile.Name)),
		"the goal":     digest([]byte(x.cfg.Meta.Goal)),
		"the contract": digest([]byte(x.cfg.Meta.Contract)),
	}
	if err := x.addNeeds(ctx, u.Needs, k.parts, map[*land.Unit]bool{}); err != nil {
		return k, err
	}
	scope := struct {
		Repo, Owner, Unit string
		Parts             keyParts
	}{Repo: x.cfg.Repo.ID(), Owner: x.cfg.Meta.Owner, Unit: u.Name}
	if k.latest, err = cache.Key(patchFormat, scope); err != nil {
		return k, err
	}
	scope.Parts = k.parts
	k.patch, err = cache.Key(patchFormat, scope)
	return k, err
}

// addNeeds adds the patch of each need. One that has none, such as a milestone,
// stands for its own needs.
func (x *execution) addNeeds(ctx context.Context, needs []*land.Unit, parts keyParts, seen map[*land.Unit]bool) error {
	for _, need := range needs {
		if seen[need] {
			continue
		}
		seen[need] = true
		var err error
		if entry, ok := x.queue.Entry(need.ID); ok {
			parts["the patch of "+x.m.byTask[need.ID].Name], err = x.patchID(ctx, entry.Patch)
		} else {
			err = x.addNeeds(ctx, need.Needs, parts, seen)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) patchID(ctx context.Context, p land.Patch) (string, error) {
	e.mu.Lock()
	id, ok := e.patchIDs[p.Snapshot]
	e.mu.Unlock()
	if ok {
		return id, nil
	}
	id, err := e.cfg.Repo.PatchID(ctx, p.From, p.Snapshot)
	if err == nil {
		e.mu.Lock()
		e.patchIDs[p.Snapshot] = id
		e.mu.Unlock()
	}
	return id, err
}

// fromCache returns the unit's cached patch on the attempt's starting commit.
// On a miss, it notes why.
func (t *attempt) fromCache(ctx context.Context) (work journal.Work, hit bool, err error) {
	if t.cfg.Cache == nil {
		t.CacheMiss = "the cache is off"
		return work, false, nil
	}
	key, err := t.key(ctx, t.u)
	if err != nil {
		return work, false, err
	}
	patch, ok, err := t.cfg.Cache.Get(ctx, key.patch)
	if !ok || err != nil { // a cache that fails is a miss
		t.CacheMiss = t.whyMissed(ctx, key)
		return work, false, ctx.Err()
	}
	tree, err := t.cfg.Repo.ApplyPatch(ctx, t.From, patch)
	if errors.Is(err, workspace.ErrPatch) {
		t.CacheMiss = "its cached patch no longer applies"
		return work, false, nil
	}
	if err != nil {
		return work, false, err
	}
	commit, err := t.commitTree(ctx, tree, t.From)
	if err != nil || commit == t.From {
		t.CacheMiss = "its cached patch changes nothing"
		return work, false, err
	}
	work, err = t.inspect(ctx, commit)
	if redo, ok := errors.AsType[*swarm.Redo](err); ok {
		t.CacheMiss = "its cached patch no longer holds: " + redo.Feedback
		return work, false, nil
	}
	work.Cached, work.Reused = true, true
	return work, err == nil, err
}

func (t *attempt) whyMissed(ctx context.Context, key patchKey) string {
	var was keyParts
	if data, ok, err := t.cfg.Cache.Get(ctx, key.latest); !ok || err != nil || json.Unmarshal(data, &was) != nil {
		return "it has not been delivered before"
	}
	names := union(slices.Sorted(maps.Keys(key.parts)), slices.Sorted(maps.Keys(was)))
	names = slices.DeleteFunc(names, func(name string) bool { return was[name] == key.parts[name] })
	if len(names) == 0 {
		return "its patch is no longer in the cache"
	}
	return "changed since it was last delivered: " + strings.Join(names, ", ")
}

// cachePatches stores the patches of the prompt units that were delivered.
func (x *execution) cachePatches(ctx context.Context) error {
	if x.cfg.Cache == nil {
		return nil
	}
	_, entries := x.queue.Checked()
	for ; x.cached < len(entries); x.cached++ {
		entry := entries[x.cached]
		if u := x.m.byTask[entry.Unit]; u != nil && u.prompted() && !entry.Cached {
			if err := x.cachePatch(ctx, u, entry.Patch); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				x.cached = len(entries)
				return x.warn(ctx, fmt.Sprintf("the patch of %s, and those after it, were not cached: %v", u.Name, err))
			}
		}
	}
	return nil
}

func (x *execution) cachePatch(ctx context.Context, u *Unit, p land.Patch) error {
	key, err := x.key(ctx, u)
	if err != nil {
		return err
	}
	patch, err := x.cfg.Repo.Patch(ctx, p.From, p.Snapshot)
	if err != nil {
		return err
	}
	if err := x.cfg.Cache.Put(ctx, key.patch, patch); err != nil {
		return err
	}
	return x.cfg.Cache.Put(ctx, key.latest, encode(key.parts))
}
