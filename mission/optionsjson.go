package mission

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"
)

// Options and units have no MarshalJSON: a resume compares digests of their
// default encoding with stored ones.

// UnmarshalJSON refuses an unknown key, as a plan file does, since a misspelt
// "guards" would check nothing. It passes over "$schema" and keys that start with "x-".
func (o *Options) UnmarshalJSON(data []byte) error {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil {
		return fmt.Errorf("a plan is an object with a list of units: %w", err)
	}
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return key == "$schema" || strings.HasPrefix(key, "x-") })
	data, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	type options Options // without this method
	return decodeStrictly(data, (*options)(o))
}

// UnmarshalJSON refuses an unknown key. A timeout is text such as "10m", or
// the nanoseconds that [json.Marshal] writes.
func (u *Unit) UnmarshalJSON(data []byte) error {
	fields := u.fields()
	return decodeStrictly(data, &fields)
}

// UnmarshalJSON keeps the method of the embedded Unit from refusing the preview's own keys.
func (p *UnitPreview) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &struct {
		unitFields
		Parks *string `json:"parks"`
		Fate  *Fate   `json:"fate"`
		Why   *string `json:"why"`
	}{p.fields(), &p.Parks, &p.Fate, &p.Why})
}

// unitFields decodes into a unit. Its Timeout hides that of the embedded struct.
type unitFields struct {
	*plainUnit
	Timeout *timeout `json:"timeout"`
}

// plainUnit is a Unit without its methods.
type plainUnit Unit

func (u *Unit) fields() unitFields { return unitFields{(*plainUnit)(u), (*timeout)(&u.Timeout)} }

type timeout time.Duration

func (t *timeout) UnmarshalJSON(data []byte) error {
	var d time.Duration
	var text string
	var err error
	if json.Unmarshal(data, &text) == nil {
		d, err = time.ParseDuration(text)
	} else {
		err = json.Unmarshal(data, &d)
	}
	// Whoever writes 30 or 3600 does not mean nanoseconds.
	if err != nil || text == "" && 0 < d && d < time.Millisecond {
		return fmt.Errorf(`the timeout %.40s is not a length of time: write it as "90s", "10m" or "1h30m"`, data)
	}
	*t = timeout(d)
	return nil
}

func decodeStrictly[T any](data []byte, into *T) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}
