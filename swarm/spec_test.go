package swarm

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/gowebpki/jcs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/internal/testenv"
)

var anyText = rapid.OneOf(rapid.String(), rapid.StringOfN(rapid.RuneFrom([]rune("ab !\"\\/<&\n\x01\x7f\u2028é\uFB33😂")), 0, 4, -1))

func drawValue(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 6).Draw(t, "kind"); {
	case kind == 0 && depth < 3:
		list := []any{}
		for range rapid.IntRange(0, 3).Draw(t, "len") {
			list = append(list, drawValue(t, depth+1))
		}
		return list
	case kind <= 2 && depth < 3:
		object := map[string]any{}
		for range rapid.IntRange(0, 5).Draw(t, "len") {
			object[anyText.Draw(t, "key")] = drawValue(t, depth+1)
		}
		return struct{ Z, A any }{object, depth}
	case kind == 3:
		return rapid.Float64().Draw(t, "float")
	case kind == 4:
		return rapid.SampledFrom([]any{nil, true, false, -1 << 53, json.RawMessage(`[-0,1E2,0.10,"\/\ud83d\ude02\u000a"]`)}).Draw(t, "literal")
	}
	return anyText.Draw(t, "text")
}

// drawStruct sets fields by reflection, so that one which the hand-written
// encoders miss fails a test.
func drawStruct[T any](t *rapid.T, indent bool) (out T) {
	for field, v := range reflect.ValueOf(&out).Elem().Fields() {
		if rapid.Bool().Draw(t, field.Name) {
			continue
		}
		switch v.Interface().(type) {
		case json.RawMessage:
			data, err := json.Marshal(drawValue(t, 0))
			if indent {
				data, err = json.MarshalIndent(json.RawMessage(data), " ", "\t")
			}
			require.NoError(t, err)
			v.SetBytes(data)
		case []string:
			v.Set(reflect.ValueOf(rapid.SliceOfN(anyText, 1, 3).Draw(t, "list")))
		case []Task:
			v.Set(reflect.ValueOf([]Task{drawStruct[Task](t, indent), drawStruct[Task](t, indent)}))
		case bool:
			v.SetBool(true)
		case int, time.Duration:
			v.SetInt(rapid.Int64Range(0, 1<<53).Draw(t, "int"))
		case uint64:
			v.SetUint(rapid.Uint64Range(0, 1<<53).Draw(t, "uint"))
		default:
			v.SetString(anyText.Draw(t, "text"))
		}
	}
	return out
}

func TestCanonicalAgreesWithJCS(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := drawStruct[Spec](t, true)
		spec.Version %= 2
		got, err := spec.Canonical()
		require.NoError(t, err)
		digest, err := spec.Digest()
		require.NoError(t, err)

		spec.Hash = ""
		plain, err := json.Marshal(spec)
		require.NoError(t, err)
		want, err := jcs.Transform(plain)
		require.NoError(t, err)
		require.Equal(t, string(want), string(got))
		require.Equal(t, sum(want), digest)

		parsed, err := ParseSpec(got)
		require.NoError(t, err)
		again, err := parsed.Digest()
		require.NoError(t, err)
		require.Equal(t, []string{digest, digest}, []string{parsed.Hash, again})
	})
}

