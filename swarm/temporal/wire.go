package temporal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// wireVersion covers everything in this file. A history outlives the processes
// that wrote it, and the machines of a fleet are upgraded one by one.
//
// A worker runs only its own version, since it would ignore what another asks of
// a job. A coordinator also reads the histories of earlier versions.
const wireVersion = 2

// maxPayload leaves room for framing under the server's default limit of 2 MiB.
const maxPayload = 2<<20 - 64<<10

// order is the input of a job's workflow and of its activity.
type order struct {
	Version int     `json:"version"`
	Job     job.Job `json:"job"`
	// Metered says that requests to a model must be covered by grants.
	Metered bool `json:"metered,omitempty"`
	// Checked says that the coordinator has a [job.Hooks.Check].
	Checked bool `json:"checked,omitempty"`
}

// report is the result of a job's activity, however the job ended.
type report struct {
	Result job.Result `json:"result"`
	Error  *wireError `json:"error,omitempty"`
	// Spent is what was spent of each grant, from the first.
	Spent []model.Charge `json:"spent,omitempty"`
	// Rest is the output that no signal has carried.
	Rest chunk `json:"rest,omitzero"`
}

// The signals of a job's workflow. It does not act on them: they are there to
// be read from its history.
const (
	chunkSignal   = "output"   // from the worker
	requestSignal = "ask"      // from the worker
	grantSignal   = "grant"    // from the coordinator
	readySignal   = "ready"    // from the worker
	goAheadSignal = "go-ahead" // from the coordinator
	checkSignal   = "check"    // from the worker
	verdictSignal = "verdict"  // from the coordinator
)

// checkRequest submits a snapshot, which the worker has pushed. It ends any earlier request.
type checkRequest struct {
	Round     int      `json:"round"` // from 1
	Commit    string   `json:"commit,omitempty"`
	Objection string   `json:"objection,omitempty"`
	Ignored   []string `json:"ignored,omitempty"`
	// Withdrawn says that nobody waits for the answer of this round any more.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// checkAnswer is what [job.Hooks.Check] returned.
type checkAnswer struct {
	Round   int         `json:"round"`
	Verdict job.Verdict `json:"verdict,omitzero"`
	Error   *wireError  `json:"error,omitempty"`
	// Pending is no answer. It says that the coordinator is alive, and will give one.
	Pending bool `json:"pending,omitempty"`
}

// ready asks whether a job that is a [job.Job.Effect] may start.
type ready struct{}

// goAhead answers ready. The first one counts.
type goAhead struct {
	Refusal *wireError `json:"refusal,omitempty"`
}

// chunk is a piece of a job's output. One that is sent again has the same offset.
type chunk struct {
	Offset int    `json:"offset,omitempty"`
	Data   []byte `json:"data,omitempty"`
	// Action is the latest line for [job.Hooks.Progress].
	Action string `json:"action,omitempty"`
}

// grantRequest gives back a job's last grant, and asks for the next.
type grantRequest struct {
	Round int `json:"round"` // from 1
	// Spent is what was spent of the grant of the round before.
	Spent model.Charge `json:"spent"`
	Need  tier.USD     `json:"need"`
}

// grant answers a request.
type grant struct {
	Round   int        `json:"round"`
	Amount  tier.USD   `json:"amount"`
	Refusal *wireError `json:"refusal,omitempty"`
	// Pending is no answer. It says that the coordinator is alive, and will give one.
	Pending bool `json:"pending,omitempty"`
}

// wireError is an error that keeps its sentinels, and all that package fault can tell of it.
type wireError struct {
	Message   string       `json:"message"`
	Origin    fault.Origin `json:"origin"`
	Cause     fault.Cause  `json:"cause,omitempty"`
	ResumeAt  time.Time    `json:"resume_at,omitzero"`
	Sentinels []string     `json:"sentinels,omitempty"`
}

func sentinels() map[string]error {
	return map[string]error{
		"budget": model.ErrBudget, "unavailable": model.ErrUnavailable, "no_key": model.ErrNoKey, "panic": fault.ErrPanic,
		"not_started": errNotStarted,
	}
}

func encodeError(err error) *wireError {
	if err == nil {
		return nil
	}
	w := &wireError{Message: fmt.Sprintf("%.32000s", err), Origin: fault.OriginOf(err), Cause: fault.CauseOf(err), ResumeAt: fault.ResumeAt(err)}
	for name, sentinel := range sentinels() {
		if errors.Is(err, sentinel) {
			w.Sentinels = append(w.Sentinels, name)
		}
	}
	return w
}

func (w *wireError) Error() string { return w.Message }

func (w *wireError) Is(target error) bool {
	return slices.ContainsFunc(w.Sentinels, func(name string) bool { return errors.Is(target, sentinels()[name]) })
}

func (w *wireError) decode() error {
	if w == nil {
		return nil
	}
	return fault.Wrap(knownOrigin(w.Origin), fault.Because(w.Cause, fault.LimitedUntil(w.ResumeAt, w)))
}

func knownOrigin(o fault.Origin) fault.Origin {
	if slices.Contains([]fault.Origin{fault.Model, fault.Code, fault.Policy}, o) {
		return o
	}
	return fault.Infra
}

// newConverter encodes as JSON, and compresses whatever that makes smaller.
func newConverter() converter.DataConverter {
	return converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), converter.NewZlibCodec(converter.ZlibCodecOptions{}))
}

// message is anything that crosses the wire.
type message interface {
	order | report | chunk | grantRequest | grant | ready | goAhead | checkRequest | checkAnswer
}

var errTooLarge = errors.New("it is over Temporal's limit of 2 MiB, even compressed")

// pack encodes a message so that the SDK passes it on untouched. The SDK takes a
// workflow that spends a second on decoding a large prompt for a deadlocked one.
func pack[T message](value T) (converter.RawValue, error) {
	payload, err := newConverter().ToPayload(value)
	if len(payload.GetData()) > maxPayload {
		err = errTooLarge
	}
	return converter.NewRawValue(payload), err
}

func unpack[T message](payloads ...*common.Payload) (value T, err error) {
	if len(payloads) != 1 {
		return value, fmt.Errorf("the workflow's history has %d payloads in place of one %T", len(payloads), value)
	}
	if err := newConverter().FromPayload(payloads[0], &value); err != nil {
		return value, fmt.Errorf("reading a %T from the workflow's history: %w", value, err)
	}
	return value, nil
}
