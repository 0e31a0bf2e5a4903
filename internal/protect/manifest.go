package protect

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// table is a decoded TOML table or JSON object.
type table = map[string]any

// A key is the names that lead to a value through nested tables.
type key []string

func dotted(list ...string) []key {
	var keys []key
	for _, name := range strings.Fields(strings.Join(list, " ")) {
		keys = append(keys, strings.Split(name, "."))
	}
	return keys
}

func (k key) get(t table) any {
	for _, name := range k[:len(k)-1] {
		t, _ = t[name].(table)
	}
	return t[k[len(k)-1]]
}

// set returns a copy of t with value at k. A nil value removes the key, and
// the tables that this leaves empty.
func (k key) set(t table, value any) table {
	out := table{}
	maps.Copy(out, t)
	if len(k) > 1 {
		inner, _ := t[k[0]].(table)
		inner = k[1:].set(inner, value)
		value = nil
		if len(inner) > 0 {
			value = inner
		}
	}
	out[k[0]] = value
	if value == nil {
		delete(out, k[0])
	}
	return out
}

// children returns the keys below k in any of the tables.
func (k key) children(tables ...table) []key {
	names := table{}
	for _, t := range tables {
		inner, _ := k.get(t).(table)
		maps.Copy(names, inner)
	}
	var keys []key
	for _, name := range slices.Sorted(maps.Keys(names)) {
		keys = append(keys, append(slices.Clone(k), name))
	}
	return keys
}

func (k key) strings(t table) []string {
	list, _ := k.get(t).([]any)
	var out []string
	for _, item := range list {
		if s, ok := item.(string); ok {
			out = append(out, s)
		}
	}
	return out
}

// manifest is both versions of a file of settings, while judges' keys are moved into code's.
type manifest struct {
	*file
	ours, theirs table
	mixed        table // ours with their judges
	broken       bool
	result       splice
}

func (f *file) manifest(decode func([]byte, any) error) *manifest {
	m := &manifest{file: f, ours: table{}, theirs: table{}}
	read := func(text string, into *table) {
		if text != "" && decode([]byte(strings.TrimPrefix(text, "\ufeff")), into) != nil {
			m.broken = true
		}
	}
	read(f.codeText(), &m.ours)
	read(f.judgesText(), &m.theirs)
	m.mixed = m.ours
	return m
}

// judge marks keys as judges.
func (m *manifest) judge(kind Kind, keys ...key) {
	for _, k := range keys {
		m.put(kind, k, k.get(m.theirs))
	}
}

// put gives the mixed file a value, which stands for that of the judges.
func (m *manifest) put(kind Kind, k key, value any) {
	own := k.get(m.ours)
	m.result.ofCode += flatten(strings.Join(k, "."), own)
	m.result.ofJudges += flatten(strings.Join(k, "."), value)
	if reflect.DeepEqual(own, value) {
		return
	}
	if m.result.kind != Script {
		m.result.kind = kind
	}
	m.mixed = k.set(m.mixed, value)
}

// members puts back the members of a workspace that code has dropped but still holds.
func (m *manifest) members(k key, marker string) {
	own := k.strings(m.ours)
	all, _ := k.get(m.ours).([]any)
	for _, member := range k.strings(m.theirs) {
		held := slices.ContainsFunc(m.code.expand(path.Join(path.Dir(m.Path), member, marker)), m.code.has)
		if held && !slices.Contains(own, member) && !matchAny(own, member) {
			all = append(slices.Clone(all), member)
		}
	}
	if len(all) > len(own) {
		m.put(Settings, k, all)
	}
}

// flatten writes a value as one line for each thing in it.
func flatten(name string, value any) string {
	var b strings.Builder
	switch v := value.(type) {
	case nil:
	case table:
		for _, inner := range slices.Sorted(maps.Keys(v)) {
			b.WriteString(flatten(name+"."+inner, v[inner]))
		}
	case []any:
		for _, item := range v {
			b.WriteString(flatten(name, item))
		}
	default:
		text, _ := encodeJSON(v) // it has just been decoded
		b.WriteString(name + " = " + string(text))
	}
	return b.String()
}

func (m *manifest) splice(encode func(any) ([]byte, error)) splice {
	if m.broken {
		return splice{kind: Settings, ofCode: m.codeText(), ofJudges: m.judgesText(), codeDiffers: true}
	}
	s := m.result
	settings := func(t table) []string { return slices.Sorted(strings.Lines(flatten("", t))) }
	s.codeDiffers = !slices.Equal(settings(m.mixed), settings(m.theirs))
	text, err := encode(m.mixed)
	s.text = string(text)
	s.spliced = err == nil && m.inCode()
	return s
}

func encodeJSON(value any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return b.Bytes(), err
}

