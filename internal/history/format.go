package history

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster/muster/tier"
)

const version = 1

// Why a stored history cannot be read.
var (
	ErrDamaged = errors.New("it is damaged, so delete it to start a new history")
	ErrNewer   = errors.New("a newer Muster wrote it, so upgrade, or delete it to start a new history")
)

type file struct {
	Version int `json:"version"`
	// Owner is for a person who looks for an owner's file.
	Owner string `json:"owner,omitempty"`
	// Outcomes are oldest first.
	Outcomes []Entry `json:"outcomes"`
}

// Entry is an attempt, and how it ended.
type Entry struct {
	Key
	tier.Outcome
}

func (e Entry) validate() error {
	switch {
	case e.Run == "" || e.Unit == "" || e.Model == "":
		return errors.New("an outcome needs a run, a unit and a model")
	case e.Cost.Cmp(tier.USD{}) < 0:
		return fmt.Errorf("an outcome cannot cost %s", e.Cost)
	}
	return nil
}

func encode(owner string, entries []Entry) ([]byte, error) {
	data, err := json.Marshal(file{version, owner, entries})
	return append(data, '\n'), err
}

func decode(data []byte) ([]Entry, error) {
	var f file
	// Read apart, as the rest of a newer file may not parse.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	switch {
	case header.Version > version:
		return nil, fmt.Errorf("%w: its version is %d", ErrNewer, header.Version)
	case header.Version < 1:
		return nil, fmt.Errorf("%w: it has no version", ErrDamaged)
	}
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	for _, e := range f.Outcomes {
		if err := e.validate(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	return f.Outcomes, nil
}
