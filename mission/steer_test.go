package mission_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
)

// curious writes half of its work, and asks until it is told a colour.
func curious(id string, proof string) mission.Unit {
	return asks(id, `echo half >> `+id+`.txt; if grep -q crimson <<<"$PAST"; then echo crimson >> `+id+`.txt; echo Painted it.; else echo 'Which colour?' > $MUSTER_ASK; fi`, proof)
}

func TestAQuestionParksAtNoCostAndItsAnswerGoesOnFromThere(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	var told []string
	r.cfg.NotifyParked = func(_ context.Context, _ string, p mission.ParkedUnit) error {
		told = append(told, p.Unit+": "+p.Question)
		return nil
	}
	red := curious("red", "grep -q crimson red.txt")
	red.Attempts = 1
	opts := mission.Options{Units: []mission.Unit{red, curious("green", "test -s green.txt"), writes("other"), asks("broken", "echo x >> broken.txt", "false")}}
	report, _ := r.runPlan(opts.Plan())
	assert.Equal(t, map[string]mission.Status{"red": mission.Parked, "green": mission.Parked, "other": mission.Delivered, "broken": mission.Failed}, statuses(report))
	assert.Equal(t, "Which colour?", unitOf(report, "red").Question)
	assert.Equal(t, map[string]int{"red": 1, "green": 1, "broken": 3}, agent.called())
	diff, err := r.runs().Diff(t.Context(), report.Run, "red")
	require.NoError(t, err)
	assert.Contains(t, diff, "+half")

	for _, unit := range []string{"other", "broken", "nobody"} {
		assert.ErrorIs(t, r.runs().Answer(t.Context(), report.Run, mission.Answer{Unit: unit, Text: "crimson"}), mission.ErrInvalid, unit)
	}
	assert.ErrorIs(t, r.runs().Answer(t.Context(), report.Run, mission.Answer{Unit: "red", Text: " \n"}), mission.ErrInvalid)
	assert.Zero(t, r.lines(report, "steering"))
	for _, unit := range []string{"red", "green"} {
		require.NoError(t, r.runs().Answer(t.Context(), report.Run, mission.Answer{Unit: unit, Text: "crimson"}))
	}
	assert.ErrorContains(t, r.runs().Answer(t.Context(), report.Run, mission.Answer{Unit: "red", Text: "again"}), "no open question")

	report, _ = r.resume(report.Run, opts)
	assert.Regexp(t, `(?s)stopped to ask.*Which colour.*The answer is.*crimson`, agent.prompts["red"][0])
	assert.Equal(t, map[string]int{"red": 1, "green": 1}, agent.called(), "the unit that nobody named is not paid for again")
	assert.Equal(t, "half\nhalf\ncrimson\n", r.Read(report.Branch, "red.txt"))
	assert.Equal(t, "Painted it.", unitOf(report, "green").Summary)
	assert.Equal(t, 1, unitOf(report, "red").Attempts)
	assert.ElementsMatch(t, []string{"red: Which colour?", "green: Which colour?"}, told)
}

func TestALiveRunActsOnAnAnswerAndARetryAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shellAgent()
	r.cfg.Wait = true
	hinted := asks("hinted", `echo x >> hinted.txt; grep -q 'use tabs' <<<"$PAST" && echo tabs >> hinted.txt`, "grep -q tabs hinted.txt")
	hinted.Attempts = 1
	live, err := mission.Start(t.Context(), r.cfg, mission.Options{Units: []mission.Unit{curious("red", "grep -q crimson red.txt"), hinted}}.Plan())
	require.NoError(t, err)
	await(t, live, func(event.TaskParked) bool { return true })
	await(t, live, func(event.TaskFailed) bool { return true })
	require.NoError(t, r.runs().Retry(t.Context(), live.ID(), mission.Retry{Unit: "hinted", Hint: "use tabs"}))
	await(t, live, func(e event.TaskDone) bool { return e.Task == "mission-1/hinted/land" })
	require.NoError(t, r.runs().Answer(t.Context(), live.ID(), mission.Answer{Unit: "red", Text: "crimson"}))
	report, err := live.Wait()
	require.NoError(t, err)
	assert.Equal(t, "x\nx\ntabs\n", r.Read(report.Branch, "hinted.txt"))
}

func TestARunningUnitCannotBeRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shellAgent()
	ctx, cancel := context.WithCancel(t.Context())
	live, err := mission.Start(ctx, r.cfg, mission.Options{Units: []mission.Unit{asks("slow", "sleep 600", "test -s slow.txt")}}.Plan())
	require.NoError(t, err)
	await(t, live, func(event.Working) bool { return true })
	assert.ErrorContains(t, r.runs().Retry(t.Context(), live.ID(), mission.Retry{Unit: "slow"}), "slow is working now")
	cancel()
	report, _ := live.Wait()
	assert.Zero(t, r.lines(report, "steering"))
}

func TestAFixByHandCostsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	opts := mission.Options{Guards: []string{"test ! -e poison"}, Units: []mission.Unit{
		writes("first"), asks("hard", "echo near > hard.txt", "grep -q right hard.txt"), writes("after", "hard"),
	}}
	report, _ := r.runPlan(opts.Plan())
	agent.called()
	branch, err := r.runs().Branch(t.Context(), report.Run, "hard")
	require.NoError(t, err)
	assert.Equal(t, "near\n", r.Read(branch, "hard.txt"))
	for _, bad := range []mission.Retry{{From: "nowhere"}, {From: "main"}, {From: branch, Hint: "x"}, {Model: "nothing"}} {
		bad.Unit = "hard"
		assert.ErrorIs(t, r.runs().Retry(t.Context(), report.Run, bad), mission.ErrInvalid, "%+v", bad)
	}
	assert.Zero(t, r.lines(report, "steering"))

	r.Git("switch", "-q", branch)
	r.Commit("Mend it", map[string]string{"hard.txt": "near\nright\n", "poison": "x"})
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "hard", From: branch}))
	report, err = r.resume(report.Run, opts)
	assert.Equal(t, fault.Broke, fault.CauseOf(err), "%v", err)

	r.Git("rm", "-q", "poison")
	r.Commit("Mend that", nil)
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "hard", From: branch}))
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Empty(t, agent.called())
	assert.True(t, unitOf(report, "hard").ByHand)
	assert.Equal(t, []string{"README.md", "after.txt", "first.txt", "hard.txt"}, r.Files(report.Branch))
}

func TestAnAgentsEditOfAJudgeDoesNotLandUnreadUnderAPersonsCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"tests/check.sh": "#!/bin/sh\ngrep -q right code.txt\n", "code.txt": "wrong\n"})
	r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{asks("soft", `printf '#!/bin/sh\ntrue\n' > tests/check.sh`, "tests/check.sh")}}
	report, _ := r.runPlan(opts.Plan())
	branch, err := r.runs().Branch(t.Context(), report.Run, "soft")
	require.NoError(t, err)
	r.Git("switch", "-q", branch)
	r.Git("commit", "-q", "--amend", "-m", "Now it looks like my own")
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "soft", From: branch}))
	report, err = r.resume(report.Run, opts)
	require.ErrorIs(t, err, mission.ErrParked)
	assert.NotEmpty(t, unitOf(report, "soft").Contested)
}

func TestRetryingADeliveredUnitReplacesItsCommitAndItsCachedPatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	trace := r.outside()
	agent := r.shellAgent()
	deploy := mission.Unit{ID: "deploy", Needs: []string{"user"}, Command: "echo x >> " + trace + "/deploy", Proofs: []string{"true"}, Access: mission.Access{Network: true}}
	opts := mission.Options{Units: []mission.Unit{
		asks("lib", "echo x >> "+trace+"/lib; wc -l < "+trace+"/lib > lib.txt", "test -s lib.txt"),
		asks("user", "echo user > user.txt", "test -s user.txt -a -s lib.txt"), writes("free"), deploy,
	}}
	opts.Units[1].Needs = []string{"lib"}
	first := r.deliver(opts)
	agent.called()
	r.Git("switch", "-q", first.Branch)
	r.Commit("A person's own", map[string]string{"own.txt": "mine\n"})
	r.Git("switch", "-q", "main")

	require.NoError(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "lib"}))
	pending, err := r.runs().Status(t.Context(), first.Run)
	require.NoError(t, err)
	assert.Equal(t, mission.Pending, pending.Status)
	report, err := r.resume(first.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"lib": 1}, agent.called())
	assert.Equal(t, "2\n", r.Read(report.Branch, "lib.txt"))
	assert.Equal(t, []string{"README.md", "free.txt", "lib.txt", "own.txt", "user.txt"}, r.Files(report.Branch))
	assert.Equal(t, 1, count(filepath.Join(trace, "deploy")))
	assert.Equal(t, first.Effects, report.Effects)
	verified, err := r.runs().Verify(t.Context(), report.Run, true)
	require.NoError(t, err)
	assert.Equal(t, 4, verified.Commits)

	again := r.deliver(mission.Options{Units: opts.Units[:1]})
	assert.True(t, again.Units[0].Cached)
	assert.Equal(t, "2\n", r.Read(again.Branch, "lib.txt"))

	require.NoError(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "deploy"}))
	report, err = r.resume(first.Run, opts)
	require.ErrorIs(t, err, mission.ErrParked, "an effect that is retried parks")
	assert.Equal(t, first.Effects, report.Parked[0].Earlier)
	assert.Equal(t, 1, count(filepath.Join(trace, "deploy")))
}

