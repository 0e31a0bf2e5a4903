package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/testenv"
)

const eventsPath = "/state/runs/run/events.jsonl"

func entries(n int) (list []Entry) {
	for i := range n {
		list = append(list, Entry{Type: "task.done", Data: fmt.Appendf(nil, `{"task":"t%d","out":{"hash":"}"}}`, i)})
	}
	return list
}

func readAll(t testing.TB, s Store, run string, log Log, after uint64) ([]Record, error) {
	records := []Record{}
	for r, err := range s.Read(t.Context(), run, log, after) {
		if err != nil {
			return records, err
		}
		records = append(records, r)
	}
	return records, nil
}

// sample returns the file and the records of a log of n entries.
func sample(t testing.TB, run string, log Log, n int) ([]byte, []Record) {
	disk := newSimFS()
	records, err := disk.store().Append(t.Context(), run, Batch{Log: log, Entries: entries(n)})
	require.NoError(t, err)
	return disk.nodes[disk.store().logPath(run, log)].data, records
}

func diskWith(events []byte) *simFS {
	disk := newSimFS()
	_ = disk.MkdirAll(filepath.Dir(eventsPath))
	disk.nodes[eventsPath] = &simNode{disk: events}
	return disk.after(keepZeros)
}

func TestCutAtEveryByte(t *testing.T) {
	log, records := sample(t, "run", "events", 4)
	for cut := range len(log) + 1 {
		s, whole := diskWith(log[:cut]).store(), records[:bytes.Count(log[:cut], []byte("\n"))]
		for after := range len(whole) + 1 {
			got, err := readAll(t, s, "run", "events", uint64(after))
			require.NoError(t, err, "cut at %d", cut)
			require.Equal(t, whole[after:], got, "cut at %d", cut)
		}
		added, err := s.Append(t.Context(), "run", Batch{Log: "events", Entries: []Entry{{Type: "x"}}})
		require.NoError(t, err, "cut at %d", cut)
		got, err := readAll(t, s, "run", "events", 0)
		require.NoError(t, err, "cut at %d", cut)
		require.Equal(t, slices.Concat(whole, added), got, "cut at %d", cut)
	}
}

func TestFlipEveryByte(t *testing.T) {
	log, records := sample(t, "run", "events", 3)
	for at, was := range log {
		values := []byte{'\n', 0, ' ', was ^ 1, was ^ 0x20, was ^ 0x80}
		for v := range testenv.Size(0, 256) {
			values = append(values, byte(v))
		}
		for _, v := range values {
			if v == was {
				continue
			}
			damaged := slices.Clone(log)
			damaged[at] = v
			disk := diskWith(damaged)
			got, err := readAll(t, disk.store(), "run", "events", 0)
			require.ErrorIs(t, err, ErrCorrupt, "byte %d set to %q", at, v)
			require.Equal(t, records[:len(got)], got)

			got, _ = readAll(t, disk.store(), "run", "events", 1)
			require.Equal(t, records[1:][:len(got)], got, "byte %d set to %q", at, v)

			_, _ = disk.store().Append(t.Context(), "run", Batch{Log: "events", Entries: entries(1)})
			require.True(t, bytes.HasPrefix(disk.nodes[eventsPath].data, damaged), "an append erased damage at byte %d", at)
		}
	}
}

func TestRearrangedRecordsAreCaught(t *testing.T) {
	lines := func(run string, log Log) [][]byte {
		file, _ := sample(t, run, log, 4)
		return slices.Collect(bytes.Lines(file))
	}
	l := lines("run", "events")
	for name, file := range map[string][][]byte{
		"first removed":       l[1:],
		"middle removed":      {l[0], l[1], l[3]},
		"swapped":             {l[0], l[2], l[1], l[3]},
		"repeated":            {l[0], l[1], l[1], l[2]},
		"blank line":          {l[0], []byte("\n"), l[1]},
		"from another log":    {l[0], lines("run", "approvals")[1]},
		"all of another log":  lines("run", "approvals"),
		"all of another run":  lines("other", "events"),
		"run into a torn one": {l[0], bytes.TrimSpace(l[1]), l[2][:20]},
	} {
		_, err := readAll(t, diskWith(bytes.Join(file, nil)).store(), "run", "events", 0)
		assert.ErrorIs(t, err, ErrCorrupt, name)
		assert.ErrorContains(t, err, eventsPath, name)
	}
	_, err := readAll(t, diskWith(slices.Concat(l[0], l[2], l[3])).store(), "run", "events", 1)
	assert.ErrorIs(t, err, ErrCorrupt, "a gap just after the point that is read from")
}

