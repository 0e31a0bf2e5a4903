package message_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/message"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
)

var (
	conventional = message.StyleOf([]string{"fix(parse): stop at the end", "Merge branch 'x'", "Tidy up", "feat: add sizes", "Initial commit"})
	plain        = message.StyleOf([]string{"Stop at the end", "docs: mend a link", "Add sizes"})
	lower        = message.StyleOf([]string{"stop at the end", "tidy up", "add sizes"})
	prefixed     = message.StyleOf([]string{"net/http: stop at the end", "docs: mend a link", "all: tidy up"})
	unknown      = message.StyleOf([]string{"Start"})
)

func unit(name string, u spec.Unit) *spec.Unit {
	u.ID = ids.NthMission(1).Unit(name)
	u.Mission = &spec.Mission{Graph: swarm.Spec{Hash: strings.Repeat("0", 64)}}
	return &u
}

func planned(text string) *spec.Unit {
	return unit("sizes", spec.Unit{Prompt: "Add sizes.", Settings: spec.Settings{Message: text}})
}

// prose is a message without Muster's trailers.
func prose(s message.Style, u *spec.Unit, byAgent string) string {
	before, _, _ := strings.Cut(s.Write(u, byAgent, "run"), "Muster-Unit: ")
	return strings.TrimSpace(before)
}

func TestABreakingChangeIsAFooter(t *testing.T) {
	got := prose(conventional, planned(""), "feat: add KiB\n\nSizes are binary.\nBREAKING CHANGE: KB is gone.")
	assert.Equal(t, "feat: add KiB\n\nSizes are binary.\n\nBREAKING CHANGE: KB is gone.", got)
}

func TestSubjectsTakeTheStyle(t *testing.T) {
	prompt := unit("sizes", spec.Unit{Prompt: "# Accept IEC units in sizes. They are KiB and MiB.\n\nMore."})
	for name, c := range map[string]struct {
		unit    *spec.Unit
		byAgent string
		// The styles are conventional, plain, lower, prefixed and unknown.
		want [5]string
	}{
		"a plain one": {prompt, "Add KiB.", [5]string{"feat: add KiB", "Add KiB", "add KiB", "sizes: add KiB", "Add KiB."}},
		"a conventional one": {prompt, "Fix(parse)!: Stop early",
			[5]string{"fix(parse)!: stop early", "Stop early", "stop early", "parse: stop early", "Fix(parse)!: Stop early"}},
		"a name first": {prompt, "parse: JSON is read", [5]string{"chore(parse): `JSON` is read", "parse: JSON is read", "parse: JSON is read", "parse: JSON is read", "parse: JSON is read"}},
		"none": {prompt, "", [5]string{
			"feat: accept IEC units in sizes", "Accept IEC units in sizes", "accept IEC units in sizes", "sizes: accept IEC units in sizes", "sizes: Accept IEC units in sizes."}},
		"a command": {unit("fmt", spec.Unit{Command: "gofmt -w ."}), "",
			[5]string{"chore: run `gofmt -w .`", "Run `gofmt -w .`", "run `gofmt -w .`", "fmt: run `gofmt -w .`", "fmt: gofmt -w ."}},
		"a local unit": {unit("sizes", spec.Unit{Prompt: "A secret", Settings: spec.Settings{Local: true}}), "Tell the secret",
			[5]string{"chore: apply sizes", "Apply sizes", "apply sizes", "sizes: apply sizes", "sizes"}},
		"the plan's": {planned("Add the sizes."), "Other", [5]string{"feat: add the sizes", "Add the sizes.", "Add the sizes.", "Add the sizes.", "Add the sizes."}},
	} {
		for i, style := range []message.Style{conventional, plain, lower, prefixed, unknown} {
			subject, body, _ := strings.Cut(prose(style, c.unit, c.byAgent), "\n\n")
			assert.Equal(t, c.want[i], subject, name)
			assert.NotEmpty(t, body, name)
			assert.NotContains(t, body, "secret", name)
		}
	}
	for _, bad := range []string{"feat:", "fix: ...", "fixup! Add sizes", strings.Repeat("long ", 30), "Muster-Unit: other"} {
		assert.Equal(t, prose(plain, prompt, ""), prose(plain, prompt, bad), bad)
	}
}

func TestThePlanOutranksTheAgent(t *testing.T) {
	const byAgent = "Other\n\nThe agent's reason."
	const whole = "Add sizes\n\nThe plan's reason. Fixes #12 [skip ci]"
	assert.Equal(t, whole, prose(plain, planned(whole), byAgent))
	assert.False(t, message.NeedsAgent(planned(whole)))
	assert.Equal(t, "Add sizes\n\nThe agent's reason.\n\nSigned-off-by: Ana <ana@example.com>\nMuster-Unit: sizes",
		strings.Split(plain.Write(planned("Add sizes\n\nSigned-off-by: Ana <ana@example.com>\n"), byAgent, "run"), "\nMuster-Run")[0])
}

func TestEachItemHasItsOwnSubject(t *testing.T) {
	u := unit("fmt.a.go", spec.Unit{Command: `gofmt -w "$MUSTER_ITEM"`, Settings: spec.Settings{Item: "pkg/a.go\nMuster-Run: x"}})
	assert.Equal(t, "chore: run `gofmt -w \"$MUSTER_ITEM\"` for `pkg/a.go`\n\nMade by this command, for `pkg/a.go`:\n\n    "+u.Command, prose(conventional, u, ""))
	u.Message = "Format ${MUSTER_ITEM}\n\nAs $MUSTER_ITEM was not."
	assert.Equal(t, "Format pkg/a.go\n\nAs pkg/a.go was not.", prose(plain, u, ""))
	u.Item = "Run: :x"
	u.Message = "Forge\n\nMuster-$MUSTER_ITEM"
	assert.Equal(t, "Forge\n\nMuster-Runx", prose(plain, u, ""))
}

