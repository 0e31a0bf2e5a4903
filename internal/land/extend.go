package land

import (
	"context"
	"slices"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// extension builds a stretch of the line out of changes. It changes
// nothing that others can see.
type extension struct {
	cfg      Config
	evidence *evidence
	built    span
	rejected []event.Rejection
	// gone are the units whose dependents cannot stay.
	gone map[ids.Unit]bool
	// unproved leaves the proofs to the full check.
	unproved bool
}

func newExtension(e *evidence, base ids.Commit) *extension {
	return &extension{cfg: e.queue.cfg, evidence: e, built: span{base: base}, gone: map[ids.Unit]bool{}}
}

// extend lands every change that can land. A batch that fails is cut at the
// change that broke it; those before that one must then prove themselves, before
// it is judged on top of them.
func (x *extension) extend(ctx context.Context, pending []event.Change) error {
	var sizes []int // of the next batches; after them, all that is left
	for len(pending) > 0 {
		size := len(pending)
		if len(sizes) > 0 {
			size = min(sizes[0], size)
			sizes = sizes[1:]
		}
		batch, postponed, err := x.stack(ctx, pending[:size])
		if err != nil {
			return err
		}
		pending = append(postponed, pending[size:]...)
		var proofs dueList
		if !x.unproved {
			proofs.addEntries(x.cfg.Missions(), batch.entries, 0, everyUnit)
		}
		b, err := x.evidence.findBreach(ctx, batch, proofs.list, false)
		if err != nil {
			return err
		}
		if b == nil {
			x.built.entries = append(x.built.entries, batch.entries...)
			continue
		}
		if len(batch.entries) == 1 {
			// Its proofs passed on its snapshot, and fail twice here.
			x.reject(event.Rejection{Change: batch.entries[0].Change, Broke: b.failure})
			continue
		}
		b, err = x.evidence.blame(ctx, batch, b)
		if err != nil {
			return err
		}
		pending = append(changesOf(batch.entries), pending...)
		sizes = cutAt(batch, b)
	}
	return nil
}

// cutAt returns the sizes of the batches to try in place of one that failed: all
// before the suspect, then the suspect alone. With no breach the proof was
// flaky, and the batch is tried again whole.
func cutAt(batch span, b *breach) []int {
	if b == nil {
		return []int{len(batch.entries)}
	}
	suspect := b.culprit
	if suspect == nobody {
		suspect = batch.firstSuspect(b.due) // the proof now fails wherever it applies
	}
	return slices.DeleteFunc([]int{suspect, 1}, func(n int) bool { return n == 0 })
}

// stack commits the changes one upon another. One that conflicts with an
// unproven one is postponed, with its dependents, as that one may not stay.
func (x *extension) stack(ctx context.Context, changes []event.Change) (batch span, postponed []event.Change, err error) {
	missions := x.cfg.Missions()
	batch = span{base: x.built.tip()}
	later := map[ids.Unit]bool{}
	for _, c := range changes {
		u := missions.Unit(c.Unit)
		// A person's commit may undo part of what is gone, and would then seem to change nothing.
		if u.BuiltOn(x.gone) || c.Unit.IsGuest() && len(x.gone) > 0 {
			x.reject(event.Rejection{Change: c})
			continue
		}
		if !u.BuiltOn(later) {
			commit, conflicts, err := x.merge(ctx, c, batch.tip())
			if err != nil {
				return batch, nil, err
			}
			if len(conflicts) == 0 {
				batch.entries = append(batch.entries, event.Entry{Change: c, Commit: commit})
				continue
			}
			if batch.tip() == batch.base {
				x.reject(event.Rejection{Change: c, Conflicts: conflicts})
				continue
			}
		}
		later[c.Unit] = true
		postponed = append(postponed, c)
	}
	return batch, postponed, nil
}

// merge returns the unit's commit on top of onto, or the paths that conflict.
func (x *extension) merge(ctx context.Context, c event.Change, onto ids.Commit) (ids.Commit, []string, error) {
	if c.Empty() {
		return onto, nil, nil
	}
	tree, conflicts, err := x.cfg.Git.Merge(ctx, onto, c.From, c.Snapshot)
	if err != nil || len(conflicts) > 0 {
		return "", conflicts, err
	}
	commit, err := x.cfg.Commit(ctx, c, tree, onto)
	return commit, nil, err
}

func (x *extension) reject(r event.Rejection) {
	x.rejected = append(x.rejected, r)
	x.gone[r.Unit] = true
}
