package mission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/tier"
)

// A shared budget's log has only its limit and the ids of its runs. What they
// have spent is in their own logs, so no crash can make the two disagree.
const budgetLog ledger.Log = "budget"

const budgetVersion = 1

// budgetRecord sets the limit, and may add a run. A run is added before it is stored.
type budgetRecord struct {
	Version int      `json:"version"`
	Owner   string   `json:"owner,omitempty"`
	Limit   tier.USD `json:"limit_usd"`
	Run     string   `json:"run,omitempty"`
}

func (budgetRecord) Type() string { return "budget.set" }

// SharedBudget is one limit on the metered spending of many runs; see
// [Config.SharedBudget]. No part of it is set aside for any of them. A run stays
// bound to it through its resumes, amendments and proposals, in any process.
//
// One process at a time spends from it, and there the runs must be given the
// same value. Its methods may be called at once.
type SharedBudget struct {
	runs *Runs
	name string

	mu      sync.Mutex
	holders int
	// The rest is set while there are holders.
	lease  ledger.Lease
	pool   *budget.Pool
	stored BudgetStatus
}

// BudgetStatus is how a [SharedBudget] stands.
type BudgetStatus struct {
	// Limit is unset until something has been stored.
	Limit tier.USD `json:"budget_usd"`
	// Spent counts a request that is not settled at its worst case.
	Spent tier.USD `json:"cost_usd"`
	// Runs are the ids of those that draw on it, in the order in which they began.
	Runs []string `json:"runs"`
}

// SharedBudget returns the budget with this name, which no run may have as its id.
// A new one is stored by its first run, or by [SharedBudget.SetLimit].
func (r *Runs) SharedBudget(name string) (*SharedBudget, error) {
	if err := ledger.CheckName(name); err != nil {
		return nil, invalid("the name of a shared budget: %w", err)
	}
	return &SharedBudget{runs: r, name: name}, nil
}

// Name returns the budget's name, or "" for nil.
func (b *SharedBudget) Name() string {
	if b == nil {
		return ""
	}
	return b.name
}

// Status reads the budget and its runs from the ledger, also while another process holds it.
func (b *SharedBudget) Status(ctx context.Context) (BudgetStatus, error) {
	status := BudgetStatus{Spent: tier.Dollars(0), Runs: []string{}}
	// A successor has the spending of the runs before it, or a part if it was cut short.
	byFirstRun := map[string]tier.USD{}
	for rec, err := range b.runs.cfg.Ledger.Read(ctx, b.name, budgetLog, 0) {
		if err != nil {
			return status, err
		}
		set, err := b.decode(rec)
		if err != nil {
			return status, err
		}
		status.Limit = set.Limit
		if set.Run == "" || slices.Contains(status.Runs, set.Run) {
			continue
		}
		s, err := b.runs.fold(ctx, set.Run, only(event.Created{}, event.Reserved{}, event.Settled{}))
		if errors.Is(err, ErrUnknownRun) { // it ended before it was stored
			continue
		}
		if err != nil {
			return status, fmt.Errorf("adding up the budget %s: %w", b.name, err)
		}
		status.Runs = append(status.Runs, set.Run)
		first := append(s.Created.Ancestors, set.Run)[0]
		if more := s.Spending.Cost.Sub(byFirstRun[first]); more.Cmp(tier.Dollars(0)) > 0 {
			byFirstRun[first] = s.Spending.Cost
			status.Spent = status.Spent.Add(more)
		}
	}
	return status, nil
}

func (b *SharedBudget) decode(rec ledger.Record) (set budgetRecord, err error) {
	err = json.Unmarshal(rec.Data, &set)
	switch owner := b.runs.cfg.Owner; {
	case set.Version > budgetVersion:
		return set, invalid("the budget %s has format %d, and this Muster reads up to %d: upgrade it", b.name, set.Version, budgetVersion)
	case err != nil:
		return set, fmt.Errorf("%w: record %d of the budget %s: %w", ledger.ErrCorrupt, rec.Seq, b.name, err)
	case set.Owner != owner && owner != "":
		return set, invalid("the budget %s is another owner's: choose another name", b.name)
	}
	return set, nil
}

// Hold keeps other processes from the budget until release is called. Each run
// holds it while it is live, so this is for a caller that starts many. If another
// process has it, the error matches [ErrInvalid] and ledger.ErrLeased.
func (b *SharedBudget) Hold(ctx context.Context) (release func(), err error) {
	held, err := b.hold(ctx)
	if err != nil {
		return nil, err
	}
	return held.release, nil
}