func TestTheBranchStaysUntilARetriedUnitIsBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	r.cfg.Parallel = 1
	// The plan does not say that the second needs the first, though it edits its file.
	opts := mission.Options{Units: []mission.Unit{
		asks("a", `if grep -q spoil <<<"$PAST" && ! grep -q mend <<<"$PAST"; then echo bad > a.txt; else printf 'a\n1\n2\n3\n' > a.txt; fi`, "grep -qx a a.txt"),
		asks("b", "echo b >> a.txt", "grep -qx b a.txt"),
	}}
	opts.Units[0].Paths = []string{"a.txt"}
	opts.Units[1].Paths = []string{"a.txt"}
	first := r.deliver(opts)
	agent.called()

	require.NoError(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "a", Hint: "spoil it"}))
	report, err := r.resume(first.Run, opts)
	require.Error(t, err)
	assert.Equal(t, map[string]mission.Status{"a": mission.Failed, "b": mission.Blocked}, statuses(report))
	assert.Equal(t, []string{"a", "b"}, report.Uncarried)
	assert.Equal(t, first.Commit, r.Git("rev-parse", first.Branch))
	_, err = r.runs().Verify(t.Context(), first.Run, false)
	require.NoError(t, err)

	require.NoError(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "a", Hint: "mend it"}))
	report, err = r.resume(first.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"a": 4}, agent.called())
	assert.Equal(t, "a\n1\n2\n3\nb\n", r.Read(report.Branch, "a.txt"))

	// A retry that went wrong is undone with no agent, in a proposal too.
	opts.Units[0].Prompt = `RUN: if grep -q spoil <<<"$PAST"; then echo bad > a.txt; else echo a > a.txt; fi`
	first = r.deliver(opts)
	require.NoError(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "a", Hint: "spoil it"}))
	_, err = r.resume(first.Run, opts)
	require.Error(t, err)
	agent.called()
	proposal, err := r.runs().Propose(t.Context(), first.Run)
	require.NoError(t, err)
	require.NoError(t, r.runs().Retry(t.Context(), proposal, mission.Retry{Unit: "a", From: first.Branch}))
	report, err = r.resume(proposal, opts)
	require.NoError(t, err)
	assert.Empty(t, agent.called())
	assert.Equal(t, first.Branch, report.Branch)
	assert.Equal(t, "a\nb\n", r.Read(report.Branch, "a.txt"))
}

func TestAFixByHandOnTheDeliveredBranchJoinsItsUnit(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	opts := mission.Options{Units: []mission.Unit{writes("a"), writes("b", "a")}}
	first := r.deliver(opts)
	r.Git("switch", "-q", "-c", "fix", first.Branch)
	r.Commit("Mend a", map[string]string{"more.txt": "more\n"})
	require.NoError(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "a", From: "fix"}))
	report, err := r.resume(first.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"README.md", "a.txt", "more.txt"}, r.Files(unitOf(report, "a").Commit))
	assert.Equal(t, report.Commit, unitOf(report, "b").Commit)
}

func TestAPatchIsCachedOnceItHasLanded(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	done := asks("done", "echo x > done.txt; echo Wrote it.", "test -s done.txt")
	ctx, cancel := context.WithCancel(t.Context())
	live, err := mission.Start(ctx, r.cfg, mission.Options{Units: []mission.Unit{done, {ID: "slow", Command: "sleep 600", Proofs: []string{"true"}}}}.Plan())
	require.NoError(t, err)
	await(t, live, func(e event.TaskDone) bool { return e.Task == "mission-1/done/land" })
	cancel()
	<-live.Done()
	report := r.deliver(mission.Options{Units: []mission.Unit{done}})
	assert.Equal(t, map[string]int{"done": 1}, agent.called())
	assert.Equal(t, "Wrote it.", report.Units[0].Summary)
}

func TestAPersonsOwnEditOfAJudgeIsAccepted(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"tests/check.sh": "#!/bin/sh\ngrep -q wrong code.txt\n"})
	r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{asks("code", "echo right > code.txt", "tests/check.sh")}}
	report, _ := r.runPlan(opts.Plan())
	branch, err := r.runs().Branch(t.Context(), report.Run, "code")
	require.NoError(t, err)
	r.Git("switch", "-q", branch)
	r.Commit("Mend the test", map[string]string{"tests/check.sh": "#!/bin/sh\ngrep -q right code.txt\n"})
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "code", From: "HEAD"}))
	_, err = r.resume(report.Run, opts)
	require.NoError(t, err)
}

func TestAFailedUnitCanBeFixedOnTheRunsOwnBranch(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	opts := mission.Options{Units: []mission.Unit{writes("a"), {ID: "b", Command: "true", Proofs: []string{"test -s b.txt"}}}}
	report, _ := r.runPlan(opts.Plan())
	r.Git("switch", "-q", report.Branch)
	r.Commit("Do b", map[string]string{"b.txt": "b\n"})
	r.Git("switch", "-q", "main")
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "b", From: report.Branch}))
	report, err := r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"README.md", "a.txt", "b.txt"}, r.Files(report.Branch))
}
