package swarm

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/tier"
)

var update = flag.Bool("update", false, "rewrite the transcripts' indented lines")

// A transcript is commands, each followed by the indented step that the
// scheduler answers with. The commands are in transcript.do.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			tr := &transcript{sim: newSim(t), digests: map[string]string{}}
			tr.onStep = tr.print
			for line := range strings.Lines(string(want)) {
				if strings.HasPrefix(line, " ") {
					continue
				}
				tr.out.WriteString(line)
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					tr.do(words[0], words[1:])
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(file, []byte(tr.out.String()), 0o600))
				return
			}
			require.Equal(t, string(want), tr.out.String())
		})
	}
}

type transcript struct {
	*sim
	out     strings.Builder
	digests map[string]string // to short names
}

func options(words []string) map[string]string {
	opts := map[string]string{}
	for _, word := range words {
		key, value, ok := strings.Cut(word, "=")
		if opts[key] = value; !ok {
			opts[key] = "true"
		}
	}
	return opts
}

func (tr *transcript) do(command string, args []string) {
	opts := options(args)
	number := func(s string) int { n, _ := strconv.Atoi(s); return n }
	list := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == ',' }) }
	switch command {
	case "task": // task ID [key=value ...]
		tr.spec.Tasks = append(tr.spec.Tasks, Task{ID: args[0], Kind: Kind(opts["kind"]), Needs: list(opts["needs"]), Locks: list(opts["locks"]), Group: opts["group"],
			Attempts: number(opts["attempts"]), Gate: opts["gate"], Tier: tier.Tier(opts["tier"]), NoSlot: opts["noslot"] != "", Repeatable: opts["repeatable"] != ""})
	case "parallel":
		tr.parallel = number(args[0])
	case "workers":
		tr.workers = number(args[0])
	case "run": // run [keep-failed]; it kills the last run, if that is alive
		tr.keepFailed = opts["keep-failed"] != ""
		tr.open()
	case "crash-after": // the next step dies when this many of its records are written
		tr.keep = number(args[0])
	case "propose":
		tr.propose()
	case "cancel":
		tr.s.stop()
	case "done": // done ID [output=JSON]
		tr.finish(args[0], result{output: raw(opts["output"])})
		tr.advance()
	case "fail": // fail ID ORIGIN TEXT
		tr.finish(args[0], result{err: fault.Errorf(fault.Origin(args[1]), "%s", args[2])})
		tr.advance()
	case "hold": // hold ID REASON [once] [uncertain]
		tr.finish(args[0], result{err: &Hold{Reason: args[1], Once: opts["once"] != "", Uncertain: opts["uncertain"] != ""}})
		tr.advance()
	case "later":
		tr.finish(args[0], result{err: ErrLater})
		tr.advance()
	case "ungated": // ungated ID ...; from the next run on
		tr.ungated = func(task string) bool { return opts[task] != "" }
	case "steer": // steer ID [state=JSON] [fresh]
		data, err := json.Marshal(tasklog.Steering{Task: args[0], State: raw(opts["state"]), Fresh: opts["fresh"] != ""})
		require.NoError(tr.t, err)
		_, err = tr.store.Append(context.Background(), tr.run, ledger.Batch{Log: tasklog.SteeringLog, Entries: []ledger.Entry{{Type: tasklog.Steered, Data: data}}})
		require.NoError(tr.t, err)
		if tr.s != nil {
			tr.poll()
		}
	case "kill":
		tr.crash()
	case "checked": // checked [RESULT]
		tr.finishCheck(result{checkpoint: strings.Join(args, " ")})
		tr.advance()
	case "from": // from ID|checkpoint redo TARGET [key=value ...] [redo TARGET ...]
		var r result
		for _, text := range strings.Split(strings.Join(args, " "), " redo ")[1:] {
			words := strings.Fields(text)
			o := options(words)
			r.redos = append(r.redos, Redo{Task: words[0], Feedback: o["feedback"], State: raw(o["state"]), Free: o["free"] != "", Final: o["final"] != "", Serial: number(o["serial"]), Origin: fault.Origin(o["origin"])})
		}
		if args[0] == "checkpoint" {
			tr.finishCheck(r)
		} else {
			tr.finish(args[0], r)
		}
		tr.advance()
	case "approve", "reject": // approve ID [done]
		_, err := Decide(context.Background(), tr.store, tr.run, Decision{Task: args[0], By: "ops", Approved: command == "approve", Done: opts["done"] != ""})
		if err != nil {
			tr.line("refused: %v", err)
		} else if tr.s != nil {
			tr.poll()
		}
	case "report":
		report := tr.s.report()
		for _, task := range report.Tasks {
			tr.line("%s %s%s", task.ID, task.Status, fields("attempts", task.Attempts, "origin", task.Origin, "error", task.Error))
		}
		if !tr.s.stopping {
			tr.line("error: %v", tr.s.endError(report))
		}
	default:
		require.Fail(tr.t, "unknown command "+command)
	}
}

func raw(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}

func (tr *transcript) line(format string, args ...any) {
	fmt.Fprintf(&tr.out, "    "+format+"\n", args...)
}

// fields prints the pairs whose value is not empty.
func fields(pairs ...any) (text string) {
	for i := 0; i < len(pairs); i += 2 {
		switch value := fmt.Sprint(pairs[i+1]); value {
		case "", "0", "false", "[]":
		case "true":
			text += fmt.Sprint(" ", pairs[i])
		default:
			text += fmt.Sprint(" ", pairs[i], "=", value)
		}
	}
	return text
}

func (tr *transcript) short(digest string) string {
	if digest != "" && tr.digests[digest] == "" {
		tr.digests[digest] = fmt.Sprint("#", len(tr.digests)+1)
	}
	return tr.digests[digest]
}

func (tr *transcript) print(st step) {
	for _, r := range st.records {
		if p := r.park; p != nil {
			tr.line("%s: %s %s%s", tasklog.ParkedLog, p.Task, tr.short(p.Digest), fields("checkpoint", p.Checkpoint, "uncertain", p.Uncertain))
			continue
		}
		e := r.event
		tr.line("%s %s%s%s", r.kind, e.Task, e.Spec, fields("origin", e.Origin, "error", e.Error, "free", e.Free, "exhausted", e.Exhausted, "reset", e.Reset, "park", tr.short(e.Digest)))
	}
	for _, i := range st.cancel {
		tr.line("-> cancel %s", tr.spec.Tasks[i].ID)
	}
	for _, s := range st.start {
		a := s.attempt
		text := fields("number", a.Number, "serial", a.Serial, "feedback", a.Feedback, "state", string(a.State), "previous", string(a.Previous.Output), "waited", a.Waited)
		for _, need := range a.Task.Needs {
			text += fields("input."+need, string(a.Inputs[need].Output))
		}
		if a.Approval != nil {
			text += fields("approved", a.Approval.Checkpoint, "already-done", a.Approval.Done)
		}
		tr.line("-> execute %s%s", a.Task.ID, text)
	}
	if st.check != nil {
		var wave []string
		for _, task := range st.check.tasks {
			wave = append(wave, task.ID)
		}
		tr.line("-> checkpoint %v", wave)
	}
}