// SetLimit stores the most that the runs may spend together, and returns it. A
// limit that is unset keeps the stored one, or is the default of [Config.Budget].
func (b *SharedBudget) SetLimit(ctx context.Context, limit tier.USD) (tier.USD, error) {
	if limit.Cmp(tier.Dollars(0)) < 0 {
		return limit, invalid("the budget is %s: it cannot be negative", limit)
	}
	held, err := b.hold(ctx)
	if err != nil {
		return limit, err
	}
	defer held.release()
	return held.set(ctx, budgetRecord{Owner: b.runs.cfg.Owner, Limit: limit})
}

// heldBudget is one holder's claim on a budget.
type heldBudget struct {
	of      *SharedBudget
	pool    *budget.Pool
	release func()
}

func (b *SharedBudget) hold(ctx context.Context) (*heldBudget, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.holders == 0 {
		if err := b.open(ctx); err != nil {
			return nil, err
		}
	}
	b.holders++
	return &heldBudget{of: b, pool: b.pool, release: sync.OnceFunc(b.release)}, nil
}

// open takes the lease before it adds up, so that no process spends in between.
func (b *SharedBudget) open(ctx context.Context) (err error) {
	if err := b.runs.cfg.layout().Create(); err != nil {
		return err
	}
	b.lease, err = b.runs.cfg.Ledger.Lease(ctx, b.name)
	if errors.Is(err, ledger.ErrLeased) {
		return kindError{invalid("the runs that share the budget of %s are live in another process: wait for it to end, or stop it", b.name), err}
	}
	if err != nil {
		return err
	}
	b.stored, err = b.Status(ctx)
	if err != nil {
		return errors.Join(err, b.lease.Release())
	}
	b.pool = budget.NewPool(b.stored.Limit, b.stored.Spent)
	return nil
}

func (b *SharedBudget) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holders--
	if b.holders == 0 {
		_ = b.lease.Release() // every append has been synced
	}
}

// set stores a record, unless it says nothing new, and returns the limit.
func (h *heldBudget) set(ctx context.Context, r budgetRecord) (tier.USD, error) {
	b := h.of
	b.mu.Lock()
	defer b.mu.Unlock()
	r.Version = budgetVersion
	r.Limit = Config{Budget: r.Limit}.budget(b.stored.Limit)
	joins := r.Run != "" && !slices.Contains(b.stored.Runs, r.Run)
	if !joins && b.stored.Limit.IsSet() && b.stored.Limit.Equal(r.Limit) {
		return r.Limit, nil
	}
	entry, err := journal.Entry(r)
	if err != nil {
		return r.Limit, err
	}
	if _, err := b.lease.Append(ctx, ledger.Batch{Log: budgetLog, Entries: []ledger.Entry{entry}}); err != nil {
		return r.Limit, err
	}
	if joins {
		b.stored.Runs = append(b.stored.Runs, r.Run)
	}
	b.stored.Limit = r.Limit
	b.pool.SetLimit(r.Limit)
	return r.Limit, nil
}

// left returns what would be left under limit, or if that is unset under the stored one.
func (h *heldBudget) left(limit tier.USD) tier.USD {
	h.of.mu.Lock()
	defer h.of.mu.Unlock()
	return Config{Budget: limit}.budget(h.of.stored.Limit).Sub(h.pool.Spent())
}

// dryLeft is [draft.left] for a dry run, which holds no shared budget and so has to read it.
func (d *draft) dryLeft(ctx context.Context) (tier.USD, error) {
	if d.created.SharedBudget == "" {
		return d.left(), nil
	}
	status, err := (&SharedBudget{runs: &Runs{d.cfg}, name: d.created.SharedBudget}).Status(ctx)
	return d.cfg.budget(status.Limit).Sub(status.Spent), err
}

// holdBudget holds the budget that the run shares with others, if it does.
func (s *session) holdBudget(ctx context.Context) (err error) {
	name := s.draft.created.SharedBudget
	shared := s.cfg.SharedBudget
	switch {
	case shared != nil && shared.name != name:
		return invalid("the run did not begin on the budget %s, and cannot move to it: leave Config.SharedBudget out", shared.name)
	case name == "":
		return nil
	case shared == nil:
		shared = &SharedBudget{runs: &Runs{s.cfg}, name: name}
	}
	s.budget, err = shared.hold(ctx)
	return err
}

// settleLimit returns the budget with which the session begins. With a shared one,
// it stores that limit, and that the run draws on it.
func (s *session) settleLimit(ctx context.Context) (tier.USD, error) {
	if s.budget == nil {
		return s.cfg.budget(s.report().Budget), nil
	}
	return s.budget.set(ctx, budgetRecord{Owner: s.draft.created.Owner, Limit: s.cfg.Budget, Run: s.id})
}
