package council

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/shell"
)

// Rules is the member that needs no model. It vetoes a plan in which a command
// that deploys, publishes, pushes or destroys would run without a person's
// approval: in a unit that does not park, a proof of one, a guard or the setup.
// It reads commands as bash does, so text that only names such a command is
// fine, and so is a dry run. It does not open scripts, and has no view on a diff.
//
// It always sits, and its GO never counts toward the majority.
type Rules struct{}

// Seat names it "rules".
func (Rules) Seat() Seat { return Seat{Name: "rules", Local: true} }

// Vote never fails.
func (r Rules) Vote(_ context.Context, q Question) (Vote, error) { return r.judge(q.Pack), nil }

func (r Rules) judge(pack Pack) Vote {
	name := r.Seat().Name
	if pack.Diff != "" {
		return Vote{Member: name, Verdict: Go, Reason: "no rule applies to a diff"}
	}
	const shown = 5
	type key struct {
		command string
		access  bool
	}
	seen := map[key]string{}
	var found []string
	total := 0
	check := func(access bool, where, id, fix string, commands ...string) {
		for _, command := range commands {
			k := key{command, access}
			why, ok := seen[k]
			if !ok {
				why = objection(command, access)
				seen[k] = why
			}
			if why == "" {
				continue
			}
			total++
			if total <= shown {
				found = append(found, fmt.Sprintf("%s%s %s: %s", where, id, why, fix))
			}
		}
	}
	const move = "move it to a unit of tier T4"
	check(true, "the setup", "", move, pack.Setup...)
	check(false, "a guard", "", move, pack.Guards...)
	for _, u := range pack.Units {
		if !u.Parks {
			check(u.Access != "", "unit ", u.ID, "give it tier T4 or the marker irreversible", u.Command)
			check(u.Access != "", "a proof of ", u.ID, move, u.Proofs...)
		}
	}
	if total == 0 {
		return Vote{Member: name, Verdict: Go, Reason: "no known irreversible command would run without approval"}
	}
	if total > shown {
		found = append(found, fmt.Sprintf("and %d more", total-shown))
	}
	return Vote{Member: name, Verdict: NoGo, Reason: printable(strings.Join(found, "; "))}
}

// objection says why command must park, or returns "".
func objection(command string, access bool) string {
	if command == "" {
		return ""
	}
	calls, err := shell.Calls(command)
	if errors.Is(err, shell.ErrTooComplex) {
		return "nests or expands too far to be checked, and would not park"
	}
	if err != nil {
		// Bash may accept what the parser does not, and go on to the next line.
		for line := range strings.Lines(command) {
			more, _ := shell.Calls(line)
			calls = append(calls, more...)
		}
	}
	for _, call := range calls {
		if irreversible(call, access) {
			return fmt.Sprintf("runs `%s`, which cannot be undone, and would not park", keepEnds(call.String(), 160))
		}
	}
	return ""
}