func TestNewerVersionSaysToUpgrade(t *testing.T) {
	_, err := readAll(t, diskWith([]byte(`{"v":2,"anything":true}`+"\n")).store(), "run", "events", 0)
	assert.ErrorContains(t, err, "format version 2, so upgrade Muster")
}

func TestLogCutUnderItsLease(t *testing.T) {
	disk := newSimFS()
	l, err := disk.store().Lease(t.Context(), "run")
	require.NoError(t, err)
	_, err = l.Append(t.Context(), Batch{Log: "events", Entries: entries(2)})
	require.NoError(t, err)
	simFile{disk, disk.nodes[eventsPath]}.setSize(0)
	_, err = l.Append(t.Context(), Batch{Log: "events", Entries: entries(1)})
	assert.ErrorIs(t, err, ErrCorrupt)
}

func TestAppendingAndFollowingReadOnlyTheEnd(t *testing.T) {
	log, _ := sample(t, "run", "events", 2000)
	disk := diskWith(log)
	_, err := disk.store().Append(t.Context(), "run", Batch{Log: "events", Entries: entries(1)})
	require.NoError(t, err)
	got, err := readAll(t, disk.store(), "run", "events", 2000)
	require.NoError(t, err)
	assert.Len(t, got, 1)
	assert.Less(t, disk.read, len(log)/8)
}

func TestReadBesideTheRepairOfTornLines(t *testing.T) {
	s := Dir(t.TempDir())
	var writer errgroup.Group
	const rounds = 50
	writer.Go(func() error {
		for range rounds {
			if _, err := s.Append(t.Context(), "run", Batch{Log: "events", Entries: entries(1)}); err != nil {
				return err
			}
			f, err := os.OpenFile(s.logPath("run", "events"), os.O_WRONLY|os.O_APPEND, 0)
			if err != nil {
				return err
			}
			fmt.Fprintf(f, `{"v":1,"seq":9,"data":{"torn":"%9000s`, "")
			if err := f.Close(); err != nil {
				return err
			}
		}
		return nil
	})
	for range 20 * rounds {
		if _, err := readAll(t, s, "run", "events", 0); !assert.NoError(t, err) {
			break
		}
	}
	require.NoError(t, writer.Wait())
}

func TestVersion1Fixture(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s := Dir(dir)
	_, err := s.Append(t.Context(), "fixture", Batch{Log: "events", Entries: entries(1), If: map[Log]uint64{"events": 3}})
	require.NoError(t, err)
	records, err := readAll(t, s, "fixture", "events", 0)
	require.NoError(t, err)
	require.Len(t, records, 4)
	assert.Equal(t, time.Date(2027, 1, 2, 12, 0, 2, 250_000, time.UTC), records[1].Time)
	assert.Equal(t, "task.done", records[1].Type)
	assert.Equal(t, `{"task":"parse","output":{"note":"é \"q\"\n"}}`, string(records[1].Data))

	file, err := os.ReadFile(s.logPath("fixture", "events"))
	require.NoError(t, err)
	for i, line := range slices.Collect(bytes.Lines(file)) {
		var plain Record
		require.NoError(t, json.Unmarshal(line, &plain))
		assert.Equal(t, records[i], plain, "a line is plain JSON")
	}
}

// FuzzLines feeds any bytes as a log. What is read must be exactly what the
// file says, and a log that reads cleanly must take an append.
func FuzzLines(f *testing.F) {
	log, _ := sample(f, "run", "events", 2)
	for _, seed := range [][]byte{log, log[:len(log)-1], log[40:], []byte("\n\n"), []byte(`{"v":1,"seq":`)} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, file []byte, after uint8) {
		s := diskWith(file).store()
		tail, tailErr := readAll(t, s, "run", "events", uint64(after))
		records, err := readAll(t, s, "run", "events", 0)
		var again []byte
		head := EmptyHead("run", "events")
		for _, r := range records {
			again = newChain().seal(again, head, &r)
			head = r.Head()
		}
		require.True(t, bytes.HasPrefix(file, again))
		if err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
			return
		}
		require.NoError(t, tailErr)
		require.Equal(t, records[min(int(after), len(records)):], tail)
		_, err = s.Append(t.Context(), "run", Batch{Log: "events", Entries: entries(1), If: map[Log]uint64{"events": head.Seq}})
		require.NoError(t, err)
	})
}
