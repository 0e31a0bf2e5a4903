package journal

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// Spending is what a run's requests have cost. One that was never settled
// counts at its worst case.
type Spending struct {
	Total    tier.USD
	Requests int
	open     map[int]Reserved
}

// Reserve folds a reservation in.
func (s *Spending) Reserve(r Reserved) {
	if s.open == nil {
		s.open = map[int]Reserved{}
	}
	s.open[r.ID] = r
	s.Total, s.Requests = s.Total.Add(r.Worst), max(s.Requests, r.ID)
}

// OpenGrants returns the grants that were never settled, by name.
func (s *Spending) OpenGrants() map[string]Reserved {
	grants := map[string]Reserved{}
	for _, r := range s.open {
		if r.Grant != "" {
			grants[r.Grant] = r
		}
	}
	return grants
}

// Settle folds a settlement in, and returns its reservation.
func (s *Spending) Settle(c Settled) Reserved {
	r := s.open[c.ID]
	delete(s.open, c.ID)
	s.Total = s.Total.Sub(r.Worst).Add(c.Cost)
	return r
}

// State is what a runner needs from the events of a run.
type State struct {
	Meta      Meta
	Opened    Opened
	Successor string
	Inherited bool
	Spending  Spending
	Line      land.State
	Delivered Delivered
	// Evicted are the units that were taken off the line, until the scheduler
	// has reset them.
	Evicted []land.Rejection

	Stored    map[string]bool
	Baselines map[string]Baseline
	Finished  map[string]Finished
	Rulings   map[string]council.Decision // by subject
	Working   map[string]Working          // by task, while it is in flight
	Notified  map[Notified]bool
}

// NewState returns the state of a run with no events.
func NewState() *State {
	return &State{
		Stored: map[string]bool{}, Baselines: map[string]Baseline{}, Finished: map[string]Finished{},
		Rulings: map[string]council.Decision{}, Working: map[string]Working{}, Notified: map[Notified]bool{},
	}
}

// Decode hands a record's data to use.
func Decode[T any](r ledger.Record, use func(T)) error {
	var data T
	if err := json.Unmarshal(r.Data, &data); err != nil {
		return fmt.Errorf("%w: record %d (%s): %w", ledger.ErrCorrupt, r.Seq, r.Type, err)
	}
	use(data)
	return nil
}

// Apply folds one event in.
func (s *State) Apply(r ledger.Record) error {
	switch r.Type {
	case TypeCreated:
		if err := Decode(r, func(m Meta) { s.Meta, s.Line.Base = m, m.Base }); err != nil {
			return err
		}
		return s.Meta.Check()
	case TypeOpened:
		return Decode(r, func(o Opened) { s.Opened = o })
	case TypeClosed:
		return Decode(r, func(c Closed) { s.Successor = c.Successor })
	case TypeInherited:
		s.Inherited = true
	case TypeDelivered:
		return Decode(r, func(d Delivered) { s.Delivered = d })
	case TypeStored:
		return Decode(r, func(m struct{ Mission string }) { s.Stored[m.Mission] = true })
	case TypeBaseline:
		return Decode(r, func(b Baseline) { s.Baselines[b.Mission] = b })
	case TypeFinished:
		return Decode(r, func(f Finished) { s.Finished[f.Mission] = f })
	case TypeRuling:
		return Decode(r, func(v Ruling) { s.Rulings[v.Subject] = v.Decision })
	case TypeWorking:
		return Decode(r, func(w Working) { s.Working[w.Task] = w })
	case TypeNotified:
		return Decode(r, func(n Notified) { s.Notified[n] = true })
	case TypeMoved:
		return Decode(r, func(m Moved) {
			s.Line.Apply(m.Move)
			s.Evicted = append(s.Evicted, m.Evicted...)
		})
	case TypeChecked:
		return Decode(r, func(c Checked) { s.Line.Floor = c.Floor })
	case TypeReserved:
		return Decode(r, s.Spending.Reserve)
	case TypeSettled:
		return Decode(r, func(c Settled) { s.Spending.Settle(c) })
	case swarm.EventRedo, swarm.EventFailed:
		if len(s.Evicted) > 0 {
			return Decode(r, s.reset)
		}
	}
	return nil
}

func (s *State) reset(e swarm.Event) {
	tasks := map[string]bool{e.Task: true}
	for _, id := range e.Reset {
		tasks[id] = true
	}
	var left []land.Rejection
	for _, r := range s.Evicted {
		if !tasks[r.Unit] {
			left = append(left, r)
		}
	}
	s.Evicted = left
}

// Check refuses a run that a newer Muster wrote.
func (m Meta) Check() error {
	if m.Version > Version {
		return fmt.Errorf("run %s has format version %d, and this Muster reads up to %d: upgrade it", m.Run, m.Version, Version)
	}
	return nil
}

// Load reads the state of a run, and hands each event to seen, if that is set.
func Load(ctx context.Context, store ledger.Store, run string, seen func(ledger.Record)) (*State, error) {
	s := NewState()
	for r, err := range store.Read(ctx, run, swarm.EventsLog, 0) {
		if err == nil {
			err = s.Apply(r)
		}
		if err != nil {
			return nil, err
		}
		if seen != nil {
			seen(r)
		}
	}
	return s, nil
}

// ReadAll decodes every record of a log that holds one type.
func ReadAll[T Payload](ctx context.Context, store ledger.Store, run string, log ledger.Log) ([]T, error) {
	var list []T
	for r, err := range store.Read(ctx, run, log, 0) {
		if err == nil {
			err = Decode(r, func(data T) { list = append(list, data) })
		}
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}
