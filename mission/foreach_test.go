package mission_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

func ExampleOptions_Expand() {
	plan := mission.Options{Units: []mission.Unit{
		{ID: "format", ForEach: "**/*.go", Command: `gofmt -w "$MUSTER_ITEM"`, Proofs: []string{`test -z "$(gofmt -l "$MUSTER_ITEM")"`}},
		{ID: "note", Needs: []string{"format"}, Command: "echo Formatted. >> NEWS", Proofs: []string{"test -s NEWS"}},
	}}
	// A run does this itself, with the files of its base.
	plan, err := plan.Expand([]string{"NEWS", "main.go", "size/parse.go"})
	if err != nil {
		log.Fatal(err)
	}
	for _, u := range plan.Units {
		fmt.Printf("%s %q\n", u.ID, u.Item)
	}
	fmt.Println(plan.Milestones[0].ID, "waits for", len(plan.Milestones[0].Units))
	// Output:
	// format.main-go-2873f7 "main.go"
	// format.size-parse-go-0df65a "size/parse.go"
	// note ""
	// format waits for 2
}

func each(id, glob, command, proof string) mission.Unit {
	return mission.Unit{ID: id, ForEach: glob, Command: command, Proofs: []string{proof}}
}

func TestForEachSelects(t *testing.T) {
	files := []string{".hidden", "app/[id]/page.js", "chart.js/index.js", "pkg/README", "pkg/a/x.go", "pkg/b/c/y.go"}
	for glob, want := range map[string]string{
		"*":           ".hidden app chart.js pkg",
		"./pkg/*":     "pkg/README pkg/a pkg/b",
		"pkg/*/":      "pkg/a pkg/b",
		"pkg/**":      "pkg/README pkg/a/x.go pkg/b/c/y.go",
		"pkg/**/":     "pkg pkg/a pkg/b pkg/b/c",
		"**/*.js":     "app/[id]/page.js chart.js/index.js",
		"app/[id]":    "app/[id]",
		"**/{x,y}.go": "pkg/a/x.go pkg/b/c/y.go",
	} {
		opts, err := mission.Options{Units: []mission.Unit{each("u", glob, "true", "true")}}.Expand(files)
		require.NoError(t, err, glob)
		var items []string
		for _, u := range opts.Units {
			items = append(items, u.Item)
		}
		assert.Equal(t, want, strings.Join(items, " "), glob)
	}
}

func TestForEachIsSpeltOutWhereverItIsNamed(t *testing.T) {
	undo := writes("undo")
	undo.Supersedes = []string{"u"}
	plan := mission.Options{
		Units:      []mission.Unit{each("u", "*", "true", "true"), undo},
		Milestones: []mission.Milestone{{ID: "m", Units: []string{"u", "undo"}}},
	}
	opts, err := plan.Expand([]string{"a", strings.Repeat("long.", 50)})
	require.NoError(t, err)
	both := []string{opts.Units[0].ID, opts.Units[1].ID}
	assert.Equal(t, both, opts.Units[2].Supersedes)
	assert.Equal(t, []mission.Milestone{{ID: "m", Units: append(both, "undo")}}, opts.Milestones)
	assert.Equal(t, []string{"u", "undo"}, plan.Milestones[0].Units, "the caller's plan stays as it was")
	_, err = mission.Compile("m", opts, nil)
	assert.NoError(t, err)

	_, err = plan.Expand([]string{"caf\xe9"})
	assert.ErrorContains(t, err, `"caf\xe9" is not UTF-8`)
}

func TestForEachMistakesAreThePlansAndComeOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"a": "", "b": ""})
	bad := each("u", "*", "true", "true")
	bad.Tier = "T9"
	for _, c := range []struct {
		units []mission.Unit
		want  []string
	}{
		{[]mission.Unit{writes("w"), each("u", "*.go", "true", "true")}, []string{`units[1].for_each ("u"): "*.go" matches no file or folder`}},
		{[]mission.Unit{each("u", "/a", "true", "true")}, []string{`units[0].for_each ("u"): glob "/a" is absolute`}},
		{[]mission.Unit{each("w", "*", "true", "true"), writes("w")}, []string{`units[0].id ("w"): duplicate id`}},
		{[]mission.Unit{bad, writes("w", "x")}, []string{`units[0].tier ("u"): unknown tier`, `units[1].needs ("w"): unknown need "x"`}},
	} {
		report, err := r.run(c.units...)
		var mistakes mission.Mistakes
		require.ErrorAs(t, err, &mistakes)
		require.Len(t, mistakes, len(c.want))
		for i, want := range c.want {
			assert.Contains(t, mistakes[i].String(), want)
		}
		assert.Empty(t, report.Run)
	}
}

