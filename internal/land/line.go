package land

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/workspace"
)

// Proof is a command and the surroundings in which it runs. Equal proofs share
// their passes on equal trees.
type Proof struct {
	Command string `json:"command"`
	// Setting names the setup, access and time limit.
	Setting string `json:"setting"`
}

// Unit is what the queue knows of a unit or milestone.
type Unit struct {
	ID         string
	Needs      []*Unit
	Proofs     []Proof
	Supersedes []string
}

// Patch is a unit's change, From one commit to a Snapshot that passed the
// unit's proofs.
type Patch struct {
	Unit     string `json:"unit"`
	From     string `json:"from"`
	Snapshot string `json:"snapshot"`
	// Serial tells the unit's runs apart, for the scheduler.
	Serial int `json:"serial"`
	// Epoch is from the [Queue.Tip] call that gave From.
	Epoch int `json:"epoch,omitempty"`
	// Cached marks a patch from an earlier run.
	Cached bool `json:"cached,omitempty"`
}

// Entry is a patch on the line.
type Entry struct {
	Patch
	Commit string `json:"commit"`
}

// Failure is one failed run of a proof.
type Failure struct {
	Proof Proof `json:"proof"`
	// Owner is the unit whose proof it is; a guard has none.
	Owner  string `json:"owner,omitempty"`
	Reason string `json:"reason"`
	Output string `json:"output,omitempty"`
}

func (f *Failure) Error() string {
	return fmt.Sprintf("`%s`: %s\n%s", f.Proof.Command, f.Reason, f.Output)
}

// Rejection is a patch that cannot be on the line. With neither Conflicts nor
// Broke, it was built on a patch that has been taken off.
type Rejection struct {
	Patch
	Conflicts []string `json:"conflicts,omitempty"`
	Broke     *Failure `json:"broke,omitempty"`
}

func (r *Rejection) Error() string { return r.Unit + " cannot land" }

// Move is the record of one change of the line: it is cut to Keep entries, and
// Landed is added.
type Move struct {
	Keep    int         `json:"keep"`
	Landed  []Entry     `json:"landed,omitempty"`
	Evicted []Rejection `json:"evicted,omitempty"`
}

// State is the line as its records leave it.
type State struct {
	Base string
	Line []Entry
	// Floor is how many entries the last full check covered.
	Floor int
	// Rewinds lists the units that each rewind took off. Its length is the epoch.
	Rewinds [][]string
}

// Apply folds one record into the state. It never writes to memory that an
// earlier copy of Line can see.
func (s *State) Apply(m Move) {
	if m.Keep < len(s.Line) {
		s.Line = slices.Clip(s.Line[:m.Keep])
	}
	s.Line = append(s.Line, m.Landed...)
	if len(m.Evicted) > 0 {
		units := make([]string, len(m.Evicted))
		for i, r := range m.Evicted {
			units[i] = r.Unit
		}
		s.Rewinds = append(s.Rewinds, units)
	}
}

// Git is the part of a workspace that builds commits.
type Git interface {
	Tree(ctx context.Context, commit string) (string, error)
	Apply(ctx context.Context, onto, from, to string) (workspace.Merge, error)
	Commit(ctx context.Context, tree, parent, message string) (string, error)
}

// span is a stretch of entries on top of a commit.
type span struct {
	base    string
	entries []Entry
}

// at returns the commit after n entries.
func (s span) at(n int) string {
	if n == 0 {
		return s.base
	}
	return s.entries[n-1].Commit
}

func (s span) tip() string { return s.at(len(s.entries)) }

// builtOn reports whether u needs, at any depth, a unit in set.
func builtOn(u *Unit, set map[string]bool) bool {
	if len(set) == 0 {
		return false
	}
	seen := map[*Unit]bool{}
	for todo := slices.Clone(u.Needs); len(todo) > 0; todo = todo[1:] {
		need := todo[0]
		if set[need.ID] {
			return true
		}
		if !seen[need] {
			seen[need] = true
			todo = append(todo, need.Needs...)
		}
	}
	return false
}
