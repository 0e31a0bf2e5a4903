package mission_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gowebpki/jcs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

func priced(id string, t tier.Tier, dollars float64, local bool) tier.Model {
	return tier.Model{ID: id, Provider: "openai", Tier: t, Local: local, InputPer1k: tier.Dollars(dollars), OutputPer1k: tier.Dollars(dollars)}
}

var registry = tier.Registry{priced("dear", tier.T1, 2, false), priced("cheap", tier.T1, 1, false), priced("home", tier.T3, 3, true), priced("big", tier.T3, 2, false)}

func release() mission.Options {
	return mission.Options{
		Guards: []string{"go test ./..."},
		Units: []mission.Unit{
			{ID: "parse", Prompt: "Accept <IEC> units.", Proofs: []string{"a", "b"}, Paths: []string{"size/**"}},
			{ID: "flag", Needs: []string{"parse"}, Tier: tier.T2, Prompt: "Add a flag.", Proofs: []string{"c"}, Timeout: time.Minute},
			{ID: "ship", Needs: []string{"v2"}, Tier: tier.T4, Command: "make publish", Proofs: []string{"d"}},
		},
		Milestones: []mission.Milestone{{ID: "v2", Units: []string{"parse", "flag"}, Proofs: []string{"make e2e"}}},
	}
}

func TestCompileTasks(t *testing.T) {
	spec, err := mission.Compile("m", release(), registry)
	require.NoError(t, err)
	require.NoError(t, spec.Validate())
	var got []string
	for _, task := range spec.Tasks {
		got = append(got, strings.TrimSpace(fmt.Sprintln(task.ID, task.Kind, task.Needs, task.Model, task.Gate)))
	}
	assert.Equal(t, []string{
		"m/parse worker [] cheap",
		"m/parse/proof-1 proof [m/parse]",
		"m/parse/proof-2 proof [m/parse]",
		"m/parse/land land [m/parse/proof-1 m/parse/proof-2]",
		"m/flag worker [m/parse/land] big",
		"m/flag/proof-1 proof [m/flag]",
		"m/flag/land land [m/flag/proof-1]",
		"m/ship worker [m/v2]  tier T4",
		"m/ship/proof-1 proof [m/ship]",
		"m/ship/land land [m/ship/proof-1]",
		"m/v2 milestone [m/flag/land m/parse/land]",
	}, got)
}

func TestCompileHash(t *testing.T) {
	spec, err := mission.Compile("m", release(), registry)
	require.NoError(t, err)
	rest := spec
	rest.Hash = ""
	data, err := json.Marshal(rest)
	require.NoError(t, err)
	canonical, err := jcs.Transform(data)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(canonical)), spec.Hash)

	same := release()
	same.Setup, same.Units[0].Needs, same.Units[0].Access.Env = []string{}, []string{}, []string{}
	again, err := mission.Compile("m", same, registry)
	require.NoError(t, err)
	assert.Equal(t, spec.Hash, again.Hash, "an empty list is an absent one")

	for name, change := range map[string]func(*mission.Options){
		"guard":     func(o *mission.Options) { o.Guards = nil },
		"setup":     func(o *mission.Options) { o.Setup = []string{"x"} },
		"access":    func(o *mission.Options) { o.Units[2].Access.Network = true },
		"unprotect": func(o *mission.Options) { o.Units[0].Unprotect = []string{"x"} },
		"marker":    func(o *mission.Options) { o.Units[0].Markers = []mission.Marker{mission.Legal} },
		"milestone": func(o *mission.Options) { o.Milestones[0].Proofs = nil },
	} {
		opts := release()
		change(&opts)
		other, err := mission.Compile("m", opts, registry)
		require.NoError(t, err)
		assert.NotEqual(t, spec.Hash, other.Hash, name)
	}
}

func TestCompileRoutes(t *testing.T) {
	for want, u := range map[string]mission.Unit{
		"cheap": {Tier: tier.T0},
		"big":   {Tier: tier.T4},
		"home":  {Local: true},
		"dear":  {Tier: tier.T3, Model: "dear"},
	} {
		u.ID, u.Prompt, u.Proofs = "u", "work", []string{"proof"}
		spec, err := mission.Compile("m", mission.Options{Units: []mission.Unit{u}}, registry)
		require.NoError(t, err)
		assert.Equal(t, want, spec.Tasks[0].Model)
	}
}

