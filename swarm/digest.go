package swarm

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
)

// Digest returns the hex SHA-256 of [Spec.Canonical], without holding it all.
func (s Spec) Digest() (string, error) {
	h := sha256.New()
	if err := s.write(h); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// Canonical returns the spec's JSON in RFC 8785 form, without Hash and empty
// fields. A value that the form would change, such as invalid UTF-8 or an integer
// past 2^53, is an error.
func (s Spec) Canonical() ([]byte, error) {
	var buf bytes.Buffer
	if err := s.write(&buf); err != nil {
		return nil, err
	}
	return buf.Bytes(), nil
}

// ParseSpec reads what [Spec.Canonical] wrote, and sets Hash from those bytes.
// It refuses a version newer than [SpecVersion].
func ParseSpec(canonical []byte) (Spec, error) {
	// Growing the list would take longer than reading it. Each task has an id, and so has the spec.
	s := Spec{Tasks: make([]Task, 0, bytes.Count(canonical, []byte(`"id":`)))}
	err := json.Unmarshal(canonical, &s)
	if len(s.Tasks) == 0 {
		s.Tasks = nil
	}
	// A newer format may not decode, and then the version is the better error.
	if err := s.checkVersion(); err != nil {
		return Spec{}, err
	}
	if err != nil {
		return Spec{}, invalid(err)
	}
	s.Hash = sum(canonical)
	return s, nil
}

func sum(data []byte) string {
	h := sha256.Sum256(data)
	return hex.EncodeToString(h[:])
}

func (s Spec) write(w io.Writer) error {
	const chunk = 32 << 10
	var c canonicalizer
	o := object{buf: []byte{'{'}}
	o.canonical(&c, "args", s.Args)
	o.text("id", s.ID)
	if len(s.Tasks) > 0 {
		o.key("tasks")
		sep := byte('[')
		for i := range s.Tasks {
			var err error
			o.buf, err = s.Tasks[i].encode(&c, append(o.buf, sep))
			if err != nil {
				return err
			}
			sep = ','
			if len(o.buf) >= chunk {
				if _, err := w.Write(o.buf); err != nil {
					return err
				}
				o.buf = o.buf[:0]
			}
		}
		o.buf = append(o.buf, ']')
	}
	o.int("version", int64(s.Version))
	if o.err != nil {
		return invalid(o.err)
	}
	_, err := w.Write(append(o.buf, '}'))
	return err
}

// encode appends the task in RFC 8785 form, which sorts the keys.
func (t *Task) encode(c *canonicalizer, buf []byte) ([]byte, error) {
	o := object{buf: append(buf, '{')}
	o.canonical(c, "args", t.Args)
	o.int("attempts", int64(t.Attempts))
	o.text("command", t.Command)
	o.text("gate", t.Gate)
	o.text("group", t.Group)
	o.text("id", t.ID)
	o.text("kind", string(t.Kind))
	o.texts("locks", t.Locks)
	o.text("model", t.Model)
	o.texts("needs", t.Needs)
	o.flag("no_slot", t.NoSlot)
	o.text("prompt", t.Prompt)
	o.flag("repeatable", t.Repeatable)
	o.text("tier", string(t.Tier))
	o.int("timeout", int64(t.Timeout))
	if o.err != nil {
		return nil, invalid(fmt.Errorf("task %q: %w", t.ID, o.err))
	}
	return append(o.buf, '}'), nil
}

func (o *object) canonical(c *canonicalizer, name string, raw json.RawMessage) {
	if len(raw) > 0 {
		o.key(name)
		var err error
		o.buf, err = c.append(o.buf, raw)
		o.check(name, err)
	}
}
