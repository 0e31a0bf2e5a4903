package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

var (
	// ErrConflict means that a condition in [Batch.If] did not hold. Nothing
	// was written: read the logs again and decide afresh.
	ErrConflict = errors.New("the log has changed")
	// ErrLeased means that another runner holds the run's lease.
	ErrLeased = errors.New("another runner holds the run")
	// ErrCorrupt means that a log is not as it was written.
	ErrCorrupt = errors.New("the ledger is damaged")
)

// Log names one log of a run, such as "events". It must pass [CheckName].
type Log string

// Entry is what a caller appends.
type Entry struct {
	// Type is printable ASCII without quotes or backslashes, such as "task.done".
	Type string `json:"type"`
	// Data is one JSON object on one line, and is read back byte for byte.
	// Empty stands for {}.
	Data json.RawMessage `json:"data"`
}

// Record is an entry that has its place in a log.
type Record struct {
	// Seq counts from 1 in each log.
	Seq uint64 `json:"seq"`
	// Time is the writer's clock in UTC, to the microsecond. Only Seq gives the order.
	Time time.Time       `json:"time"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
	// Hash covers this record, all before it, and the names of its run and log.
	Hash string `json:"hash"`
}

// Batch is entries to be appended to one log, with nothing between them. A
// crash may keep any prefix of a batch that was not yet acknowledged.
type Batch struct {
	Log     Log
	Entries []Entry
	// If gives the exact number of records that each named log of the run must
	// have. Otherwise the append fails with [ErrConflict].
	If map[Log]uint64
}

// Store holds the logs of many runs. Its methods are safe to call at once,
// from any number of goroutines and processes.
type Store interface {
	// Runs lists, in byte order, the runs that were ever appended to or leased.
	Runs(ctx context.Context) ([]string, error)
	// Read yields the records whose Seq is above after, each verified against
	// the one before it. An error ends the sequence; damage is [ErrCorrupt].
	// A missing run or log is empty, and is not created. The caller owns each Data.
	Read(ctx context.Context, run string, log Log, after uint64) iter.Seq2[Record, error]
	// Append adds a batch, whoever holds the lease, and returns when it is durable.
	Append(ctx context.Context, run string, b Batch) ([]Record, error)
	// Lease makes the caller the run's one runner, or fails with [ErrLeased].
	// The lease outlives ctx. A holder that dies loses it.
	Lease(ctx context.Context, run string) (Lease, error)
	// Leased reports whether the run has a runner. It never makes Lease fail.
	Leased(ctx context.Context, run string) (bool, error)
}

// Lease is one runner's hold on a run. It is safe for concurrent use.
type Lease interface {
	// Append is [Store.Append] for as long as the lease is held. The context is
	// checked before the batch is queued; after that the call waits for the
	// result. A failed write makes every later append fail too. A conflict, a
	// cancelled context or an invalid batch does not.
	Append(ctx context.Context, b Batch) ([]Record, error)
	// Release waits for the write in progress and gives the run up. A second
	// call does nothing.
	Release() error
}

const maxName = 128

// CheckName reports why name cannot be a run's id or a log's name. A name that
// passes is safe as a file name, a command's argument and a part of a git ref.
func CheckName(name string) error {
	unsafe := func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && r != '.' && r != '_' && r != '-'
	}
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > maxName:
		return fmt.Errorf("the name %.20q... has %d bytes: the limit is %d", name, len(name), maxName)
	case strings.ContainsFunc(name, unsafe):
		return fmt.Errorf("%q is not a safe name: use only ASCII letters, digits, '.', '_' and '-'", name)
	case name[0] == '.' || name[0] == '-':
		return fmt.Errorf("%q is not a safe name: start it with a letter or a digit", name)
	case strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock"):
		return fmt.Errorf(`%q is not a safe name: it may not contain ".." or end in "." or ".lock"`, name)
	}
	return nil
}

// CheckCall is how each method of a [Store] starts. It returns the context's
// error, or says which name is not safe.
func CheckCall(ctx context.Context, run string, logs ...Log) error {
	if err := CheckName(run); err != nil {
		return fmt.Errorf("run id: %w", err)
	}
	for _, log := range logs {
		if err := CheckName(string(log)); err != nil {
			return fmt.Errorf("log name: %w", err)
		}
	}
	return ctx.Err()
}

func (b Batch) check(ctx context.Context, run string) error {
	if err := CheckCall(ctx, run, b.Log); err != nil {
		return err
	}
	for log := range b.If {
		if err := CheckName(string(log)); err != nil {
			return fmt.Errorf("log name in a condition: %w", err)
		}
	}
	for i, e := range b.Entries {
		if err := e.check(); err != nil {
			return fmt.Errorf("entry %d for log %s: %w", i+1, b.Log, err)
		}
	}
	return nil
}

func (e Entry) check() error {
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }
	if e.Type == "" || strings.ContainsFunc(e.Type, needsEscape) {
		return fmt.Errorf("the type %.40q must be printable ASCII without quotes or backslashes", e.Type)
	}
	if len(e.Data) > 0 && (e.Data[0] != '{' || bytes.IndexByte(e.Data, '\n') >= 0 || !json.Valid(e.Data)) {
		return fmt.Errorf("the data of %s must be one JSON object on one line", e.Type)
	}
	return nil
}
