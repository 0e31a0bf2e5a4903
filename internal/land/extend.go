package land

import (
	"context"
	"slices"
)

// extension builds a proven stretch of the line out of patches. It changes
// nothing that others can see.
type extension struct {
	*trial
	span
	rejected []Rejection
	// gone are the units whose dependents cannot stay.
	gone map[string]bool
}

// extend lands every patch that can land. A batch that fails is halved down to
// the patch that broke it; the patches before that one must then prove
// themselves, before it is judged on top of them.
func (x *extension) extend(ctx context.Context, pending []Patch) error {
	var sizes []int // of the next batches; after them, all that is left
	for len(pending) > 0 {
		size := len(pending)
		if len(sizes) > 0 {
			size, sizes = min(sizes[0], size), sizes[1:]
		}
		batch, postponed, err := x.stack(ctx, pending[:size])
		if err != nil {
			return err
		}
		pending = append(postponed, pending[size:]...)
		d, failure, err := x.red(ctx, x.q.duties(nil, batch.entries, 0, nil), batch.tip())
		if err != nil {
			return err
		}
		if failure == nil {
			x.entries = append(x.entries, batch.entries...)
			continue
		}
		if len(batch.entries) == 1 {
			// Its proofs passed on its snapshot, and fail twice here.
			x.reject(Rejection{Patch: batch.entries[0].Patch, Broke: failure})
			continue
		}
		culprit, _, err := x.blame(ctx, batch, d)
		if err != nil {
			return err
		}
		if culprit < 0 {
			culprit = d.since - 1 // the proof now fails wherever it applies
		}
		pending = append(patches(batch.entries), pending...)
		sizes = slices.DeleteFunc([]int{culprit, 1}, func(n int) bool { return n == 0 })
	}
	return nil
}

// stack commits the patches one upon another. A patch that conflicts with an
// unproven one is postponed, with its dependents, as that one may not stay.
func (x *extension) stack(ctx context.Context, list []Patch) (batch span, postponed []Patch, err error) {
	cfg := x.q.cfg
	batch = span{base: x.tip()}
	later := map[string]bool{}
	for _, p := range list {
		unit := cfg.Unit(p.Unit)
		if builtOn(unit, x.gone) {
			x.reject(Rejection{Patch: p})
			continue
		}
		if !builtOn(unit, later) {
			merge, err := cfg.Git.Apply(ctx, batch.tip(), p.From, p.Snapshot)
			if err != nil {
				return batch, nil, err
			}
			if len(merge.Conflicts) == 0 {
				commit, err := cfg.Git.Commit(ctx, merge.Tree, batch.tip(), cfg.Message(p.Unit))
				if err != nil {
					return batch, nil, err
				}
				batch.entries = append(batch.entries, Entry{p, commit})
				continue
			}
			if len(batch.entries) == 0 {
				x.reject(Rejection{Patch: p, Conflicts: merge.Conflicts})
				continue
			}
		}
		later[p.Unit] = true
		postponed = append(postponed, p)
	}
	return batch, postponed, nil
}

func (x *extension) reject(r Rejection) {
	x.rejected = append(x.rejected, r)
	if x.gone != nil {
		x.gone[r.Unit] = true
	}
}

func patches(entries []Entry) []Patch {
	list := make([]Patch, len(entries))
	for i, e := range entries {
		list[i] = e.Patch
	}
	return list
}