func TestCanonicalPassesTheVectors(t *testing.T) {
	inputs, err := filepath.Glob(testenv.Data(t, "jcs", "input", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, inputs)
	for _, input := range inputs {
		args, err := os.ReadFile(input)
		require.NoError(t, err)
		want, err := os.ReadFile(testenv.Data(t, "jcs", "output", filepath.Base(input)))
		require.NoError(t, err)
		got, err := Spec{Args: args}.Canonical()
		require.NoError(t, err)
		require.Equal(t, `{"args":`+string(want)+`}`, string(got))
	}
}

func FuzzCanonical(f *testing.F) {
	f.Add([]byte(`{"b":[1e21,-0,"\u00e9\/"],"a!":null,"a":{"\ud83d\ude02":1,"\ufb33":2}}`))
	f.Fuzz(func(t *testing.T, args []byte) {
		got, err := new(canonicalizer).append(nil, args)
		if err != nil {
			return
		}
		want, err := jcs.Transform(args)
		require.NoError(t, err)
		require.Equal(t, string(want), string(got))
	})
}

func TestDigestOfALargeSpec(t *testing.T) {
	spec := chain(5000)
	data, err := json.Marshal(spec)
	require.NoError(t, err)
	want, err := jcs.Transform(data)
	require.NoError(t, err)
	got, err := spec.Digest()
	require.NoError(t, err)
	require.Equal(t, sum(want), got)
}

func TestDigestRefusesWhatItWouldBlur(t *testing.T) {
	for want, task := range map[string]Task{
		"prompt: not valid UTF-8":      {Prompt: "\xff"},
		"args: not valid UTF-8":        {Args: raw("\"\xff\"")},
		"9007199254740993 does not":    {Args: raw(`[9007199254740993]`)},
		"1e999 does not":               {Args: raw(`1e999`)},
		`the key "a" appears twice`:    {Args: raw(`{"a":1,"b":2,"\u0061":3}`)},
		"half of a surrogate pair":     {Args: raw(`"\ud83d"`)},
		"unexpected end of JSON input": {Args: raw(`{`)},
		"timeout: ":                    {Timeout: 1<<53 + 1},
	} {
		task.ID = "x"
		_, err := Spec{Tasks: []Task{task}}.Digest()
		require.ErrorIs(t, err, ErrInvalid)
		require.ErrorContains(t, err, `task "x"`)
		require.ErrorContains(t, err, want)
	}
}

func TestParseSpecRefuses(t *testing.T) {
	_, err := ParseSpec([]byte(`{"tasks":{},"version":2}`))
	require.ErrorContains(t, err, "version 2")
	_, err = ParseSpec([]byte(`{"tasks":`))
	require.ErrorIs(t, err, ErrInvalid)
}

func TestValidate(t *testing.T) {
	ring := chain(1000).Tasks
	ring[0].Needs = []string{"t999"}
	for want, tasks := range map[string][]Task{
		"task 2 has no id":                 {{ID: "a"}, {}},
		`two tasks have the id "a"`:        {{ID: "a"}, {ID: "a"}},
		`task "a" needs "b", which is not`: {{ID: "a", Needs: []string{"b"}}},
		`task "a" has the tier "t4"`:       {{ID: "a", Tier: "t4"}},
		"negative attempts":                {{ID: "a", Attempts: -1}},
		"not valid UTF-8":                  {{ID: "\xff"}},
		"cycle: a -> a;":                   {{ID: "a", Needs: []string{"a"}}},
		"cycle: b -> c -> b;":              {{ID: "a", Needs: []string{"b"}}, {ID: "b", Needs: []string{"ok", "c"}}, {ID: "c", Needs: []string{"b"}}, {ID: "ok"}},
		"t953 -> (952 more) -> t0":         ring,
		"task 20 has no id\nand 980 more":  make([]Task, 1000),
	} {
		err := Spec{Tasks: tasks}.Validate()
		require.ErrorIs(t, err, ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	require.NoError(t, chain(3).Validate())
	require.NoError(t, Spec{}.Validate())
}

func TestEventsSurviveTheLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		full := drawStruct[tasklog.Event](t, false)
		for _, want := range []tasklog.Event{full, {Task: full.Task, Attempt: full.Attempt}, {Task: "t", Attempt: 1, Output: full.Output}, {Task: "t", Attempt: 1, Output: full.Output, Free: true}} {
			data := encodeEvent(&want, nil)
			got, err := decodeEvent(data)
			require.NoError(t, err)
			require.Equal(t, want, got)
			var plain tasklog.Event
			require.NoError(t, json.Unmarshal(data, &plain))
			require.Equal(t, want, plain)
		}
	})
}

func chain(n int) Spec {
	spec := Spec{ID: "chain", Tasks: make([]Task, n)}
	for i := range spec.Tasks {
		if spec.Tasks[i].ID = fmt.Sprint("t", i); i > 0 {
			spec.Tasks[i].Needs = []string{spec.Tasks[i-1].ID}
		}
	}
	return spec
}

func BenchmarkDigest400k(b *testing.B) {
	spec := chain(400_000)
	for i := range spec.Tasks {
		spec.Tasks[i].Command = "go test ./internal/parse -run TestSizes"
		spec.Tasks[i].Args = raw(`{"unit":"parse","proofs":["make \u0026\u0026 make test"],"index":12}`)
	}
	for b.Loop() {
		_, err := spec.Digest()
		require.NoError(b, err)
	}
}
