package swarm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gowebpki/jcs"
)

var errNotUTF8 = errors.New("not valid UTF-8")

// canonicalizer rewrites JSON in RFC 8785 form. Unlike jcs.Transform it builds
// no tree, which a spec with arguments on 400,000 tasks cannot afford, and it
// refuses an integer that the form would round.
type canonicalizer struct {
	in, out []byte
	members []member // a stack, shared by the objects being read
	scratch []byte
	err     error
}

// member is the place in out of an object's `"key":value`.
type member struct{ start, colon, end int }

func (c *canonicalizer) append(buf, raw []byte) ([]byte, error) {
	if !utf8.Valid(raw) {
		return buf, errNotUTF8
	}
	if !json.Valid(raw) {
		return buf, json.Unmarshal(raw, new(json.RawMessage))
	}
	c.in = raw
	c.out = buf
	c.err = nil
	c.value()
	return c.out, c.err
}

// peek returns the first byte of the next token. The input is known to be
// valid, so commas and colons are only space.
func (c *canonicalizer) peek() byte {
	for c.in[0] <= ' ' || c.in[0] == ',' || c.in[0] == ':' {
		c.in = c.in[1:]
	}
	return c.in[0]
}

func (c *canonicalizer) copy(n int) {
	c.out = append(c.out, c.in[:n]...)
	c.in = c.in[n:]
}

func (c *canonicalizer) value() {
	switch c.peek() {
	case '{':
		c.object()
	case '[':
		c.copy(1)
		for first := true; c.peek() != ']'; first = false {
			if !first {
				c.out = append(c.out, ',')
			}
			c.value()
		}
		c.copy(1)
	case '"':
		c.string()
	case 't', 'n':
		c.copy(len("true"))
	case 'f':
		c.copy(len("false"))
	default:
		c.number()
	}
}

func (c *canonicalizer) object() {
	c.copy(1)
	base := len(c.members)
	body := len(c.out)
	for c.peek() != '}' {
		if len(c.members) > base {
			c.out = append(c.out, ',')
		}
		m := member{start: len(c.out)}
		c.string()
		m.colon = len(c.out)
		c.out = append(c.out, ':')
		c.value()
		m.end = len(c.out)
		c.members = append(c.members, m)
	}
	members := c.members[base:]
	slices.SortFunc(members, func(a, b member) int {
		order := compareKeys(c.out[a.start:a.colon], c.out[b.start:b.colon])
		if order == 0 && a != b {
			c.err = fmt.Errorf("the key %s appears twice", c.out[a.start:a.colon])
		}
		return order
	})
	if !slices.IsSortedFunc(members, func(a, b member) int { return a.start - b.start }) {
		c.scratch = c.scratch[:0]
		for _, m := range members {
			c.scratch = append(append(c.scratch, c.out[m.start:m.end]...), ',')
		}
		copy(c.out[body:], c.scratch)
	}
	c.members = c.members[:base]
	c.copy(1)
}

// compareKeys orders two quoted keys by their UTF-16 code units.
func compareKeys(a, b []byte) int {
	for i := 1; ; i++ {
		x := a[i]
		y := b[i]
		switch {
		case x == '\\' || y == '\\' || x >= utf8.RuneSelf || y >= utf8.RuneSelf:
			return slices.Compare(codeUnits(a), codeUnits(b))
		case x == '"' || y == '"':
			return len(a) - len(b)
		case x != y:
			return int(x) - int(y)
		}
	}
}

func codeUnits(quoted []byte) []uint16 {
	var s string
	_ = json.Unmarshal(quoted, &s) // it is a valid string
	return utf16.Encode([]rune(s))
}

func (c *canonicalizer) string() {
	c.copy(1)
	for {
		n := 0
		for c.in[n] != '"' && c.in[n] != '\\' {
			n++
		}
		c.copy(n)
		switch {
		case c.in[0] == '"':
			c.copy(1)
			return
		case c.in[1] == '/':
			c.in = c.in[1:]
		case c.in[1] != 'u':
			c.copy(2)
		default:
			r := c.codeUnit()
			if utf16.IsSurrogate(r) {
				r = utf16.DecodeRune(r, c.codeUnit())
				if r == utf8.RuneError {
					c.err = errors.New(`a \u escape is half of a surrogate pair`)
				}
			}
			c.out = appendRune(c.out, r)
		}
	}
}

// codeUnit reads a \u escape, if one is next.
func (c *canonicalizer) codeUnit() rune {
	if !bytes.HasPrefix(c.in, []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(c.in[2:6]), 16, 16)
	c.in = c.in[6:]
	return rune(unit)
}

func (c *canonicalizer) number() {
	n := 1
	integer := true
	for ; n < len(c.in) && (isDigit(c.in[n]) || bytes.IndexByte([]byte(".eE+-"), c.in[n]) >= 0); n++ {
		integer = integer && isDigit(c.in[n])
	}
	text := c.in[:n]
	c.in = c.in[n:]
	if integer && n <= 15 {
		if string(text) == "-0" {
			text = text[1:]
		}
		c.out = append(c.out, text...)
		return
	}
	form, err := jcs.Transform(text)
	if err != nil || integer && !bytes.Equal(form, text) {
		c.err = fmt.Errorf("the number %.40s does not fit a 64-bit float; pass it as a string", text)
	}
	c.out = append(c.out, form...)
}
