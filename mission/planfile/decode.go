package planfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/mission"
)

// maxProblems is how many are shown; a generated plan repeats each of its own.
const maxProblems = 50

type problems struct {
	file  string
	lines []string
	more  int
}

func (p *problems) add(line int, format string, args ...any) {
	if len(p.lines) == maxProblems {
		p.more++
		return
	}
	p.lines = append(p.lines, fmt.Sprintf("%s:%d: ", p.file, line)+fmt.Sprintf(format, args...))
}

func (p *problems) err() error {
	switch {
	case len(p.lines) == 0:
		return nil
	case p.more > 0:
		return fmt.Errorf("%s\nand %d more", strings.Join(p.lines, "\n"), p.more)
	}
	return errors.New(strings.Join(p.lines, "\n"))
}

// decoder fills Go values from a tree by their JSON tags. The Go type, not
// YAML's guess, says what a scalar is, so `id: 007` and `proofs: [true]` are text.
type decoder struct {
	problems
	keys map[reflect.Type][]string // by field index
}

func (f file) decode(into reflect.Value) error {
	root, err := f.parse()
	if err != nil {
		return err
	}
	if _, units := lookup(root, "units"); units != nil && len(target(units).Content) > mission.MaxUnits {
		return fmt.Errorf("%s: %w", f.name, errTooManyUnits)
	}
	d := decoder{problems{file: f.name}, map[reflect.Type][]string{}}
	switch _, wrapped := lookup(root, "models"); {
	case into.Kind() == reflect.Struct && root.Kind != yaml.MappingNode:
		d.add(root.Line, "a plan is a set of keys: put the list of units under `units:`")
	case into.Kind() == reflect.Slice && wrapped != nil && len(root.Content) == 2:
		d.value(wrapped, into, "models")
	case into.Kind() == reflect.Slice:
		d.value(root, into, "models")
	default:
		d.value(withoutExtensions(root), into, "")
	}
	return d.err()
}

// withoutExtensions drops the top-level keys that are for other readers:
// $schema for editors, and x-anything as a place to define anchors.
func withoutExtensions(root *yaml.Node) *yaml.Node {
	kept := *root
	kept.Content = nil
	for pair := range slices.Chunk(root.Content, 2) {
		if name := pair[0].Value; name != "$schema" && !strings.HasPrefix(name, "x-") {
			kept.Content = append(kept.Content, pair...)
		}
	}
	return &kept
}

// value decodes n, which is the value of the given key, into v.
func (d *decoder) value(n *yaml.Node, v reflect.Value, key string) {
	line := n.Line
	n = target(n)
	switch {
	case n.Tag != "" && !strings.HasPrefix(n.Tag, "!!"):
		// Unquoted, `! grep x` would lose its `!` and prove the opposite.
		d.add(line, "%s: YAML takes a leading `!` as a tag and drops it: put the whole value in quotes", key)
	case isNull(n):
	case v.Kind() == reflect.Slice:
		d.list(n, v, key)
	case v.Kind() == reflect.Map:
		d.constants(n, v, key)
	case v.Kind() == reflect.Struct && v.Type() != usdType:
		if n.Kind != yaml.MappingNode {
			d.add(line, "%s: expected keys and values here; the keys are %s", key, strings.Join(d.keysOf(v.Type()), ", "))
			return
		}
		d.fields(n, v, make([]bool, v.NumField()))
	case n.Kind == yaml.MappingNode:
		d.add(line, "%s: expected one value, found keys: if this is text with `: ` or `{` in it, put it in quotes", key)
	case n.Kind == yaml.SequenceNode:
		d.add(line, "%s: expected one value, found a list: if this is text that starts with `[`, put it in quotes", key)
	case key == "prompt" && len(n.Value) > mission.MaxPromptBytes:
		// Left to the compiler, it would be parsed a second time to find its line.
		d.add(line, "prompt: it is longer than the limit of %d MiB", mission.MaxPromptBytes>>20)
	default:
		if err := setScalar(v, n.Value); err != nil {
			d.add(line, "%s: %v", key, err)
		}
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, key string) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	if len(items) == 0 {
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if isNull(target(item)) {
			d.add(item.Line, "%s: item %d is empty: remove it, or put it in quotes", key, i+1)
			continue
		}
		d.value(item, v.Index(i), key)
	}
}

