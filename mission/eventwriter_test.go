package mission_test

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
)

func ExampleEventWriter() {
	events := mission.NewEventWriter(os.Stdout)
	cfg := mission.Config{Observe: events.Observe}

	// A run would call it.
	cfg.Observe(mission.Event{Run: "run-1", Record: ledger.Record{
		Seq: 9, Time: time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), Type: "run.ended", Data: []byte(`{"status": "delivered"}`), Hash: "e708",
	}})
	// Output: {"run":"run-1","seq":9,"time":"2027-01-02T12:00:00Z","type":"run.ended","data":{"status":"delivered"},"hash":"e708"}
}

func TestAnEventIsOnePlainLine(t *testing.T) {
	warning := event.Warning{Message: "é\n\x1b[2J\u009b2J\x7f\u0085\u2028\u202e\U000e0041"}
	data, err := json.MarshalIndent(warning, "", " ")
	require.NoError(t, err)
	var out strings.Builder
	mission.NewEventWriter(&out).Observe(mission.Event{Record: ledger.Record{Type: warning.Type(), Data: data}})
	require.Regexp(t, `^[ -~é]+\n$`, out.String())

	var read mission.Event
	require.NoError(t, json.Unmarshal([]byte(out.String()), &read))
	payload, err := read.Payload()
	require.NoError(t, err)
	require.Equal(t, warning, payload)
}

func TestEventWriterKeepsItsFirstFailure(t *testing.T) {
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	events := mission.NewEventWriter(closed)
	for seq := range uint64(2) {
		events.Observe(mission.Event{Record: ledger.Record{Seq: seq + 1}})
	}
	require.ErrorIs(t, events.Err(), io.ErrClosedPipe)
	require.ErrorContains(t, events.Err(), "event 1 ")
}
