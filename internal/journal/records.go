package journal

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Version is the version of a run's format. A run of version 1 is read as it
// is; [State.passedInVersion1] says what its checks stood for.
const Version = 2

// CheckVersion refuses a run that a newer Muster wrote.
func CheckVersion(c event.Created) error {
	if c.Version > Version {
		return fmt.Errorf("run %s has format version %d, and this Muster reads up to %d: upgrade it", c.Run, c.Version, Version)
	}
	return nil
}

// The logs of a run, beside the scheduler's.
const (
	SpecsLog   ledger.Log = "specs"
	AnswersLog ledger.Log = "answers"
	StopsLog   ledger.Log = "stops"
)

// Spec is a stored mission, in [SpecsLog].
type Spec struct {
	Mission ids.Mission `json:"mission"`
	// Canonical is the spec without its hash: the bytes that were hashed.
	Canonical json.RawMessage `json:"spec"`
	// Options has a digest of each part of the options, by a name for people.
	Options map[string]string `json:"options"`
	// Models are the ones that the spec names, as they were then.
	Models tier.Registry `json:"models,omitempty"`
}

// Answer is an agent's answer to a question, in [AnswersLog].
type Answer struct {
	Key    string `json:"key"`
	Model  string `json:"model"`
	Answer string `json:"answer"`
}

// Stop asks the process that has the run to end, in [StopsLog].
type Stop struct {
	// Opening says which start or resume is meant, counting from 1.
	Opening int `json:"opening"`
}

func (Stop) Type() string   { return "stop" }
func (Spec) Type() string   { return "spec" }
func (Answer) Type() string { return "answer" }

// ReadAll decodes every record of one of those logs.
func ReadAll[T Spec | Answer | Stop](ctx context.Context, store ledger.Store, run string, log ledger.Log) ([]T, error) {
	var list []T
	for r, err := range store.Read(ctx, run, log, 0) {
		if err != nil {
			return nil, err
		}
		var data T
		if err := json.Unmarshal(r.Data, &data); err != nil {
			return nil, fmt.Errorf("%w: record %d (%s): %w", ledger.ErrCorrupt, r.Seq, r.Type, err)
		}
		list = append(list, data)
	}
	return list, nil
}
