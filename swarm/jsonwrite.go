package swarm

import (
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// object appends the members of a JSON object, leaving out empty ones.
type object struct {
	buf  []byte
	some bool
	err  error // the first value that has no exact form
}

func (o *object) key(name string) {
	if o.some {
		o.buf = append(o.buf, ',')
	}
	o.some = true
	o.buf = append(append(append(o.buf, '"'), name...), '"', ':')
}

func (o *object) check(name string, err error) {
	if err != nil && o.err == nil {
		o.err = fmt.Errorf("%s: %w", name, err)
	}
}

func (o *object) quote(name, s string) {
	if !utf8.ValidString(s) {
		o.check(name, errNotUTF8)
	}
	o.buf = append(o.buf, '"')
	from := 0
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			o.buf = appendRune(append(o.buf, s[from:i]...), rune(c))
			from = i + 1
		}
	}
	o.buf = append(append(o.buf, s[from:]...), '"')
}

func (o *object) text(name, s string) {
	if s != "" {
		o.key(name)
		o.quote(name, s)
	}
}

func (o *object) texts(name string, list []string) {
	if len(list) == 0 {
		return
	}
	o.key(name)
	sep := byte('[')
	for _, s := range list {
		o.buf = append(o.buf, sep)
		sep = ','
		o.quote(name, s)
	}
	o.buf = append(o.buf, ']')
}

func (o *object) int(name string, n int64) {
	if n == 0 {
		return
	}
	if n > 1<<53 || n < -1<<53 {
		o.check(name, fmt.Errorf("%d is past 2^53", n))
	}
	o.key(name)
	o.buf = strconv.AppendInt(o.buf, n, 10)
}

func (o *object) flag(name string, on bool) {
	if on {
		o.key(name)
		o.buf = append(o.buf, "true"...)
	}
}

func (o *object) verbatim(name string, raw json.RawMessage) {
	if len(raw) > 0 {
		o.key(name)
		o.buf = append(o.buf, raw...)
	}
}

// appendRune writes r as RFC 8785 has it inside a string.
func appendRune(buf []byte, r rune) []byte {
	switch r {
	case '"', '\\':
		return append(buf, '\\', byte(r))
	case '\b':
		return append(buf, `\b`...)
	case '\f':
		return append(buf, `\f`...)
	case '\n':
		return append(buf, `\n`...)
	case '\r':
		return append(buf, `\r`...)
	case '\t':
		return append(buf, `\t`...)
	}
	if r < ' ' {
		return fmt.Appendf(buf, `\u%04x`, r)
	}
	return utf8.AppendRune(buf, r)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
