package main

import (
	"context"
	"log"

	"github.com/muster/muster/ledger"
)

// audited is a store that also writes each record's hash to a trail. Kept
// elsewhere, that shows if a ledger was later cut short or written anew.
type audited struct {
	ledger.Store
	trail *log.Logger
}

func (s audited) Append(ctx context.Context, run string, b ledger.Batch) ([]ledger.Record, error) {
	records, err := s.Store.Append(ctx, run, b)
	s.note(run, b.Log, records)
	return records, err
}

func (s audited) Lease(ctx context.Context, run string) (ledger.Lease, error) {
	lease, err := s.Store.Lease(ctx, run)
	if err != nil {
		return nil, err
	}
	return auditedLease{lease, s, run}, nil
}

func (s audited) note(run string, name ledger.Log, records []ledger.Record) {
	for _, r := range records {
		s.trail.Println(run, name, r.Seq, r.Type, r.Hash)
	}
}

type auditedLease struct {
	ledger.Lease
	store audited
	run   string
}

func (l auditedLease) Append(ctx context.Context, b ledger.Batch) ([]ledger.Record, error) {
	records, err := l.Lease.Append(ctx, b)
	l.store.note(l.run, b.Log, records)
	return records, err
}
