package mission

import (
	"encoding/gob"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"
)

// A plan in another process talks to its run in these messages. wirehost.go is
// the plan's end, and wireplan.go the run's.
//
//	run                    plan
//	Start          ->
//	               <-      Call       any number at once, each with its own id
//	               <-      Cancel     if the call's context ends
//	Check          ->                 for each answer to a question
//	               <-      Verdict
//	Reply          ->                 exactly one for each call
//	               <-      Return     then the run closes the connection
//
// The encoding is gob, because JSON would mend text that is not UTF-8, which
// the run must refuse. The two ends may be built from different versions of
// the SDK. gob matches fields by name, so add fields freely, and rename none.

// wireVersion changes when the two ends could no longer understand each other.
const wireVersion = 1

// toPlan is a message from the run. At most one of its pointers is set.
type toPlan struct {
	// Stopped says that the run's context has ended. Every message has it, so a
	// plan never sees a call interrupted while its own context is still live.
	Stopped bool
	// ID is the call that a Check or a Reply belongs to.
	ID    int
	Start *wireStart
	Check *wireCheck
	Reply *wireReply
}

// toRun is a message from the plan. One of its fields, ID aside, is set.
type toRun struct {
	ID      int
	Call    *wireCall
	Cancel  bool
	Verdict *wireOutcome
	Return  *wireOutcome
}

type wireStart struct {
	Version  int
	Run      string
	Parallel int
}

type wireCall struct {
	Request wireRequest
	// Uses is what [fieldsInUse] gave for the request before it was sent. gob
	// drops a field that the reader lacks, and no option may be lost unnoticed.
	Uses []string
	// Cancelled says that the call's context was cancelled before the call.
	Cancelled bool
	// Timeout is the time to the context's deadline, if HasDeadline.
	Timeout     time.Duration
	HasDeadline bool
}

// wireRequest is a question, or else a mission.
type wireRequest struct {
	Question *question
	Mission  Options
}

type wireCheck struct{ Answer string }

type wireReply struct {
	Report MissionReport
	Answer string
	Err    *wireError
}

// wireOutcome is how a check, or the plan, returned.
type wireOutcome struct{ Err *wireError }

// sender writes messages from many goroutines.
type sender[T toPlan | toRun] struct {
	mu      sync.Mutex
	conn    io.Closer
	encoder *gob.Encoder
}

func newSender[T toPlan | toRun](conn io.WriteCloser) *sender[T] {
	return &sender[T]{conn: conn, encoder: gob.NewEncoder(conn)}
}

// send closes the connection if it cannot write. The reader then fails, so a
// broken connection is handled in one place.
func (s *sender[T]) send(message T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.encoder.Encode(message) != nil {
		_ = s.conn.Close()
	}
}

// fieldsInUse names the fields of a request that are neither zero nor empty, as
// in "Unit.Timeout".
func fieldsInUse(r wireRequest) []string {
	used := map[reflect.Type][]bool{}
	markFields(reflect.ValueOf(r), used)
	names := map[string]bool{}
	for t, fields := range used {
		for i, isUsed := range fields {
			if isUsed {
				names[t.Name()+"."+t.Field(i).Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// markFields marks the fields in use below v, and reports whether v is in use.
func markFields(v reflect.Value, used map[reflect.Type][]bool) (inUse bool) {
	switch v.Kind() {
	case reflect.Pointer:
		return !v.IsNil() && markFields(v.Elem(), used)
	case reflect.Map:
		for _, element := range v.Seq2() {
			markFields(element, used)
		}
		return v.Len() > 0
	case reflect.Slice:
		for i := range v.Len() {
			markFields(v.Index(i), used)
		}
		return v.Len() > 0
	case reflect.Struct:
		if used[v.Type()] == nil {
			used[v.Type()] = make([]bool, v.NumField())
		}
		for i := range v.NumField() {
			if v.Field(i).CanInterface() && markFields(v.Field(i), used) {
				used[v.Type()][i] = true
				inUse = true
			}
		}
		return inUse
	}
	return !v.IsZero()
}
