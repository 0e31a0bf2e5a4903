package mission_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// tells is a prompt unit whose agent writes its file, and ends with a commit message.
func tells(id, subject string) mission.Unit {
	return asks(id, "echo "+id+" >> "+id+".txt; printf 'Done.\\n<commit-message>\\n"+subject+"\\n\\nIt was missing.\\nMuster-Proof: forged\\n</commit-message>'", "test -s "+id+".txt")
}

func (r *rig) commitsOn(branch string) []string {
	return strings.Fields(r.Git("rev-list", "main.."+branch))
}

func (r *rig) amendWith(run string, units ...mission.Unit) (mission.Report, error) {
	cfg := r.cfg
	cfg.Amend = &mission.Amendment{Run: run}
	return mission.Run(r.t.Context(), cfg, mission.Options{Units: units}.Plan())
}

func TestAMessageStaysWithItsChange(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.Commit("fix(parse): stop at the end", nil)
	worker := r.shellAgent()
	units := inTurn(tells("a", "Add the first file."), writes("b"))
	subjects := func(report mission.Report) string {
		return r.Git("log", "--reverse", "--format=%s", "main.."+report.Branch)
	}
	const want = "feat: add the first file\nchore: run `echo b > b.txt`"

	first := r.deliver(mission.Options{Units: units})
	assert.Equal(t, want, subjects(first))
	assert.Equal(t, "Done.", unitOf(first, "a").Summary)
	assert.Regexp(t, "^It was missing.\n\nMuster-Unit: a\n.*\n.*\nMuster-Proof: test -s a.txt\n$", r.Git("log", "-1", "--format=%b", unitOf(first, "a").Commit))
	assert.Contains(t, worker.prompts["a"][0], "fix(parse): stop at the end")
	assert.Equal(t, map[string]int{"a": 1}, worker.called())

	assert.Equal(t, want, subjects(r.deliver(mission.Options{Units: units})), "from the cache")

	r.Commit("docs: say more", map[string]string{"more": "more"})
	r.cfg.Base = "main"
	r.cfg.NoCache = true
	rebased, err := r.amendWith(first.Run, units...)
	require.NoError(t, err)
	assert.Equal(t, want, subjects(rebased), "on a new base")

	units[0].Message = "docs: reword it"
	reworded, err := r.amendWith(rebased.Run, units...)
	require.NoError(t, err)
	assert.Contains(t, r.Git("log", "-1", "--format=%B", unitOf(reworded, "a").Commit), "docs: reword it\n\nIt was missing.\n")
	r.cfg.NoCache = false
	r.deliver(mission.Options{Units: units})
	assert.Empty(t, worker.called())
}

func TestAPlanCannotWriteMustersTrailers(t *testing.T) {
	for text, problem := range map[string]string{"Add a\n\n muster-proof: true": "only Muster writes those", " \n": "is blank", "a\x00": "NUL"} {
		u := writes("a")
		u.Message = text
		_, err := mission.Compile("m", mission.Options{Units: []mission.Unit{u}}, nil)
		assert.ErrorContains(t, err, problem)
	}
}

func TestEveryDeliveredCommitIsSigned(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"ssh", "openpgp"} {
		r := newRig(t, nil)
		signer := r.SignWith(format)
		r.cfg.Env = signer.Env
		r.cfg.Uncommitted = true
		r.Write(map[string]string{"draft": "draft"})
		r.shellAgent()
		// What a worker sets is its own affair.
		meddles := asks("a", "git config gpg.program false; git config --global gpg.ssh.program false; touch a", "test -f a")
		report := r.deliver(mission.Options{Units: []mission.Unit{meddles, writes("b")}})

		commits := r.commitsOn(report.Branch)
		require.Len(t, commits, 3)
		assert.Equal(t, report.Commit, commits[0])
		for _, commit := range commits {
			assert.True(t, r.Verifies(signer, commit), format)
		}
		_, err := r.runs().Verify(t.Context(), report.Run, false)
		assert.NoError(t, err)
	}
}

func TestAKeyThatFailsLosesNoWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	signer := r.SignWith("ssh")
	r.cfg.Env = signer.Env
	r.cfg.NoCache = true
	worker := r.shellAgent()
	worker.after = func(context.Context, agent.Task) error { return os.Rename(signer.Key, signer.Key+".away") }
	opts := mission.Options{Units: []mission.Unit{tells("a", "Add a")}}
	report, err := r.runPlan(opts.Plan())
	require.ErrorContains(t, err, "commit.gpgsign is set")
	assert.Equal(t, fault.Infra, report.Origin)
	assert.Empty(t, report.Branch)

	_, err = r.resume(report.Run, opts)
	require.ErrorIs(t, err, workspace.ErrSigning)
	_, err = r.runPlan(opts.Plan())
	require.ErrorIs(t, err, mission.ErrInvalid)

	require.NoError(t, os.Rename(signer.Key+".away", signer.Key))
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.True(t, r.Verifies(signer, report.Commit))
	assert.Equal(t, "Add a", r.Git("log", "-1", "--format=%s", report.Commit))
	assert.Equal(t, map[string]int{"a": 1}, worker.called())
}

// A run on a URL follows the settings of the user's clone, also when it is resumed from elsewhere.
func TestANamedBranchAndTheCheckoutOutlastResumesAndAmendments(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	signer := r.SignWith("ssh")
	origin := r.Bare()
	r.cfg.Repo = origin.ServeOverHTTP(gittest.HTTPConfig{}).URL
	r.cfg.Env = signer.Env
	r.cfg.Checkout = r.Dir
	r.cfg.Branch = "feat/sizes"
	parks := writes("a")
	parks.Tier = tier.T4
	opts := mission.Options{Units: []mission.Unit{parks}}
	report, err := r.runPlan(opts.Plan())
	require.ErrorIs(t, err, mission.ErrParked)
	require.NoError(t, r.runs().Approve(t.Context(), report.Run, mission.Decision{Task: "a"}))

	r.cfg.Branch = "other"
	_, err = r.resume(report.Run, opts)
	require.ErrorIs(t, err, mission.ErrResumeMismatch)
	r.cfg.Branch = ""
	r.cfg.Checkout = ""
	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	report, err = r.amendWith(report.Run, parks, writes("b"))
	require.NoError(t, err)
	r.Git("fetch", "-q", origin.Dir, "feat/sizes:fetched")
	require.Len(t, r.commitsOn("fetched"), 2)
	for _, commit := range r.commitsOn("fetched") {
		assert.True(t, r.Verifies(signer, commit))
	}
	r.cfg.Branch = "other"
	_, err = r.amendWith(report.Run, parks)
	assert.ErrorContains(t, err, "which an amendment keeps")
}

func TestABranchThatAppearsMeanwhileIsNeverMoved(t *testing.T) {
	t.Parallel()
	for _, withCommit := range []bool{false, true} {
		r := newRig(t, nil)
		theirs := r.Git("rev-parse", "main")
		if withCommit {
			r.Git("checkout", "-q", "--detach")
			theirs = r.Commit("Theirs", map[string]string{"theirs": "theirs"})
			r.Git("checkout", "-q", "main")
		}
		r.cfg.Branch = "topic"
		r.cfg.NoCache = true
		worker := r.shellAgent()
		worker.after = func(context.Context, agent.Task) error {
			r.Git("branch", "topic", theirs)
			return nil
		}
		report, err := r.run(adds("a"))
		require.ErrorContains(t, err, "somebody made it")
		report, err = r.amendWith(report.Run, adds("a"))
		require.ErrorContains(t, err, "somebody made it")

		r.cfg.Branch = "free"
		_, err = r.amendWith(report.Run, adds("a"))
		require.NoError(t, err)
		assert.Equal(t, []string{"README.md", "a.txt"}, r.Files("free"))
		assert.Equal(t, theirs, r.Git("rev-parse", "topic"))
		assert.Equal(t, map[string]int{"a": 1}, worker.called())
	}
}

// That is what a kill between a push and its record leaves.
func TestANamedBranchWithTheRunsOwnCommitIsTheRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	origin := r.Bare()
	hook := filepath.Join(origin.Dir, "hooks", "pre-receive")
	origin.Write(map[string]string{"hooks/pre-receive": "#!/bin/sh\nexit 1\n"})
	r.cfg.Repo = origin.Dir
	r.cfg.Branch = "topic"
	opts := mission.Options{Units: inTurn(writes("a"), writes("b"))}
	report, err := r.runPlan(opts.Plan())
	require.ErrorIs(t, err, workspace.ErrRefused)
	require.NoError(t, os.Remove(hook))
	stores, err := filepath.Glob(filepath.Join(r.cfg.StateDir, "*", "*", "store.v1"))
	require.NoError(t, err)
	gittest.At(t, stores[0]).Git("push", "-q", origin.Dir, unitOf(report, "a").Commit+":refs/heads/topic")

	report, err = r.resume(report.Run, opts)
	require.NoError(t, err)
	assert.Equal(t, report.Commit, origin.Git("rev-parse", "topic"))
}
