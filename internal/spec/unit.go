package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// DefaultTimeout bounds a job whose unit names no time.
const DefaultTimeout = 30 * time.Minute

// Unit is a unit of work, or a milestone: one with neither Prompt nor Command.
type Unit struct {
	ID      ids.Unit
	Mission *Mission
	// Needs include the units of its own mission that it supersedes.
	Needs   []*Unit
	Prompt  string
	Command string
	Proofs  []string
	Tier    tier.Tier
	// Model is the one that a prompt starts on.
	Model    string
	Attempts int
	// Gate is why its worker parks, and empty if it does not.
	Gate string
	Settings

	// setting names the surroundings of its proofs; see [Mission.Setting].
	setting string
	// setupSetting is the same without its item, which setup does not get.
	setupSetting string
}

// Settings are the parts of a unit that the scheduler knows nothing of.
type Settings struct {
	Local          bool           `json:"local,omitempty"`
	Pinned         bool           `json:"pinned,omitempty"`
	Paths          []string       `json:"paths,omitempty"`
	Unprotect      []string       `json:"unprotect,omitempty"`
	AlreadyPassing AlreadyPassing `json:"already_passing,omitempty"`
	Candidates     int            `json:"candidates,omitempty"`
	Supersedes     []ids.Unit     `json:"supersedes,omitempty"`
	// Timeout bounds each job, and not the wait for a turn to run it, as the
	// task's own time-out would.
	Timeout time.Duration `json:"timeout,omitempty"`
	Access  job.Access    `json:"access,omitzero"`
	Item    Item          `json:"item,omitempty"`
	Message string        `json:"message,omitempty"`
}

// AlreadyPassing is what becomes of a prompt unit whose proofs pass before any work.
type AlreadyPassing string

// The choices.
const (
	// Grade runs the unit, and has its evidence graded.
	Grade  AlreadyPassing = ""
	Refuse AlreadyPassing = "refuse"
	Skip   AlreadyPassing = "skip"
	// RunAnyway also lets its new tests pass without its code.
	RunAnyway AlreadyPassing = "run"
)

// IsMilestone reports whether u has no work of its own.
func (u *Unit) IsMilestone() bool { return u.Prompt == "" && u.Command == "" }

// IsPrompt reports whether an agent does u.
func (u *Unit) IsPrompt() bool { return u.Prompt != "" }

// Parks reports whether u's worker waits for a person.
func (u *Unit) Parks() bool { return u.Gate != "" }

// IsEffect reports whether u is a command that may act on the world outside its
// checkout: one that parks, or has access. It is never run again unasked.
func (u *Unit) IsEffect() bool {
	hasAccess := u.Access.Network || len(u.Access.Env)+len(u.Access.Files) > 0
	return u.Command != "" && (u.Parks() || hasAccess)
}

// Task returns what the unit's worker is to do: its prompt or its command.
func (u *Unit) Task() string { return u.Prompt + u.Command }

// JobTimeout bounds its worker, and each of its proofs.
func (u *Unit) JobTimeout() time.Duration { return cmp.Or(u.Timeout, DefaultTimeout) }

// Proof returns the unit's proof with this command. With none, it is its setup alone.
func (u *Unit) Proof(command string) event.Proof {
	if command == "" && u.Item != "" {
		return event.Proof{Setting: u.setupSetting}
	}
	return event.Proof{Command: command, Setting: u.setting}
}

// NeedNames returns its needs as the plan named them.
func (u *Unit) NeedNames() []string {
	var names []string
	for _, need := range u.Needs {
		names = append(names, need.ID.Name())
	}
	return names
}

// BuiltOn reports whether u needs, at any depth, a unit in set.
func (u *Unit) BuiltOn(set map[ids.Unit]bool) bool {
	if len(set) == 0 {
		return false
	}
	seen := map[*Unit]bool{}
	for todo := []*Unit{u}; len(todo) > 0; todo = todo[1:] {
		for _, need := range todo[0].Needs {
			if set[need.ID] {
				return true
			}
			if !seen[need] {
				seen[need] = true
				todo = append(todo, need)
			}
		}
	}
	return false
}

// Digest is the same for two units, of any runs, that ask for the same work
// under the same name.
func (u *Unit) Digest() string {
	return Sum(Marshal(struct {
		Name, Prompt, Command, Model, Gate string
		Needs, Proofs                      []string
		Tier                               tier.Tier
		Settings                           Settings
	}{u.ID.Name(), u.Prompt, u.Command, u.Model, u.Gate, u.NeedNames(), u.Proofs, u.Tier, u.lastingSettings()}))[:32]
}

// PatchInputs digests each part of a prompt unit that its patch depends on,
// under a name that can tell a person which of them changed.
func (u *Unit) PatchInputs() map[string]string {
	settings := u.lastingSettings()
	settings.Message = "" // to reword a commit needs no new patch
	return map[string]string{
		"its prompt":   Sum([]byte(u.Prompt)),
		"its proofs":   Sum(Marshal(u.Proofs)),
		"its settings": Sum(append(Marshal(settings), u.Tier...)),
		"its model":    Sum([]byte(u.Model)),
	}
}

// lastingSettings leaves out the time limit and the racers, which shape no change.
func (u *Unit) lastingSettings() Settings {
	settings := u.Settings
	settings.Timeout = 0
	settings.Candidates = 0
	return settings
}

// Sum returns the SHA-256 of data, in hexadecimal.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Marshal is [json.Marshal] for values made of strings, numbers and booleans,
// which cannot fail.
func Marshal[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
