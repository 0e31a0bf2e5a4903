package tools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

func decode[A fmt.Stringer](raw json.RawMessage, schema *jsonschema.Schema, args *A) error {
	if len(bytes.TrimSpace(raw)) == 0 {
		raw = json.RawMessage("{}")
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(raw, &fields); err != nil {
		return fmt.Errorf("its arguments are not a JSON object (%w)", err)
	}
	for name, property := range schema.Properties {
		if value, ok := fields[name]; ok {
			fields[name] = unquoted(value, property.Type)
		}
	}
	for _, name := range schema.Required {
		if value := string(fields[name]); value == "" || value == "null" {
			return fmt.Errorf("%q is missing", name)
		}
	}
	raw, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.DisallowUnknownFields()
	return dec.Decode(args)
}

// unquoted takes a number or a boolean out of the string that a small model put
// it in. Any other value is left for the decoder to judge.
func unquoted(value json.RawMessage, kind string) json.RawMessage {
	var written string
	if kind != "integer" && kind != "boolean" || json.Unmarshal(value, &written) != nil {
		return value
	}
	written = strings.ToLower(strings.TrimSpace(written))
	if n, err := strconv.Atoi(written); err == nil {
		return json.RawMessage(strconv.Itoa(n))
	}
	switch written {
	case "true", "false":
		return json.RawMessage(written)
	case "", "null", "none":
		return json.RawMessage("null")
	}
	return value
}