func TestCompileMistakes(t *testing.T) {
	for want, spoil := range map[string]func(o *mission.Options, u *mission.Unit){
		`units[0].needs ("parse"): cycle: parse -> ship -> v2 -> parse`: func(_ *mission.Options, u *mission.Unit) { u.Needs = []string{"ship"} },
		"cycle: parse -> parse":                        func(_ *mission.Options, u *mission.Unit) { u.Supersedes = []string{"parse"} },
		`unknown need "nope"`:                          func(_ *mission.Options, u *mission.Unit) { u.Needs = []string{"nope"} },
		`units[1].id ("flag"): duplicate id: units[0]`: func(_ *mission.Options, u *mission.Unit) { u.ID = "flag" },
		`milestones[0].id ("v2"): duplicate`:           func(_ *mission.Options, u *mission.Unit) { u.ID = "v2" },
		`("../x"): the id is unsafe`:                   func(_ *mission.Options, u *mission.Unit) { u.ID = "../x" },
		`("-rf"): the id is unsafe`:                    func(_ *mission.Options, u *mission.Unit) { u.ID = "-rf" },
		"it has no proof":                              func(_ *mission.Options, u *mission.Unit) { u.Proofs = nil },
		"a command is empty":                           func(_ *mission.Options, u *mission.Unit) { u.Proofs = []string{" "} },
		"both a prompt and a command":                  func(_ *mission.Options, u *mission.Unit) { u.Command = "x" },
		"it has no work":                               func(_ *mission.Options, u *mission.Unit) { u.Prompt = "" },
		"the limit is 1 MiB":                           func(_ *mission.Options, u *mission.Unit) { u.Prompt = strings.Repeat("x", 1<<20+1) },
		"not valid UTF-8":                              func(_ *mission.Options, u *mission.Unit) { u.Prompt = "\xff" },
		`unknown marker "urgent"`:                      func(_ *mission.Options, u *mission.Unit) { u.Markers = []mission.Marker{"urgent"} },
		`unknown tier "T9"`:                            func(o *mission.Options, _ *mission.Unit) { o.Tier = "T9" },
		`unknown model "gpt"`:                          func(_ *mission.Options, u *mission.Unit) { u.Model = "gpt" },
		`"big" is not local`:                           func(_ *mission.Options, u *mission.Unit) { u.Model, u.Local = "big", true },
		"the network only":                             func(_ *mission.Options, u *mission.Unit) { u.Access.Env = []string{"TOKEN"} },
		"not a path inside the project":                func(o *mission.Options, _ *mission.Unit) { o.ProofAccess.Files = []string{"../.env"} },
		"units[0].paths":                               func(_ *mission.Options, u *mission.Unit) { u.Paths = []string{"["} },
		"units[0].timeout":                             func(_ *mission.Options, u *mission.Unit) { u.Timeout = 30 },
		"at least one unit":                            func(o *mission.Options, _ *mission.Unit) { *o = mission.Options{} },
		"the limit for each is 100000":                 func(o *mission.Options, _ *mission.Unit) { o.Units = make([]mission.Unit, 100_001) },
	} {
		opts := release()
		spoil(&opts, &opts.Units[0])
		spec, err := mission.Compile("m", opts, registry)
		assert.ErrorIs(t, err, mission.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, swarm.Spec{}, spec)
	}
}

func TestCompileReportsEveryMistake(t *testing.T) {
	opts := release()
	opts.Units[2].Proofs, opts.SetupAccess.Env = nil, []string{"TOKEN=hunter2"}
	_, err := mission.Compile("m", opts, nil)
	mistakes, _ := errors.AsType[mission.Mistakes](err)
	var paths []string
	for _, m := range mistakes {
		paths = append(paths, m.Path)
	}
	assert.Equal(t, []string{"setup_access.env", "units[0].tier", "units[1].tier", "units[2].proofs"}, paths)
	assert.ErrorContains(t, err, "no model for tier T1")
	assert.NotContains(t, err.Error(), "hunter2")
}
