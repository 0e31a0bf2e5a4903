package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"unicode/utf8"
)

// object is a JSON object on its way out.
type object map[string]any

// event is a server-sent event. One with no data is OpenAI's end marker.
type event struct {
	name string
	data object
}

// typed is an event that repeats its name in its data.
func typed(name string, data object) event {
	data["type"] = name
	return event{name, data}
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("modeltest: " + err.Error())
	}
	return data
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, "%s\n", encode(body))
}

func writeEvents(w http.ResponseWriter, events ...event) {
	for _, e := range events {
		if e.name != "" {
			fmt.Fprintf(w, "event: %s\n", e.name)
		}
		if e.data == nil {
			fmt.Fprint(w, "data: [DONE]\n\n")
		} else {
			fmt.Fprintf(w, "data: %s\n\n", encode(e.data))
		}
	}
	_ = http.NewResponseController(w).Flush() // fails only when the client has gone
}

// pieces splits s in two, so that a client has to join deltas.
func pieces(s string) []string {
	if s == "" {
		return nil
	}
	i := len(s) / 2
	for i > 0 && !utf8.RuneStart(s[i]) {
		i--
	}
	return []string{s[:i], s[i:]}
}

// written returns a call's arguments as the model would have written them.
func written(args json.RawMessage) string {
	var s string
	if json.Unmarshal(args, &s) == nil {
		return s
	}
	return string(args)
}

// parsed is the inverse of written.
func parsed(args string) json.RawMessage {
	if json.Valid([]byte(args)) {
		return []byte(args)
	}
	return encode(args)
}

// list is a JSON array that clients may shorten to a string, which stands for
// one element with that text.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"text":%s}]`, data)
	}
	return json.Unmarshal(data, (*[]T)(l))
}

type textPart struct{ Text string }

func textOf(parts []textPart) string {
	var text string
	for _, p := range parts {
		text = join(text, p.Text)
	}
	return text
}
