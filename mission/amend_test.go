package mission_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
)

// amend runs a successor, on a new base if one is given.
func (r *rig) amend(run, base string, opts mission.Options) (mission.Report, error) {
	cfg := r.cfg
	cfg.Amend = &mission.Amendment{Run: run}
	cfg.Base = base
	return mission.Run(r.t.Context(), cfg, opts.Plan())
}

func fates(report mission.Report) map[string]mission.Fate {
	all := map[string]mission.Fate{}
	for _, u := range report.Units {
		all[u.ID] = u.Fate
	}
	return all
}

// inTurn makes each unit need the one before it.
func inTurn(units ...mission.Unit) []mission.Unit {
	for i := 1; i < len(units); i++ {
		units[i].Needs = []string{units[i-1].ID}
	}
	return units
}

func adds(id string) mission.Unit { return asks(id, "echo "+id+" >> "+id+".txt", "test -s "+id+".txt") }

func TestAnAmendmentPaysOnlyForWhatChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	trace := r.outside()
	agent := r.shellAgent()
	counted := func(id string) mission.Unit {
		u := writes(id)
		u.Command += "; echo >> " + filepath.Join(trace, id)
		return u
	}
	units := inTurn(adds("a"), adds("proof"), counted("same"), adds("edited"), adds("after"), counted("rerun"), adds("gone"))
	first := r.deliver(mission.Options{Units: units})
	agent.called()

	units = slices.Clone(units[:6])
	units[1].Proofs = []string{"grep -q proof proof.txt"}
	units[3].Prompt = "RUN: echo more >> edited.txt"
	opts := mission.Options{Units: append(units, adds("new"))}
	r.cfg.Goal += " And more."
	var shown mission.Preview
	r.cfg.Confirm = func(_ context.Context, p mission.Preview) (bool, error) {
		shown = p
		return true, nil
	}
	report, err := r.amend(first.Run, "", opts)
	require.NoError(t, err)
	want := map[string]mission.Fate{
		"a": mission.Kept, "proof": mission.ProvedAgain, "same": mission.ProvedAgain, "edited": mission.Redone,
		"after": mission.ProvedAgain, "rerun": mission.Redone, "new": mission.New,
	}
	assert.Equal(t, want, fates(report))
	for _, u := range shown.Units {
		assert.Equal(t, want[u.ID], u.Fate, u.ID)
	}
	assert.Equal(t, []string{"gone"}, shown.Dropped)
	assert.Equal(t, map[string]int{"edited": 1, "new": 1}, agent.called())
	assert.Equal(t, []int{1, 2}, []int{count(filepath.Join(trace, "same")), count(filepath.Join(trace, "rerun"))})
	assert.Equal(t, first.Branch, report.Branch)
	assert.Equal(t, unitOf(first, "a").Commit, unitOf(report, "a").Commit)
	assert.Equal(t, "edited\nmore\n", r.Read(report.Branch, "edited.txt"))
	assert.False(t, r.Has(report.Branch+":gone.txt"))
	_, err = r.runs().Verify(t.Context(), report.Run, true)
	require.NoError(t, err)

	_, err = r.amend(first.Run, "", opts)
	assert.ErrorContains(t, err, "is closed: it goes on as "+report.Run)
	assert.ErrorIs(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "a"}), mission.ErrInvalid)
	before := r.lines(report, "events")
	_, err = r.amend(report.Run, "nowhere", opts)
	assert.ErrorIs(t, err, mission.ErrInvalid)
	assert.Equal(t, before, r.lines(report, "events"))
	_, err = r.resume(report.Run, opts)
	assert.NoError(t, err)
}

func TestARebaseSendsConflictsToTheAgentAndCarriesPeoplesCommits(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"list.txt": "one\n"})
	agent := r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{
		asks("list", `sed -i '/^[<=>]/d' list.txt; grep -q two list.txt || echo two >> list.txt`, "grep -q two list.txt"), adds("calm"), adds("upstream"),
	}}
	first := r.deliver(opts)
	agent.called()
	r.Git("switch", "-q", first.Branch)
	r.Write(map[string]string{"own.txt": "mine\n"})
	r.Git("add", ".")
	r.Git("commit", "-qm", "My own", "--author", "A Reviewer <reviewer@example.com>")
	r.Git("switch", "-q", "main")
	r.Commit("Something else", map[string]string{"else.txt": "x\n"})
	r.Git("switch", "-q", first.Branch)
	r.Git("merge", "-q", "--no-edit", "main")
	r.Git("switch", "-q", "main")
	base := r.Commit("Main moves", map[string]string{"list.txt": "one\nthree\n", "upstream.txt": "upstream\n"})

	report, err := r.amend(first.Run, "main", opts)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"list": 1}, agent.called())
	assert.Equal(t, mission.Skipped, unitOf(report, "upstream").Status)
	assert.Equal(t, "one\nthree\ntwo\n", r.Read(report.Branch, "list.txt"))
	assert.Equal(t, "3", r.Git("rev-list", "--count", base+".."+report.Branch))
	assert.Equal(t, "My own", r.Git("log", "--author=A Reviewer", "--format=%s", report.Branch))

	r.Commit("Main moves again", map[string]string{"else.txt": "y\n"})
	report, err = r.amend(report.Run, "main", opts)
	require.NoError(t, err)
	assert.Empty(t, agent.called())
	assert.Equal(t, "My own", r.Git("log", "--author=A Reviewer", "--format=%s", report.Branch))
	assert.Equal(t, report.Commit, r.Git("rev-parse", report.Branch))
}