// fields decodes a mapping. A field that is already set keeps its value, which
// is how a mapping's own keys win over those that `<<` merges in.
func (d *decoder) fields(n *yaml.Node, v reflect.Value, set []bool) {
	keys := d.keysOf(v.Type())
	firstLine := make([]int, len(keys))
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		name := target(pair[0]).Value
		line := pair[0].Line
		switch i := slices.Index(keys, name); {
		case name == "<<":
			merged = append(merged, mergeSources(pair[1])...)
		case i < 0:
			d.add(line, "unknown key %.60q: %s", name, unknownKey{name, keys})
		case firstLine[i] != 0:
			d.add(line, "the key %q is given twice, first on line %d: keep one, or start a new item with `- `", name, firstLine[i])
		default:
			firstLine[i] = line
			if !set[i] {
				set[i] = true
				d.value(pair[1], v.Field(i), name)
			}
		}
	}
	for _, m := range merged {
		if target(m).Kind != yaml.MappingNode {
			d.add(m.Line, "`<<` merges keys and values, and this has none")
			continue
		}
		d.fields(target(m), v, set)
	}
}

// constants decodes a mapping of names to text. A name that is already set keeps
// its value, as a field does.
func (d *decoder) constants(n *yaml.Node, v reflect.Value, key string) {
	if n.Kind != yaml.MappingNode {
		d.add(n.Line, "%s: expected names and values here, as in `NAME: value`; a variable of your own is handed over by `access`", key)
		return
	}
	if v.IsNil() && len(n.Content) > 0 {
		v.Set(reflect.MakeMap(v.Type()))
	}
	firstLine := map[string]int{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		name := target(pair[0]).Value
		line := pair[0].Line
		switch {
		case name == "<<":
			merged = append(merged, mergeSources(pair[1])...)
		case firstLine[name] != 0:
			d.add(line, "%s: %.60q is given twice, first on line %d: keep one", key, name, firstLine[name])
		case !v.MapIndex(reflect.ValueOf(name)).IsValid():
			firstLine[name] = line
			value := reflect.New(v.Type().Elem()).Elem()
			d.value(pair[1], value, key)
			v.SetMapIndex(reflect.ValueOf(name), value)
		}
	}
	for _, m := range merged {
		d.constants(target(m), v, key)
	}
}

// mergeSources returns the mappings that the value of a `<<` key names.
func mergeSources(value *yaml.Node) []*yaml.Node {
	if target(value).Kind == yaml.SequenceNode {
		return target(value).Content
	}
	return []*yaml.Node{value}
}

func (d *decoder) keysOf(t reflect.Type) []string {
	if d.keys[t] == nil {
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			d.keys[t] = append(d.keys[t], name)
		}
	}
	return d.keys[t]
}

// unknownKey prints advice. The work is left to String, because most problems
// of a large plan are never shown.
type unknownKey struct {
	name string
	keys []string
}

func (u unknownKey) String() string {
	bare := strings.NewReplacer("_", "", "-", "", " ", "")
	name := bare.Replace(strings.ToLower(u.name[:min(len(u.name), 60)]))
	meant := map[string]string{
		"dependson": "needs", "deps": "needs", "after": "needs", "requires": "needs", "name": "id", "model": "id",
		"run": "command", "cmd": "command", "test": "proofs", "tests": "proofs", "checks": "proofs", "retries": "attempts",
		"environment": "env", "variables": "env", "tasks": "units", "steps": "units", "jobs": "units", "url": "base_url", "apikey": "key_env", "key": "key_env",
	}[name]
	if !slices.Contains(u.keys, meant) {
		meant = ""
		least := max(1, len(name)/3) + 1
		for _, key := range u.keys {
			if n := editDistance(name, bare.Replace(key)); n < least {
				meant = key
				least = n
			}
		}
	}
	if meant == "" {
		return "the keys here are " + strings.Join(u.keys, ", ")
	}
	return fmt.Sprintf("did you mean %q?", meant)
}

// editDistance counts the bytes to add, drop, change or swap to turn a into b.
func editDistance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			default:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					cost[i][j] = min(cost[i][j], 1+cost[i-2][j-2])
				}
			}
		}
	}
	return cost[len(a)][len(b)]
}
