package attempt

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/swarm/job"
)

var update = flag.Bool("update", false, "write the answers into the transcripts")

var units = map[string]*spec.Unit{
	"a prompt":              {Prompt: "p"},
	"a parked prompt":       {Prompt: "p", Gate: "tier T4"},
	"a command":             {Command: "c"},
	"a parked command":      {Command: "c", Gate: "tier T4"},
	"a command with access": {Command: "c", Settings: spec.Settings{Access: job.Access{Network: true}}},
}

var kinds = map[string]Kind{
	"the tip is unfit to start from": NotStarted,
	"the command fails":              CommandFailed,
	"its files cannot be committed":  NoSnapshot,
	"the agent changes nothing":      NothingChanged,
	"conflict markers are left":      MarkersLeft,
	"it changes a protected file":    Forbidden,
	"a proof fails":                  ProofFailed,
	"it softens a failing test":      Softened,
	"its tests pass alone":           Hollow,
	"it fails the base's judges":     BrokeBaseJudges,
	"the council says NO_GO":         Vetoed,
	"it conflicts":                   Conflict,
	"it breaks a guard or a proof":   Broke,
	"setup rewrites a tracked file":  SetupRewrites,
	"a rewind takes what it is on":   Undermined,
}

// A transcript is a table for each kind of unit. The first cell of a row is what
// happens, in the words above; the test fills in the others from the rules.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	used := map[Kind]bool{}
	for _, file := range files {
		want, err := os.ReadFile(file)
		require.NoError(t, err)
		var got strings.Builder
		var unit *spec.Unit
		for line := range strings.Lines(string(want)) {
			if name, ok := strings.CutPrefix(line, "## "); ok {
				unit = units[strings.TrimSpace(name)]
			}
			cells := strings.Split(line, " | ")
			if len(cells) > 1 && !strings.HasPrefix(line, "| what happens") {
				story := strings.TrimPrefix(cells[0], "| ")
				cost, plan := play(t, unit, strings.Split(story, "; "), used)
				line = fmt.Sprintf("| %s | %s | %s |\n", story, cost, describe(plan))
			}
			got.WriteString(line)
		}
		if *update {
			require.NoError(t, os.WriteFile(file, []byte(got.String()), 0o600))
			continue
		}
		require.Equal(t, string(want), got.String(), file)
	}
	for kind := NotStarted; kind <= Undermined; kind++ {
		require.True(t, used[kind], "no transcript has outcome %d", kind)
	}
}

// play follows a unit through a story, as the engine and the scheduler would.
func play(t *testing.T, u *spec.Unit, story []string, used map[Kind]bool) (cost string, next Plan) {
	change := event.Change{From: "start", Snapshot: "work"}
	h := History{Approved: u.Parks()}
	var cause fault.Cause
	for _, step := range story {
		switch step {
		case "it begins":
		case "it is skipped":
			h.Skipped = true
			change = event.Change{From: "start", Snapshot: "start", Skipped: true}
		case "it changes nothing":
			change.Snapshot = change.From
		case "it has a cached patch":
			change.Cached = true
			change.Reused = true
		case "its kept change is reused":
			change.Reused = true
		case "a need is sent back":
			h.Retry = nil
			h.Latest = event.Retry{Change: change, Intact: true}
		case "a kill comes after the work":
			h.Latest = event.Retry{Change: change, Intact: true}
			h.Newer = true
		case "the budget, an outage or Ctrl-C stops its agent":
			h.Latest = event.Retry{Change: change, Unfinished: true}
			h.Newer = true
		case "its agent asks":
			change.Asks = true
		case "a person approves the question":
			h.Held = true
			h.Approved = true
		case "it is answered, or retried with a hint", "it is retried once it has landed":
			h.Latest = event.Retry{Change: event.Change{From: change.From, Snapshot: change.Snapshot}, Steer: &event.Steer{Afresh: strings.HasSuffix(step, "landed")}}
			h.Newer = true
			h.Approved = false
		case "a person hands in commits":
			change.ByHand = true
			change.OnTrial = true
			h.Latest = event.Retry{Change: change, Intact: true, Steer: &event.Steer{}}
			h.Newer = true
		case "an amendment keeps it":
			h.OnLine = true
			fallthrough
		case "an amendment has it proved again":
			change.Reused = true
			h.Latest = event.Retry{Change: change, Intact: true}
			h.Newer = true
			h.HasLanded = true
			h.Approved = false
		case "it ran on the same files":
			h.Latest.SameTree = true
		case "a need is redone":
			h.NeedsRedone = true
		case "it is early":
			change.Early = true
		case "an effect has started":
			h.MustPark = true
		case "that was its last attempt, and the run is resumed":
			h.Spent = &event.Setback{Retry: *h.Retry, Cause: cause}
			h.Retry = nil
		case "approve --done":
			h.Done = true
		default:
			kind, known := kinds[step]
			require.True(t, known, "unknown step %q", step)
			used[kind] = true
			if kind == NotStarted {
				change.Snapshot = change.From
			}
			if kind == BrokeBaseJudges {
				change.Breach = &event.Failure{}
			}
			n := After(u, Outcome{Kind: kind, Change: change, Feedback: step, Marked: []string{"file"}})
			h.Retry = &n.Retry
			cause = n.Cause
			h.Latest = n.Retry
			h.Newer = false
			cost = map[bool]string{true: "no", false: "yes"}[n.Free]
			if n.Final {
				cost = "all"
			}
		}
	}
	return cmp.Or(cost, "no"), Begin(u, h)
}

func describe(p Plan) string {
	if words, ok := map[Action]string{Skip: "nothing runs", Keep: "nothing runs: its commit stays", AskPerson: "nothing: it parks with its question"}[p.Action]; ok {
		return words
	}
	action := map[Action]string{
		TryCache: "its cached patch, or else the agent", AskAgent: "the agent, afresh", ReuseOrAsk: "its change as it is, or else the agent",
		RunCommand: "the command", ReuseOrRun: "its change as it is, or else the command", ReuseEffect: "its change as it is",
	}[p.Action]
	switch {
	case p.Kept.Empty() && p.Action == ReuseEffect:
		action = "only its proofs"
	case !p.Kept.Empty() && p.Action == AskAgent:
		action = "the agent, with its change"
	}
	parts := []string{action, map[Base]string{Tip: "on the tip", CheckedTip: "on the tip after a full check", ApprovedCommit: "on the approved commit"}[p.Base]}
	for note, applies := range map[string]bool{
		"to be contested if they pass alone again": p.Kept.Hollow, "to be contested": p.Kept.Breach != nil,
		"with setup run again": p.Kept.RunSetup, "looking for markers": len(p.Kept.Marked) > 0, "as a miss": p.Kept.CacheMiss != "",
		"after the work that it once came after": p.Kept.Early, "with new work only once it is approved": p.Parks,
	} {
		if applies {
			parts = append(parts, note)
		}
	}
	slices.Sort(parts[2:])
	return strings.Join(parts, ", ")
}