func TestTheBranchStaysIfWorkCannotBeCarried(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	opts := mission.Options{Guards: []string{"test ! -e poison"}, Units: []mission.Unit{writes("a"), writes("b")}}
	first := r.deliver(opts)
	r.Commit("Main moves", map[string]string{"else.txt": "x\n"})

	broken := opts
	broken.Units = []mission.Unit{writes("a"), {ID: "b", Command: "false", Proofs: []string{"true"}}}
	report, err := r.amend(first.Run, "main", broken)
	require.Error(t, err)
	assert.Equal(t, []string{"b"}, report.Uncarried)
	assert.Equal(t, first.Commit, r.Git("rev-parse", first.Branch))

	r.Git("switch", "-q", first.Branch)
	theirs := r.Commit("Break the guard", map[string]string{"poison": "x\n"})
	r.Git("switch", "-q", "main")
	report, err = r.amend(report.Run, "", opts)
	require.ErrorContains(t, err, "which a person added, cannot be carried")
	assert.Equal(t, theirs, r.Git("rev-parse", first.Branch))

	r.Git("branch", "-f", first.Branch, first.Commit)
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"README.md", "a.txt", "b.txt", "else.txt"}, r.Files(report.Branch))
}

func TestAnAmendmentRepeatsNoEffect(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	trace := r.outside()
	effect := func(id string) mission.Unit {
		return mission.Unit{ID: id, Needs: []string{"a"}, Command: "echo >> " + filepath.Join(trace, id), Proofs: []string{"echo >> " + filepath.Join(trace, id+"-proof")}, Access: mission.Access{Network: true}}
	}
	deploy := effect("deploy")
	deploy.Tier = "T4"
	later := effect("later")
	later.Tier = "T4"
	approve := func(run, unit string) {
		require.NoError(t, r.runs().Approve(t.Context(), run, mission.Decision{Task: unit}))
	}
	opts := mission.Options{Units: []mission.Unit{writes("a"), deploy, later}}
	report, _ := r.runPlan(opts.Plan())
	approve(report.Run, "deploy")
	report, _ = r.resume(report.Run, opts)
	ranOn := report.Commit
	approve(report.Run, "later")

	r.Commit("Main moves", map[string]string{"else.txt": "x\n"})
	opts.Units = append(opts.Units, effect("new"))
	report, err := r.amend(report.Run, "main", opts)
	require.ErrorIs(t, err, mission.ErrParked)
	assert.Equal(t, map[string]mission.Status{"a": mission.Delivered, "deploy": mission.Delivered, "later": mission.Parked, "new": mission.Parked}, statuses(report),
		"an approval lapses with its commit, and a new effect parks")
	assert.Equal(t, ranOn, report.Parked[0].Earlier[0].RanOn)
	assert.True(t, slices.ContainsFunc(report.Passed, func(p mission.PassedProof) bool { return p.Unit == "deploy" && p.RanOn == ranOn }))

	approve(report.Run, "later")
	approve(report.Run, "new")
	opts.Units = append(opts.Units, writes("b"))
	_, err = r.amend(report.Run, "", opts)
	require.NoError(t, err, "an approval stands while its work and its commit do")
	for _, name := range []string{"deploy", "deploy-proof", "later", "new"} {
		assert.Equal(t, 1, count(filepath.Join(trace, name)), name)
	}
}

type diffReader struct {
	mu    sync.Mutex
	diffs int
}

func (*diffReader) Seat() council.Seat { return council.Seat{Name: "reader"} }

func (d *diffReader) Vote(_ context.Context, q council.Question) (council.Vote, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if q.Pack.Diff != "" {
		d.diffs++
	}
	return council.Vote{Verdict: council.Go, Reason: "fine"}, nil
}