func splitPyproject(f *file) splice {
	m := f.manifest(toml.Unmarshal)
	m.judge(Settings, dotted(`tool.pytest tool.tox tool.coverage tool.nox project.entry-points.pytest11 tool.poetry.plugins.pytest11
		tool.pdm.scripts tool.poe.tasks tool.taskipy.tasks tool.hatch.envs.default.scripts tool.hatch.envs.test.scripts`)...)
	m.judge(Settings, dotted(f.checkerKeys()...)...)
	return m.splice(toml.Marshal)
}

var rustAssertions = named("pretty_assertions assert_cmd assert_matches insta proptest quickcheck rstest")

func splitCargo(f *file) splice {
	m := f.manifest(toml.Unmarshal)
	// A crate that only one side has takes no tests from the other.
	if !f.inBoth() {
		return splice{}
	}
	m.judge(Settings, dotted(`lib.test lib.doctest lib.harness test package.autotests workspace.exclude workspace.default-members
		profile.test profile.dev.debug-assertions profile.dev.overflow-checks`)...)
	m.judge(Settings, dotted(f.checkerKeys()...)...)
	m.members(key{"workspace", "members"}, "Cargo.toml")
	m.cargoBinaries()
	for _, group := range append(key{"patch"}.children(m.ours, m.theirs), key{"dev-dependencies"}, key{"dependencies"}) {
		for _, k := range group.children(m.ours, m.theirs) {
			replaced := func(t table) bool {
				source, _ := k.get(t).(table)
				return source["path"] != nil || source["git"] != nil || source["package"] != nil
			}
			if rustAssertions.match(k[len(k)-1]) && replaced(m.ours) != replaced(m.theirs) {
				m.judge(Settings, k)
			}
		}
	}
	return m.splice(toml.Marshal)
}

// cargoBinaries gives each of code's binaries the test keys that it has in the judges' file.
func (m *manifest) cargoBinaries() {
	own, _ := m.ours["bin"].([]any)
	theirs, _ := m.theirs["bin"].([]any)
	var mixed []any
	for _, item := range own {
		binary, _ := item.(table)
		var same table
		for _, other := range theirs {
			if t, _ := other.(table); reflect.DeepEqual(t["name"], binary["name"]) {
				same = t
			}
		}
		for _, k := range dotted("test harness") {
			binary = k.set(binary, k.get(same))
		}
		mixed = append(mixed, binary)
	}
	if len(own) > 0 && !reflect.DeepEqual(own, mixed) {
		m.put(Settings, key{"bin"}, mixed)
	}
}

var (
	jsRunner = regexp.MustCompile(`(^|/)(@?(jest|vitest)([-/][\w-]+)?|expect|mocha|chai|ava|tap|node)$`)
	// notFromRegistry is a version that is a path, a URL or another package.
	notFromRegistry = regexp.MustCompile(`^(file|link|portal|npm|patch|git[+\w]*|github|https?):|^[.~]?\.?/|^[\w-]+/`)
)

func splitPackage(f *file) splice {
	m := f.manifest(json.Unmarshal)
	m.judge(Settings, dotted("jest vitest mocha ava tap c8 nyc")...)
	m.judge(Settings, dotted(f.checkerKeys()...)...)
	m.members(key{"workspaces"}, "package.json")
	for _, group := range dotted("dependencies devDependencies optionalDependencies overrides resolutions pnpm.overrides bin") {
		for _, k := range group.children(m.ours, m.theirs) {
			replaced := func(t table) bool {
				version, _ := k.get(t).(string)
				return notFromRegistry.MatchString(version) || group[0] == "bin" && version != ""
			}
			if jsRunner.MatchString(k[len(k)-1]) && replaced(m.ours) != replaced(m.theirs) {
				m.judge(Settings, k)
			}
		}
	}
	for _, k := range (key{"scripts"}).children(m.ours, m.theirs) {
		script := packageScript{f.Path, k[1]}
		switch {
		case f.judges.scripts[script] != "":
			m.judge(f.judges.scripts[script], k)
		case f.code.scripts[script] != "":
			m.judge(f.code.scripts[script], k)
		case slices.Contains([]string{"preinstall", "install", "postinstall", "prepare"}, k[1]):
			// These run in the setup, where they could rewrite the installed runner.
			m.judge(SetupScript, k)
		}
	}
	return m.splice(func(any) ([]byte, error) {
		// The order of conditions matters in these, and a decoded object has none.
		mixed := m.mixed
		for _, k := range dotted("exports imports") {
			if value := packageKeys(f.codeText())[k[0]]; value != nil {
				mixed = k.set(mixed, value)
			}
		}
		return encodeJSON(mixed)
	})
}
