package planfile

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

var update = flag.Bool("update", false, "rewrite docs/plan.schema.json")

const casual = `# A plan as someone might type it.
x-defaults: &defaults {attempts: 2, timeout: 1h}
tier: t2
guards: make check
units:
  - <<: *defaults
    id: 007
    prompt: |
      Café
      two
    proofs: [true, 1.10]
    timeout: 10m
  - id: b
    needs: 007
    command: "! false"
    proofs: "true"
    markers: legal
    access: {network: true, env: TOKEN}
`

var casualOptions = mission.Options{Tier: tier.T2, Guards: []string{"make check"}, Units: []mission.Unit{
	{ID: "007", Prompt: "Café\ntwo\n", Proofs: []string{"true", "1.10"}, Attempts: 2, Timeout: 10 * time.Minute},
	{ID: "b", Needs: []string{"007"}, Command: "! false", Proofs: []string{"true"}, Markers: []mission.Marker{mission.Legal},
		Access: mission.Access{Network: true, Env: []string{"TOKEN"}}},
}}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestHowAPlanWasSavedChangesNothing(t *testing.T) {
	want, err := ParsePlan("plan.yaml", casual)
	require.NoError(t, err)
	crlf := strings.ReplaceAll(casual, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(casual)
	for name, text := range map[string]string{"plain": casual, "bom": "\ufeff" + casual, "crlf": crlf, "utf-16le": little, "utf-16be": big} {
		got, err := ReadPlan(write(t, "plan.yaml", text))
		require.NoError(t, err, name)
		assert.Equal(t, casualOptions, got.Options, name)
		assert.Equal(t, want.Digest, got.Digest, name)
	}
	edited, err := ParsePlan("plan.yaml", casual+"---\n# the end\n")
	require.NoError(t, err)
	assert.NotEqual(t, want.Digest, edited.Digest)

	_, err = ReadText(write(t, "goal.md", "fine\ncaf\xe9\n"))
	assert.ErrorContains(t, err, "goal.md:2: this is not UTF-8")
}

func TestJSON(t *testing.T) {
	for _, name := range []string{"plan.json", "plan.yaml"} {
		p, err := ParsePlan(name, "{\n\t\"$schema\": \"x\",\n\t\"units\": [{\"id\": 1, \"prompt\": \"\\ud83d\\ude00 a\\/b\", \"proofs\": true, \"needs\": null, \"local\": \"yes\", \"attempts\": 2.0, \"timeout\": \"1 hour 5 min\"}]}")
		require.NoError(t, err)
		assert.Equal(t, []mission.Unit{{ID: "1", Prompt: "😀 a/b", Proofs: []string{"true"}, Local: true, Attempts: 2, Timeout: 65 * time.Minute}}, p.Options.Units)
	}
}

func TestErrorsGiveTheLineAndTheFix(t *testing.T) {
	const unit = "units:\n  - id: a\n"
	for _, c := range []struct{ name, text, want string }{
		{"p.yaml", unit + "    prooofs: x\n", `p.yaml:3: unknown key "prooofs": did you mean "proofs"?`},
		{"p.yaml", unit + "    alreadyPassing: skip\n", `did you mean "already_passing"?`},
		{"p.yaml", unit + "    depends_on: b\n", `did you mean "needs"?`},
		{"p.yaml", unit + "    teir: T1\n", `did you mean "tier"?`},
		{"p.yaml", unit + "    access: {colour: red}\n", "the keys here are network, env, files"},
		{"p.yaml", unit + "    id: b\n", `p.yaml:3: the key "id" is given twice, first on line 2`},
		{"p.yaml", unit + "    timeout: 30\n", "p.yaml:3: timeout: 30 could be seconds or minutes: write 30s or 30m"},
		{"p.yaml", unit + "    timeout: soon\n", "not a length of time"},
		{"p.yaml", unit + "    attempts: 1.5\n    local: maybe\n", "p.yaml:3: attempts: \"1.5\" is not a whole number\np.yaml:4: local:"},
		{"p.yaml", unit + "    proofs:\n      - ! grep -q TODO a.go\n", "p.yaml:4: proofs: YAML takes a leading `!`"},
		{"p.yaml", unit + "    command: ! false\n", "p.yaml:3: command: YAML takes a leading `!`"},
		{"p.yaml", unit + "    proofs:\n      - echo a: b\n", "p.yaml:4: proofs: expected one value, found keys"},
		{"p.yaml", unit + "    proofs:\n      - [ -f x ]\n", "put it in quotes"},
		{"p.yaml", unit + "    proofs:\n      -\n", "item 1 is empty"},
		{"p.yaml", unit + "    prompt: Fix: this\n", "p.yaml:3: not valid YAML"},
		{"p.yaml", "units:\n\t- id: a\n", "indent with spaces"},
		{"p.yaml", unit + "---\n" + unit, "p.yaml:3: a second document"},
		{"p.yaml", "```yaml\n" + unit + "```\n", "code fence"},
		{"p.yaml", "tier:\u00a0T1\n" + unit, "line 1 has a no-break space"},
		{"p.yaml", "- id: a\n", "under `units:`"},
		{"p.yaml", "# nothing\n", "p.yaml is empty"},
		{"p.yaml", "units: &u\n  - <<: *u\n", "alias"},
		{"p.json", "{\"units\": [\n{\"id\": \"a\",\n\"id\": \"b\"}]}", `p.json:3: the key "id" is given twice`},
		{"p.json", "{\"units\": [\n{\"id\": \"a\"},\n]}", "p.json:3: not valid JSON"},
		{"p.json", "{\"units\": [\n", "p.json:1: not valid JSON"},
		{"p.json", "{}\n{}", "p.json:2: a second document"},
	} {
		_, err := ParsePlan(c.name, c.text)
		assert.ErrorContains(t, err, c.want, c.text)
	}
}

func TestLocate(t *testing.T) {
	p, err := ParsePlan("plan.yaml", casual)
	require.NoError(t, err)
	err = p.Locate(fmt.Errorf("wrapped: %w", mission.Mistakes{
		{Path: "units[1].needs[0]", ID: "b", Message: "one"},
		{Path: "units[0].paths", Message: "two"},
		{Path: "tier", Message: "three"},
	}))
	require.ErrorIs(t, err, mission.ErrInvalid)
	assert.EqualError(t, err, `invalid plan:
  plan.yaml:3: tier: three
  plan.yaml:6: units[0].paths: two
  plan.yaml:14: units[1].needs[0] ("b"): one`)
	assert.Equal(t, os.ErrClosed, p.Locate(os.ErrClosed))
}

func TestLimitsAreRefusedInBoundedMemory(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, c := range map[string]struct{ text, want string }{
		"bomb.yaml":   {bomb, "alias"},
		"wide.yaml":   {"x-p: &p " + strings.Repeat("p", 1<<20) + "\nunits:\n" + strings.Repeat("- {prompt: *p}\n", 100), "alias"},
		"units.yaml":  {"units:\n" + strings.Repeat("  - id: a\n    proofs:\n      - b\n", 1_000_000), "limit of 100000 units"},
		"flow.yaml":   {"units: [" + strings.Repeat("a,", mission.MaxUnits+1) + "]", "limit of 100000 units"},
		"maps.yaml":   {"units: [" + strings.Repeat("{},", 2_000_000) + "]", "limit of 100000 units"},
		"prompt.yaml": {"units:\n- prompt: " + strings.Repeat("p", mission.MaxPromptBytes+1), "prompt.yaml:2: prompt: it is longer than the limit of 1 MiB"},
		"units.json":  {`{"units":[` + strings.Repeat(`{},`, 1_000_000) + "{}]}", "limit of 100000 units"},
		"dense.yaml":  {"guards: [" + strings.Repeat("a,", 10_000_000) + "]", "values"},
		"deep.json":   {strings.Repeat("[", 1_000_000), "deeper"},
		"deep.yaml":   {"units: " + strings.Repeat("[", 1_000_000), "deeper"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ParsePlan(name, c.text)
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, c.want, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(200<<20), name)
	}

	path := write(t, "big.yaml", "")
	require.NoError(t, os.Truncate(path, MaxBytes+1))
	_, err := ReadPlan(path)
	assert.ErrorContains(t, err, "limit of 64 MiB")

	assert.Equal(t, 2, blockUnits("units:\n- id: a\n  needs:\n  - b\n# c\n- id: b\nmilestones:\n- id: m\n"))
}

func TestModels(t *testing.T) {
	const entry = `{id: qwen3, provider: OpenAI-Compatible, base_url: "http://127.0.0.1:1/v1", tier: t3, local: yes, input_per_1k: $0.001, output_per_1k: 0, context_tokens: 128_000}`
	want := tier.Registry{{ID: "qwen3", Provider: tier.OpenAICompatible, BaseURL: "http://127.0.0.1:1/v1", Tier: tier.T3, Local: true,
		InputPer1k: tier.Dollars(0.001), OutputPer1k: tier.Dollars(0), ContextTokens: 128000}}
	for _, text := range []string{"- " + entry, entry, "models:\n- " + entry} {
		got, err := ReadModels(write(t, "m.yaml", text))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for text, want := range map[string]string{
		"- {id: a, tier: T9}":                        `unknown tier "T9"`,
		"- {id: a, tier: T1, input_per_1m: 3}":       `m.yaml:1: unknown key "input_per_1m": did you mean "input_per_1k"?`,
		"- id: a\n  tier: T1\n  input_per_1k: 0,5":   "m.yaml:3: input_per_1k:",
		"- {id: a, tier: T1, context_tokens: 8.000}": "two different numbers",
		"[]": "lists no model",
	} {
		_, err := parseModels("m.yaml", text)
		assert.ErrorContains(t, err, want)
	}
}

func TestCommittedSchemaIsCurrent(t *testing.T) {
	const path = "../../docs/plan.schema.json"
	want, err := Schema()
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(path, want, 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), string(got), "run: go test ./mission/planfile -update")

	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal(got, &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	var plan map[string]any
	require.NoError(t, yaml.Load([]byte(casual), &plan))
	assert.NoError(t, resolved.Validate(plan))
	plan["unit"] = 1
	assert.Error(t, resolved.Validate(plan))
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{casual, `{"units":[{"id":1,"proofs":["true"]}]}`, "- {id: a, tier: T1}", "a: &a [*a]", "? [a]\n: b", "\xff\xfeu\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := readText("f", bytes.NewReader(data), 0)
		if err != nil {
			return
		}
		_, _ = parseModels("f.yaml", text)
		for _, name := range []string{"f.yaml", "f.json"} {
			p, err := ParsePlan(name, text)
			if err != nil {
				require.True(t, strings.HasPrefix(err.Error(), name), "the error does not name the file: %v", err)
				continue
			}
			require.ErrorContains(t, p.Locate(mission.Mistakes{{Path: "units[0].needs[1]"}}), name+":")
		}
	})
}