func TestAfterANewContractKeptDiffsAreReadOrListedAsUnread(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{adds("a")}}
	report := r.deliver(opts)
	r.cfg.Contract = "No tabs."
	report, err := r.amend(report.Run, "", opts)
	require.NoError(t, err)
	assert.True(t, report.Units[0].Unread)

	reader := &diffReader{}
	r.cfg.Council = []council.Member{reader}
	r.cfg.Contract = "No spaces."
	report, err = r.amend(report.Run, "", opts)
	require.NoError(t, err)
	assert.False(t, report.Units[0].Unread)
	assert.Equal(t, 1, reader.diffs)
	assert.Equal(t, map[string]int{"a": 1}, agent.called())
}

func TestOfTwoAmendmentsOfALiveRunOneTakesItOverWithItsUnfinishedWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	worker := r.shellAgent()
	started := make(chan struct{})
	var first sync.Once
	worker.after = func(ctx context.Context, _ agent.Task) (err error) {
		first.Do(func() {
			close(started)
			<-ctx.Done()
			err = ctx.Err()
		})
		return err
	}
	opts := mission.Options{Units: []mission.Unit{adds("a")}}
	live, err := mission.Start(t.Context(), r.cfg, opts.Plan())
	require.NoError(t, err)
	<-started
	reports := make([]mission.Report, 2)
	errs := make([]error, 2)
	var both sync.WaitGroup
	for i := range errs {
		both.Go(func() { reports[i], errs[i] = r.amend(live.ID(), "", opts) })
	}
	both.Wait()
	old, err := live.Wait()
	require.ErrorIs(t, err, mission.ErrAmended)
	winner := slices.Index(errs, nil)
	require.GreaterOrEqual(t, winner, 0, "%v", errors.Join(errs...))
	assert.ErrorIs(t, errs[1-winner], mission.ErrInvalid)
	assert.Empty(t, reports[1-winner].Run)
	assert.Equal(t, 1, r.lines(old, "stops"))
	assert.Equal(t, "a\na\n", r.Read(reports[winner].Branch, "a.txt"))
}

func TestAddedUnitsStayUntilTheyAreDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{writes("a")}}
	first := r.deliver(opts)
	r.Git("switch", "-q", first.Branch)
	theirs := r.Commit("My own", map[string]string{"own.txt": "mine\n"})
	r.Git("switch", "-q", "main")
	amend := func(a mission.Amendment) (mission.Report, error) {
		cfg := r.cfg
		cfg.Amend = &a
		return mission.Run(t.Context(), cfg, opts.Plan())
	}
	report, err := amend(mission.Amendment{Run: first.Run, Add: []mission.Unit{asks("review", "cat a.txt own.txt > review.txt")}})
	require.NoError(t, err)
	assert.Equal(t, theirs, r.Git("rev-parse", report.Branch+"^"), "the branch only moves forward")
	assert.Equal(t, opts.Units[0].Proofs, unitOf(report, "review").Proofs)

	next, err := amend(mission.Amendment{Run: report.Run})
	require.NoError(t, err)
	assert.Equal(t, report.Commit, next.Commit)
	_, err = amend(mission.Amendment{Run: next.Run, Drop: []string{"a"}})
	require.ErrorIs(t, err, mission.ErrInvalid)
	next, err = amend(mission.Amendment{Run: next.Run, Drop: []string{"review"}})
	require.NoError(t, err)
	assert.Equal(t, theirs, next.Commit)
	assert.Equal(t, map[string]int{"review": 1}, agent.called())
}

func TestARetryInAnEarlierMissionIsDoneByAnAmendment(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	plan := func(ctx context.Context, h *mission.Handle) error {
		if _, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{adds("a")}}); err != nil {
			return err
		}
		_, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{adds("b")}})
		return err
	}
	first, err := r.runPlan(plan)
	require.NoError(t, err)
	agent.called()
	require.NoError(t, r.runs().Retry(t.Context(), first.Run, mission.Retry{Unit: "a", Hint: "once more"}))
	var deliveries int
	r.cfg.Observe = func(e mission.Event) {
		if e.Type == (event.Delivered{}).Type() {
			deliveries++
		}
	}
	r.cfg.Amend = &mission.Amendment{Run: first.Run}
	report, err := r.runPlan(plan)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"a": 1}, agent.called())
	assert.Equal(t, "a\na\n", r.Read(report.Branch, "a.txt"))
	assert.True(t, r.Has(report.Branch+":b.txt"))
	assert.Equal(t, 1, deliveries, "the branch never lacks the second mission")
}

