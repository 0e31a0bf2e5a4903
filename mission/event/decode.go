package event

import (
	"encoding/json"
	"fmt"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// Payload is the data of one record. Switch on its Go type to read it.
type Payload interface {
	// Type is the record's type in the ledger.
	Type() string
}

// Unknown is a record of a type that this Muster does not know.
type Unknown struct{ Name string }

func (u Unknown) Type() string { return u.Name }

// Decode returns a record's data as one of this package's types, never as a
// pointer. Its error matches [ledger.ErrCorrupt].
func Decode(r ledger.Record) (Payload, error) {
	decode, known := decoders[r.Type]
	if !known {
		return Unknown{r.Type}, nil
	}
	payload, err := decode(r.Data)
	if err != nil {
		return nil, fmt.Errorf("%w: record %d (%s): %w", ledger.ErrCorrupt, r.Seq, r.Type, err)
	}
	return payload, nil
}

func decodeAs[T Payload](data []byte) (Payload, error) {
	var payload T
	err := json.Unmarshal(data, &payload)
	return payload, err
}

var decoders = map[string]func([]byte) (Payload, error){
	Created{}.Type():       decodeAs[Created],
	Opened{}.Type():        decodeAs[Opened],
	Ended{}.Type():         decodeAs[Ended],
	Closed{}.Type():        decodeAs[Closed],
	Inherited{}.Type():     decodeAs[Inherited],
	Delivered{}.Type():     decodeAs[Delivered],
	Found{}.Type():         decodeAs[Found],
	Warning{}.Type():       decodeAs[Warning],
	MissionStored{}.Type(): decodeAs[MissionStored],
	Baseline{}.Type():      decodeAs[Baseline],
	MissionOpened{}.Type(): decodeAs[MissionOpened],
	Finished{}.Type():      decodeAs[Finished],
	Ruling{}.Type():        decodeAs[Ruling],
	TaskStarted{}.Type():   decodeAs[TaskStarted],
	TaskDone{}.Type():      decodeAs[TaskDone],
	TaskRedo{}.Type():      decodeAs[TaskRedo],
	TaskFailed{}.Type():    decodeAs[TaskFailed],
	TaskRequeued{}.Type():  decodeAs[TaskRequeued],
	TaskHeld{}.Type():      decodeAs[TaskHeld],
	TaskParked{}.Type():    decodeAs[TaskParked],
	TaskRejected{}.Type():  decodeAs[TaskRejected],
	Working{}.Type():       decodeAs[Working],
	Worked{}.Type():        decodeAs[Worked],
	Said{}.Type():          decodeAs[Said],
	Waiting{}.Type():       decodeAs[Waiting],
	Vetted{}.Type():        decodeAs[Vetted],
	Notified{}.Type():      decodeAs[Notified],
	Moved{}.Type():         decodeAs[Moved],
	Checked{}.Type():       decodeAs[Checked],
	Flaky{}.Type():         decodeAs[Flaky],
	Reserved{}.Type():      decodeAs[Reserved],
	Settled{}.Type():       decodeAs[Settled],
}

func (Created) Type() string       { return "run.created" }
func (Opened) Type() string        { return "run.opened" }
func (Ended) Type() string         { return "run.ended" }
func (Closed) Type() string        { return "run.closed" }
func (Inherited) Type() string     { return "run.inherited" }
func (Delivered) Type() string     { return "run.delivered" }
func (Found) Type() string         { return "run.found" }
func (Warning) Type() string       { return "run.warning" }
func (MissionStored) Type() string { return "mission.stored" }
func (Baseline) Type() string      { return "mission.baseline" }
func (MissionOpened) Type() string { return tasklog.Opened }
func (Finished) Type() string      { return "mission.finished" }
func (Ruling) Type() string        { return "council.ruled" }
func (TaskStarted) Type() string   { return tasklog.Started }
func (TaskDone) Type() string      { return tasklog.Done }
func (TaskRedo) Type() string      { return tasklog.Redo }
func (TaskFailed) Type() string    { return tasklog.Failed }
func (TaskRequeued) Type() string  { return tasklog.Requeued }
func (TaskHeld) Type() string      { return tasklog.Held }
func (TaskParked) Type() string    { return tasklog.Parked }
func (TaskRejected) Type() string  { return tasklog.Rejected }
func (Working) Type() string       { return "unit.working" }
func (Worked) Type() string        { return "unit.worked" }
func (Said) Type() string          { return "unit.said" }
func (Waiting) Type() string       { return "model.waiting" }
func (Vetted) Type() string        { return "unit.vetted" }
func (Notified) Type() string      { return "unit.notified" }
func (Moved) Type() string         { return "tip.moved" }
func (Checked) Type() string       { return "tip.checked" }
func (Flaky) Type() string         { return "proof.flaky" }
func (Reserved) Type() string      { return "budget.reserved" }
func (Settled) Type() string       { return "budget.settled" }