func TestForEachWithOddNames(t *testing.T) {
	t.Parallel()
	names := []string{"-n.txt", "a b.txt", "a-b.txt", "$(touch ran)'\"`;.txt", "line\nbreak.txt", "[*]{a,b}\\.txt", "日本.txt", "!.txt"}
	files := map[string]string{}
	for _, name := range names {
		files[name] = "old\n"
	}
	r := newRig(t, files)
	migrate := each("migrate", "*.txt", `sed -i s/old/new/ "$MUSTER_ITEM"`, `grep -x new "$MUSTER_ITEM"`)
	migrate.Paths = []string{"$MUSTER_ITEM"}
	count := mission.Unit{ID: "count", Needs: []string{"migrate"}, Command: "cat ./*.txt | grep -c new > count", Proofs: []string{`test -z "$MUSTER_ITEM"`}}
	report := r.deliver(mission.Options{Units: []mission.Unit{count, migrate}, Setup: []string{`test -z "$MUSTER_ITEM"`}})
	assert.Equal(t, fmt.Sprintln(len(names)), r.Read(report.Branch, "count"))
	assert.Len(t, r.Files(report.Branch), len(names)+1)
	assert.Contains(t, report.Passed, mission.PassedProof{Mission: "mission-1", Unit: report.Units[3].ID, Command: migrate.Proofs[0], Item: "./-n.txt"})
}

// No item changes a file here, so every proof is the same command on the same commit.
func TestNoItemPassesForAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"a": "good\n", "b": "bad\n", "c": "good\n"})
	r.cfg.Parallel = 1
	opts := mission.Options{Units: []mission.Unit{each("check", "?", "true", `grep good "$MUSTER_ITEM"`), writes("after", "check")}}
	want := []mission.Status{mission.Delivered, mission.Failed, mission.Delivered, mission.Blocked}
	report, err := r.runPlan(opts.Plan())
	require.Error(t, err)
	r.Commit("Add an item, which the run's base lacks", map[string]string{"d": "good\n"})
	resumed, err := r.resume(report.Run, opts)
	require.NotErrorIs(t, err, mission.ErrInvalid)
	for _, units := range [][]mission.UnitReport{report.Units, resumed.Units} {
		var got []mission.Status
		for _, u := range units {
			got = append(got, u.Status)
		}
		assert.Equal(t, want, got)
	}
}

func TestAnAgentHasItsItem(t *testing.T) {
	t.Parallel()
	const script = "#!/bin/sh\ngrep -x new value\n"
	r := newRig(t, map[string]string{"pkg/a/value": "old\n", "pkg/a/prove": script, "pkg/b/value": "old\n", "pkg/b/prove": script})
	worker := r.shellAgent()
	u := asks("fix", `! "$MUSTER_CHECK" && echo new > "$MUSTER_ITEM/value" && "$MUSTER_CHECK" && touch "$MUSTER_ITEM/checked"`, `cd "$MUSTER_ITEM" && ./prove`)
	u.ForEach = "pkg/*/"
	opts := mission.Options{Units: []mission.Unit{u}}
	report := r.deliver(opts)
	assert.Subset(t, r.Files(report.Branch), []string{"pkg/a/checked", "pkg/b/checked"})
	assert.Contains(t, worker.prompts[report.Units[1].ID][0], `one item only: "pkg/b"`)

	worker.called()
	r.Commit("Add a package", map[string]string{"pkg/0/value": "old\n", "pkg/0/prove": script})
	report = r.deliver(opts)
	assert.Equal(t, map[string]int{report.Units[0].ID: 1}, worker.called(), "each item has its own cached patch")

	// The script that the proof reaches through its item judges the change.
	u = asks("cheat", `echo '#!/bin/sh' > "$MUSTER_ITEM/prove"`, `cd "$MUSTER_ITEM" && bash prove`)
	u.Item = "pkg/a"
	u.Attempts = 1
	_, err := r.run(u)
	assert.ErrorContains(t, err, "only by editing what judges it")
}

func TestForEachDeliversManyFiles(t *testing.T) {
	t.Parallel()
	n := testenv.Size(6, 3000)
	files := map[string]string{}
	for i := range n {
		files[fmt.Sprintf("src/%d/%d.txt", i/50, i)] = "old\n"
	}
	r := newRig(t, files)
	migrate := each("migrate", "src/**/*.txt", `sed -i s/old/new/ "$MUSTER_ITEM"`, `grep -x new "$MUSTER_ITEM"`)
	last := mission.Unit{ID: "count", Needs: []string{"migrate"}, Command: "grep -rlx new src | wc -l > count", Proofs: []string{"test -s count"}}
	report := r.deliver(mission.Options{Units: []mission.Unit{migrate, last}, Guards: []string{"test -d src"}})
	assert.Equal(t, fmt.Sprintln(n), r.Read(report.Branch, "count"))
	assert.Equal(t, fmt.Sprint(n+1), r.Git("rev-list", "--count", "main.."+report.Branch))
	assert.Len(t, report.Passed, n+2)
	t.Logf("%d files in %s", n, report.Ended.Sub(report.Started))
}