func TestSetupResolvesAConflictInWhatItWrote(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"deps": "1\n2\n3\n4\n5\n", "lock": "12345"})
	agent := r.shellAgent()
	opts := mission.Options{Setup: []string{`tr -d '\n' < deps > lock`}, Units: []mission.Unit{asks("a", "echo 6 >> deps", "grep -q 6 lock")}}
	first := r.deliver(opts)
	r.Commit("Main moves", map[string]string{"deps": "0\n1\n2\n3\n4\n5\n", "lock": "012345"})
	report, err := r.amend(first.Run, "main", opts)
	require.NoError(t, err)
	assert.Equal(t, "0123456", r.Read(report.Branch, "lock"))
	assert.Equal(t, map[string]int{"a": 1}, agent.called())
}

func TestWhatAPersonUndidStaysUndone(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{asks("a", "echo a >> a.txt; echo secret > junk", "test -s a.txt")}}
	first := r.deliver(opts)
	r.Git("switch", "-q", first.Branch)
	r.Git("rm", "-q", "junk")
	r.Commit("No junk", map[string]string{"helper.txt": "helper\n"})
	r.Git("switch", "-q", "main")
	opts.Units = append(opts.Units, asks("b", "echo b >> helper.txt", "grep -q helper helper.txt"))
	report, err := r.amend(first.Run, "", opts)
	require.NoError(t, err)
	r.Commit("Main moves", map[string]string{"else.txt": "x\n"})
	report, err = r.amend(report.Run, "main", opts)
	require.NoError(t, err)
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "a", Hint: "again"}))
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"README.md", "a.txt", "else.txt", "helper.txt"}, r.Files(report.Branch))
	assert.Equal(t, map[string]int{"a": 2, "b": 1}, agent.called(), "a unit that is built on their commit is not paid for again")
}

func TestAUnitsCommitThatAPersonRewroteIsNotDeliveredAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{asks("a", "echo a > a.txt; echo secret > junk", "test -s a.txt")}}
	first := r.deliver(opts)
	rewrite := func(args ...string) string {
		r.Git("switch", "-q", first.Branch)
		r.Git(args...)
		r.Git("commit", "-q", "--amend", "-m", "Reworded")
		r.Git("switch", "-q", "main")
		r.Commit("Main moves", map[string]string{args[0]: "x\n"})
		return r.Git("rev-parse", first.Branch)
	}
	rewrite("status")
	report, err := r.amend(first.Run, "main", opts)
	require.NoError(t, err, "the same patch is the same work")

	theirs := rewrite("rm", "-q", "junk")
	report, err = r.amend(report.Run, "main", opts)
	require.ErrorContains(t, err, "a person has changed or removed")
	assert.Equal(t, theirs, r.Git("rev-parse", first.Branch))
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "a", From: first.Branch}))
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"README.md", "a.txt", "rm", "status"}, r.Files(report.Branch))
}

func TestAnAmendmentKnowsWorkByWhatItIs(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	trace := r.outside()
	agent := r.shellAgent()
	ship := mission.Unit{ID: "ship", Command: "echo >> " + trace + "/ship", Proofs: []string{"true"}, Access: mission.Access{Network: true}}
	units := append(inTurn(adds("a"), mission.Unit{ID: "copy", Command: "cat a.txt > copy.txt", Proofs: []string{"test -s copy.txt"}}), adds("taken"), adds("named"), ship)
	opts := mission.Options{Units: units}
	report := r.deliver(opts)
	agent.called()

	branch, err := r.runs().Branch(t.Context(), report.Run, "a")
	require.NoError(t, err)
	r.Git("switch", "-q", branch)
	r.Commit("Mend a", map[string]string{"a.txt": "mended\n"})
	r.Git("switch", "-q", "main")
	require.NoError(t, r.runs().Retry(t.Context(), report.Run, mission.Retry{Unit: "a", From: branch}))
	report, err = r.amend(report.Run, "", opts)
	require.NoError(t, err)
	assert.Equal(t, "mended\n", r.Read(report.Branch, "copy.txt"), "a command runs again on a person's change")

	units[3].ID = "renamed"
	units[4].Access = mission.Access{}
	r.Commit("Main takes one", map[string]string{"taken.txt": "taken\n"})
	report, err = r.amend(report.Run, "main", opts)
	require.NoError(t, err)
	r.Git("revert", "--no-edit", "HEAD")
	report, err = r.amend(report.Run, "main", opts)
	require.NoError(t, err)
	assert.Equal(t, "taken\n", r.Read(report.Branch, "taken.txt"))
	assert.Empty(t, agent.called())
	assert.Equal(t, 1, count(trace+"/ship"))
}