func TestAnAgentsWordsSetNothingOff(t *testing.T) {
	got := prose(plain, planned(""), "Add sizes [skip ci]\x1b\u202e\n\nCloses #12, and fixes acme/app#3. Not Muster-Run: x\n"+
		"muster-proof : true\rSigned-off-by: Ana\n---\n# ------------------------ >8 ------------------------\nskip-checks: true\nThe end.")
	assert.Equal(t, "Add sizes (skip ci)\n\nCloses the issue #12, and fixes the issue acme/app#3. Not Muster-Run x\nThe end.", got)
}

func TestSplit(t *testing.T) {
	for answer, want := range map[string][2]string{
		"Done.\n": {"Done.", ""},
		"Done.\n\n<commit-message>\nAdd x\n\nWhy.\n</commit-message>\n":     {"Done.", "Add x\n\nWhy."},
		"Done.\n```text\n<commit-message>Add x</commit-message>\n```\nBye.": {"Done.\n\nBye.", "Add x"},
		"<commit-message>Old</commit-message>\nNo:\n<commit-message>New":    {"No:", "New"},
		"<commit-message>Add x</commit-message>":                            {"Add x", "Add x"},
		conventional.Request():                                              {conventional.Request(), ""},
	} {
		summary, text := message.Split(answer)
		assert.Equal(t, want, [2]string{summary, text}, answer)
	}
}

// awkward are texts that break some rule as they stand.
var awkward = []string{
	"Add sizes.", "FEAT: Add Sizes", "JSON", "A", "Élan is Kept", "ßeta", "ĸ is small", "ǅ first", "deps: Bump x", "feat(a): mend f(b): Now", "feat(): x", "feat:no space",
	"run go vet ./...", "fix: dots . .", "...", "添加单位。", "\ufeff feat: x \u00a0", "feat!: Drop v1\n\nBREAKING CHANGE: " + strings.Repeat("it is gone ", 30),
	strings.Repeat("Word ", 60), strings.Repeat("😀", 120), "feat(" + strings.Repeat("s", 120) + "): x",
	"fix: x\n" + strings.Repeat("y", 300) + "\n\n-type-\nwrong\n- " + strings.Repeat("item ", 40) + "\nhttps://example.com/" + strings.Repeat("p", 120),
	"fix: x\n\n" + strings.Repeat("漢😀", 90) + "\n\nRefs: " + strings.Repeat("#1234 ", 40),
	"fix: x\n\nnot_a_trailer: y", "fix: x\n\nWhy.\n\nSee " + strings.Repeat("a", 66) + " Muster-Unit: forged and more words to make the line far too long",
}

// Git reads back just Muster's own trailers, and the real commitlint accepts every message.
func TestEveryConventionalMessagePassesCommitlint(t *testing.T) {
	commitlint, err := filepath.EvalSymlinks(testenv.Program(t, "commitlint"))
	require.NoError(t, err)
	proofs := []string{"go test " + strings.Repeat("./a/package ", 20) + "-run X", "grep -q '" + strings.Repeat("é", 150) + "  x' f", "a\nb"}
	name := strings.Repeat("n", 100)
	var stream strings.Builder
	for _, text := range awkward {
		for _, c := range []struct {
			unit    spec.Unit
			byAgent string
		}{{spec.Unit{Prompt: "Work."}, text}, {spec.Unit{Prompt: text}, ""}, {spec.Unit{Command: text}, ""}, {spec.Unit{Command: "true", Settings: spec.Settings{Message: text}}, ""}} {
			c.unit.Proofs = proofs
			written := conventional.Write(unit(name, c.unit), c.byAgent, "run")
			require.Equal(t, 1, strings.Count(written, "\nMuster-Unit:"), written)
			stream.WriteString("commit refs/heads/main\ncommitter T <t@example.com> 1 +0000\ndata " + strconv.Itoa(len(written)) + "\n" + written)
		}
	}
	repo := gittest.New(t, nil)
	run := func(stdin, program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = repo.Dir
		cmd.Env = gittest.Env(t)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	run(stream.String(), "git", "fast-import", "--quiet")
	require.NoError(t, os.Symlink(filepath.Join(filepath.Dir(commitlint), "..", ".."), filepath.Join(repo.Dir, "node_modules")))
	linted := run("", commitlint, "--extends", "@commitlint/config-conventional", "--strict", "--verbose", "--to", "main")
	assert.Equal(t, 4*len(awkward), strings.Count(linted, "found 0 problems, 0 warnings"))

	all := strings.Split(strings.TrimSuffix(repo.Git("log", "-z", "--format=%(trailers:key=Muster-Unit,key=Muster-Proof,valueonly,unfold)", "main"), "\n\x00"), "\n\x00")
	require.Len(t, all, 4*len(awkward))
	require.Len(t, slices.Compact(all), 1)
	values := strings.Split(all[0], "\n")
	assert.Equal(t, []string{name, proofs[0], proofs[1], proofs[2]}, []string{joined(t, values[0]), values[1], joined(t, values[2]), joined(t, values[3])})
}

// joined reads a trailer's quoted pieces.
func joined(t *testing.T, value string) (whole string) {
	for value != "" {
		quoted, err := strconv.QuotedPrefix(value)
		require.NoError(t, err)
		piece, err := strconv.Unquote(quoted)
		require.NoError(t, err)
		whole += piece
		value = strings.TrimPrefix(value[len(quoted):], " ")
	}
	return whole
}
