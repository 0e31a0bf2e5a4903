package agent

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/fault"
)

// fuzzEvents checks that the outcome does not depend on how the stream is cut
// into writes, and that nothing unprintable reaches a progress line or an error.
func fuzzEvents(f *testing.F, p program, seeds ...string) {
	f.Add([]byte(strings.Join(seeds, "\n")), uint8(7))
	for _, seed := range append(seeds, "null", "[1]", "\x1b[2J", `{"type":1}`) {
		f.Add([]byte(seed), uint8(0))
	}
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		printable := func(s string) {
			require.False(t, strings.ContainsFunc(s, unicode.IsControl), "%q", s)
		}
		rec := transcript.New("", nil, printable, nil)
		read := func(size int) (o outcome) {
			w := lineWriter{each: func(line []byte) { p.parse(line, &o, rec) }}
			for part := range slices.Chunk(stream, size) {
				_, _ = w.Write(part)
			}
			w.flush()
			return o
		}
		o := read(len(stream) + 1)
		require.Equal(t, o, read(int(size)+1))
		if err := o.err(p, 0, transcript.NewStderr(), rec); err != nil {
			printable(err.Error())
			require.Contains(t, []fault.Origin{fault.Infra, fault.Model}, fault.OriginOf(err))
		} else {
			require.True(t, o.finished)
		}
	})
}

func FuzzClaudeEvents(f *testing.F) {
	fuzzEvents(f, Claude(CLIConfig{}).program,
		`{"type":"assistant","message":{"content":[{"type":"text","text":"Hm."},{"type":"tool_use","name":"Bash","input":{"command":"ls\n\u001b[2J"}}]}}`,
		`{"type":"user","message":{"content":[{"type":"tool_result","content":"a.go"}]}}`,
		`{"type":"result","subtype":"error_during_execution","is_error":true,"errors":["no\nluck"]}`,
		`{"type":"result","subtype":"success","result":"Done."}`)
}

func FuzzCodexEvents(f *testing.F) {
	fuzzEvents(f, Codex(CLIConfig{}).program,
		`{"type":"item.started","item":{"type":"command_execution","command":"ls\r"}}`,
		`{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a","kind":"add"}]}}`,
		`{"type":"turn.failed","error":{"message":"401\u0007"}}`,
		`{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}`,
		`{"type":"turn.completed"}`)
}

func TestAnOverlongEventIsDroppedAlone(t *testing.T) {
	var lines []string
	w := lineWriter{each: func(line []byte) { lines = append(lines, string(line)) }}
	for range maxEventBytes>>20 + 2 {
		_, _ = w.Write(bytes.Repeat([]byte("x"), 1<<20))
	}
	_, _ = w.Write([]byte("x\nnext\n"))
	require.Equal(t, []string{"next\n"}, lines)
}
