package ledger

import (
	"errors"
	"fmt"
	"maps"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
)

var (
	errKilled = errors.New("killed")
	kills     = []simFault{
		{name: "kill", err: errKilled, kill: true},
		{name: "kill in a write", err: errKilled, kill: true, short: true},
	}
	failures = []simFault{
		{name: "EIO", err: syscall.EIO},
		{name: "ENOSPC", err: syscall.ENOSPC},
		{name: "short write", err: syscall.ENOSPC, short: true},
	}
	survivals = []survival{keepNone, keepHalf, keepZeros, keepAll, noPowerCut}
)

type place struct {
	log Log
	seq uint64
}

// promises is the hash of each record that a runner may have acted on.
type promises map[place]string

func (p promises) add(log Log, records []Record) {
	for _, r := range records {
		p[place{log, r.Seq}] = r.Hash
	}
}

// check fails unless every log reads cleanly and has all that was promised.
func (p promises) check(t *testing.T, disk *simFS, story string) {
	t.Helper()
	found := promises{}
	for _, log := range []Log{"events", "approvals"} {
		records, err := readAll(t, disk.store(), "run", log, 0)
		if err != nil {
			t.Fatalf("%s: %v", story, err)
		}
		found.add(log, records)
	}
	for at, hash := range p {
		if found[at] != hash {
			t.Fatalf("%s: acknowledged record %v is lost", story, at)
		}
	}
}

// work is a runner's life: it takes the lease, reads the history and appends,
// while a person appends beside it. The person carries on if the runner fails.
func work(t *testing.T, disk *simFS, p promises) error {
	s := disk.store()
	note := func(log Log, records []Record, err error) error {
		if err == nil {
			p.add(log, records)
		} else if fault.OriginOf(err) != fault.Infra {
			t.Fatalf("%v is not an infra failure", err)
		}
		return err
	}
	person := func(log Log, conditions map[Log]uint64) error {
		records, err := s.Append(t.Context(), "run", Batch{Log: log, Entries: entries(1), If: conditions})
		return note(log, records, err)
	}
	runner := func() error {
		l, err := s.Lease(t.Context(), "run")
		if err != nil {
			return err
		}
		defer func() { _ = l.Release() }()
		history, err := readAll(t, s, "run", "events", 0)
		if err := note("events", history, err); err != nil {
			return err
		}
		for _, n := range []int{3, 1} {
			records, err := l.Append(t.Context(), Batch{Log: "events", Entries: entries(n)})
			if note("events", records, err) != nil {
				if _, again := l.Append(t.Context(), Batch{Log: "events", Entries: entries(1)}); again == nil {
					t.Fatalf("the lease wrote after %v", err)
				}
				return err
			}
			if err := person("approvals", map[Log]uint64{"events": records[n-1].Seq}); err != nil {
				return err
			}
		}
		return nil
	}
	err := errors.Join(runner(), person("events", nil))
	if disk.open != 0 {
		t.Fatalf("%d files are left open after %v", disk.open, err)
	}
	return err
}

// eachFault works on a copy of a machine once for each operation and fault that
// pick accepts, and hands on the machine after each kind of power cut.
func eachFault(t *testing.T, start *simFS, before promises, faults []simFault, pick func() bool, then func(*simFS, promises, string)) {
	clean := start.after(noPowerCut)
	require.NoError(t, work(t, clean, promises{}))
	for op := 1; op <= clean.ops; op++ {
		for _, f := range faults {
			if !pick() {
				continue
			}
			disk, p := start.after(noPowerCut), maps.Clone(before)
			disk.arm(op, f)
			if err := work(t, disk, p); err != nil && !errors.Is(err, f.err) {
				t.Fatalf("%s at operation %d is reported as %v", f.name, op, err)
			}
			for _, keep := range survivals {
				then(disk.after(keep), p, fmt.Sprintf("%s at operation %d, survival %d", f.name, op, keep))
			}
		}
	}
}

func every(n int) func() bool {
	calls := 0
	return func() bool { calls++; return calls%n == 0 }
}

// recovers checks a machine, works on it, cuts the power, and checks it again.
func recovers(t *testing.T, disk *simFS, before promises, story string) {
	before.check(t, disk, story)
	p := maps.Clone(before)
	if err := work(t, disk, p); err != nil {
		t.Fatalf("%s: recovery failed: %v", story, err)
	}
	p.check(t, disk.after(keepNone), story+", then a recovery")
}

func TestFaultAtEachOperation(t *testing.T) {
	cases := 0
	eachFault(t, newSimFS(), promises{}, append(failures, kills...), every(1), func(disk *simFS, p promises, story string) {
		recovers(t, disk, p, story)
		cases++
	})
	t.Log(cases, "cases")
}

func TestCrashDuringRecovery(t *testing.T) {
	cases, pick := 0, every(testenv.Size(397, 1))
	eachFault(t, newSimFS(), promises{}, kills, every(1), func(disk *simFS, p promises, first string) {
		eachFault(t, disk, p, kills, pick, func(disk *simFS, p promises, second string) {
			recovers(t, disk, p, first+", then "+second)
			cases++
		})
	})
	t.Log(cases, "cases")
}

func TestFaultAtEachOperationOnATornLog(t *testing.T) {
	log, records := sample(t, "run", "events", 3)
	p := promises{}
	p.add("events", records[:2])
	eachFault(t, diskWith(log[:len(log)-1]), p, append(failures, kills...), every(1), func(disk *simFS, p promises, story string) {
		recovers(t, disk, p, story)
	})
}

func TestLeaseMakesUnsyncedHistoryDurable(t *testing.T) {
	log, records := sample(t, "run", "events", 2)
	disk := diskWith(nil)
	_, err := simFile{disk, disk.nodes[eventsPath]}.WriteAt(log, 0)
	require.NoError(t, err)
	_, err = disk.store().Lease(t.Context(), "run")
	require.NoError(t, err)
	p := promises{}
	p.add("events", records)
	p.check(t, disk.after(keepNone), "a power cut after the lease")
}
