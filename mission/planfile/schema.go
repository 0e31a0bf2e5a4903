package planfile

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// Schema returns the JSON Schema of a plan file, for editors.
func Schema() ([]byte, error) {
	text := func() *jsonschema.Schema { return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}} }
	marker := func() *jsonschema.Schema {
		return &jsonschema.Schema{Enum: []any{mission.Legal, mission.Security, mission.Irreversible}}
	}
	oneOrList := func(item func() *jsonschema.Schema) *jsonschema.Schema {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: item()}, item()}}
	}
	s, err := jsonschema.For[mission.Options](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[string]():                 text(),
		reflect.TypeFor[[]string]():               oneOrList(text),
		reflect.TypeFor[[]mission.Marker]():       oneOrList(marker),
		reflect.TypeFor[time.Duration]():          {Type: "string", Examples: []any{"90s", "10m", "1h30m"}},
		reflect.TypeFor[tier.Tier]():              {Enum: []any{tier.T0, tier.T1, tier.T2, tier.T3, tier.T4, "t0", "t1", "t2", "t3", "t4"}},
		reflect.TypeFor[mission.AlreadyPassing](): {Enum: []any{mission.Refuse, mission.Skip, mission.RunAnyway}},
	}})
	if err != nil {
		return nil, err
	}
	s.Schema = "https://json-schema.org/draft/2020-12/schema"
	s.Title = "Muster plan"
	s.PatternProperties = map[string]*jsonschema.Schema{`^(x-|\$schema$)`: {}}
	data, err := json.MarshalIndent(s, "", "  ")
	return append(stringList.ReplaceAllFunc(data, foldList), '\n'), err
}

// stringList matches the lines of a key whose value is a list of strings.
var stringList = regexp.MustCompile(`(?m)^.*\[\n(?: *".*",?\n)+ *\],?`)

// foldList puts a list on one line if it fits, as Prettier does. The schema is
// written into projects whose guards hold every file to that.
func foldList(lines []byte) []byte {
	const width = 80
	parts := bytes.Split(lines, []byte("\n"))
	for i := 1; i < len(parts); i++ {
		parts[i] = bytes.TrimSpace(parts[i])
	}
	last := len(parts) - 1
	folded := slices.Concat(parts[0], bytes.Join(parts[1:last], []byte(" ")), parts[last])
	if len(folded) > width {
		return lines
	}
	return folded
}
