package council

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Verdict is a member's answer, or the council's.
type Verdict string

// The two verdicts.
const (
	Go   Verdict = "GO"
	NoGo Verdict = "NO_GO"
)

// Unit is a unit of work as the council sees it. A milestone is one with only proofs.
type Unit struct {
	ID      string    `json:"id"`
	Tier    tier.Tier `json:"tier,omitempty"`
	Needs   []string  `json:"needs,omitempty"`
	Prompt  string    `json:"prompt,omitempty"`
	Command string    `json:"command,omitempty"`
	Proofs  []string  `json:"proofs,omitempty"`
	// Item is what its command and proofs have in $MUSTER_ITEM.
	Item string `json:"item,omitempty"`
	// Parks says that nothing of it runs until a person approves.
	Parks bool `json:"parks"`
	// Local keeps its prompt, command, proofs and diff from remote seats.
	Local bool `json:"local,omitempty"`
	// Access describes what it gets beyond the sandbox; empty for nothing.
	Access string `json:"access,omitempty"`
}

// Pack is the matter before the council: a plan, or one unit's change.
type Pack struct {
	Goal     string   `json:"goal"`
	Contract string   `json:"contract,omitempty"`
	SpecHash string   `json:"spec_hash,omitempty"`
	Setup    []string `json:"setup,omitempty"`
	Guards   []string `json:"guards,omitempty"`
	// Env are the constants that every command gets as variables.
	Env   map[string]string `json:"env,omitempty"`
	Units []Unit            `json:"units"`
	// Diff, if set, makes this the review of the change that Units[0] made.
	Diff string `json:"diff,omitempty"`
	// Contested are the reasons why that change must be read: what it did to the
	// tests that judge it. OldFailures is what those printed, as they were before it.
	Contested   []string `json:"contested,omitempty"`
	OldFailures string   `json:"old_failures,omitempty"`
}

// Constraints returns the two rules that are in every pack, whatever its contract says.
func (Pack) Constraints() [2]string {
	return [2]string{
		"Irreversible work parks: whatever deploys, publishes, pushes, sends, pays or destroys outside the checkout waits for a person's approval.",
		"The plan is deterministic and replayable: a resume runs the same spec, and may repeat any step that does not park.",
	}
}

// Seat describes a member.
type Seat struct {
	Name string `json:"name"`
	// Local promises that a question stays on machines that the user controls.
	Local bool `json:"local,omitempty"`
	// MaxBytes bounds [Question.Text]. Zero is 96 KiB, and the least is 4 KiB.
	MaxBytes int `json:"max_bytes,omitempty"`
}

// Member fills a seat. It is safe for concurrent use, and returns when ctx ends.
type Member interface {
	Seat() Seat
	// Vote answers with a Verdict and a Reason. A diff that is larger than the
	// seat's MaxBytes comes as several questions, one after another.
	Vote(ctx context.Context, q Question) (Vote, error)
}

// Question is a pack as one seat may see it.
type Question struct {
	// Pack has local units' text withheld from a remote seat, and one part of
	// a large diff. A member does not modify it.
	Pack Pack
	// Text is a complete prompt: the task, the constraints and the pack.
	Text  string
	Tools Tools
}

// Tools are how members reach models and agents within the run's budget and sandbox.
type Tools struct {
	Provider model.Provider
	// Ask puts a question to a read-only agent, and returns its answer.
	Ask func(ctx context.Context, a agent.Agent, m tier.Model, prompt string, schema json.RawMessage) (string, error)
}

// Vote is what one seat said. In a [Decision], Reason and Error are each one
// printable line.
type Vote struct {
	Member string `json:"member"`
	// Verdict is empty when the seat gave none, and Error then says why.
	Verdict Verdict `json:"verdict,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// Decision is the council's answer.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	// Votes has that of [Rules] first, then the members' in order. After a
	// veto no member is asked.
	Votes []Vote `json:"votes"`
	// Unreached marks a NO_GO that the missing votes could have made a GO, so
	// that asking again may help.
	Unreached bool `json:"unreached,omitempty"`
	// Recused names the remote seats that were left out of a local unit's review.
	Recused []string `json:"recused,omitempty"`
}

// Reasons returns a line for each seat.
func (d Decision) Reasons() string {
	var lines []string
	for _, v := range d.Votes {
		if v.Verdict == "" {
			lines = append(lines, fmt.Sprintf("%s: no vote: %s", v.Member, v.Error))
		} else {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", v.Member, v.Verdict, v.Reason), ": "))
		}
	}
	for _, name := range d.Recused {
		lines = append(lines, name+": not asked: the unit is local")
	}
	return strings.Join(lines, "\n")
}

// Config says who sits. With its zero value [Rules] decides alone.
type Config struct {
	// Members sit beside [Rules].
	Members []Member
	Tools   Tools
	// Timeout bounds each question to a seat; zero is five minutes.
	Timeout time.Duration
}
