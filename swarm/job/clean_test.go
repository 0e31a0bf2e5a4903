package job_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

func atAllLevels(t *testing.T, test func(t *testing.T, level func(*job.Config))) {
	for _, name := range append([]string{"none"}, linuxLevels...) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, level(name))
		})
	}
}

// setups counts the runs of a Setup of one command.
func (f *fixture) setups() int { return strings.Count("\n"+f.log.String(), "\nsetup: ") }

func setup(command string) job.Setup { return job.Setup{Commands: []string{command}} }

func cleanProof(s job.Setup, command string) job.Job {
	return job.Job{Kind: job.KindProof, Setup: s, Command: command, Clean: true}
}

func (f *fixture) read(commit, path string) string {
	f.t.Helper()
	data, err := f.cfg.Workspace.ReadFile(f.t.Context(), commit, path)
	require.NoError(f.t, err)
	return string(data)
}

func TestACleanJobHasSetupOnItsOwnCommit(t *testing.T) {
	atAllLevels(t, func(t *testing.T, level func(*job.Config)) {
		f := newFixture(t, map[string]string{"src": "good\n", ".gitignore": "dist\n"}, level)
		j := job.Job{Kind: job.KindProof, Setup: setup("mkdir dist ~/built && cp src dist/out && cp src ~/built"), Command: "cat dist/out ~/built/src"}
		expect := func(output string, clean bool, setups int) {
			t.Helper()
			res := f.run(j)
			assert.Equal(t, output, res.Output)
			assert.Equal(t, clean, res.Clean)
			assert.Equal(t, setups, f.setups())
		}
		expect("good\ngood\n", true, 1)
		expect("good\ngood\n", true, 1)
		first := f.base
		f.commit(map[string]string{"src": "bad\n"})
		expect("good\ngood\n", false, 1)
		j.Commit = first
		expect("good\ngood\n", false, 1)
		j.Commit = f.base
		j.Clean = true
		expect("bad\nbad\n", true, 2)
		expect("bad\nbad\n", true, 2)
	})
}

func TestProofsShareASetupAndSeeNothingOfEachOther(t *testing.T) {
	atAllLevels(t, func(t *testing.T, level func(*job.Config)) {
		f := newFixture(t, map[string]string{"lock": "1\n", "gone": "", "d/src": "1\n", ".gitignore": "dist\n"}, level)
		s := setup(`mkdir -p dist/ro .venv empty .git/hooks ~/.config/d; echo 1 | tee dist/out dist/ro/f .venv/lib .git/hooks/pre-push ~/.config/{x,d/x}; ` +
			`chmod 555 dist/ro; ln -s out dist/link; echo 2 >lock; rm gone; git config a.b c; touch "$TMPDIR/x"`)
		const look = `find . ~ "$TMPDIR" -printf '%P %y %m %l\n' -type f ! -name index -exec cksum {} \; | sort; git status --short; git config a.b`
		want := f.pass(cleanProof(s, look))
		require.Contains(t, want, "pre-push")
		for script, setups := range map[string]int{
			`touch new d/new dist/new .venv/new empty/new ~/new ~/.config/new .git/hooks/new "$TMPDIR/new"`: 0,
			`mkdir -p dist/a/b; touch dist/a/b/c; chmod 0 dist/a/b dist/a`:                                  0,
			`chmod 755 dist/ro; touch dist/ro/new; chmod 500 d ~/.config .`:                                 0,
			`git add -A; git tag left`: 0,
			`rm .git/index`:            0,
			`echo 2 >dist/out`:         1,
			`cp -p dist/out t; echo 2 >dist/out; touch -r t dist/out`: 1,
			`chmod +x .venv/lib`:                       1,
			`ln -sf ro dist/link`:                      1,
			`echo 2 >~/.config/x; chmod 0 ~/.config/x`: 0,
			`rm ~/.config/d/x`:                         1,
			`rmdir empty`:                              1,
			`mv dist e; ln -s e dist`:                  1,
			`echo 3 >lock`:                             1,
			`echo 2 >d/src`:                            1,
			`git config a.b d`:                         1,
		} {
			before := f.setups()
			f.pass(cleanProof(s, "set -e; "+script))
			res := f.run(cleanProof(s, look))
			assert.Equal(t, want, res.Output, script)
			assert.Equal(t, setups, f.setups()-before, script)
			assert.Equal(t, []string{"gone", "lock"}, res.Rewritten)
			assert.True(t, res.Clean)
		}
	})
}

func TestNothingThatATaskWritesReachesTheNext(t *testing.T) {
	f := newFixture(t, map[string]string{".gitignore": "dist\n"})
	s := setup("mkdir -p d/dist ~/a/b; echo 1 | tee d/dist/out ~/{tool,a/b/tool}")
	for i, c := range []struct {
		script string
		setups int
	}{
		{"touch d/dist/new d/new ~/new; echo x >>.gitignore", 1},
		{"echo 2 >d/dist/out", 2},
		{"echo 2 >~/tool", 2},
		{"echo 2 >~/a/b/tool", 3},
		{"rm -r d", 4},
	} {
		f.pass(job.Job{Setup: s, Command: c.script})
		f.commit(map[string]string{"other": strings.Repeat("x", i)})
		assert.Equal(t, "1\n1\n1\n", f.pass(job.Job{Setup: s, Command: "cat d/dist/out ~/{tool,a/b/tool}; find . ~ -name new"}), c.script)
		assert.Equal(t, c.setups, f.setups(), c.script)
	}
}

func TestWhichJobsShareASetup(t *testing.T) {
	f := newFixture(t, nil)
	j := cleanProof(setup(`echo "$MUSTER_BASE,$MUSTER_UNIT,$MUSTER_ATTEMPT,$MODE" >~/saw`), `cat ~/saw; echo $MUSTER_UNIT`)
	expect := func(setups int, output string) {
		t.Helper()
		assert.Equal(t, output, f.pass(j))
		assert.Equal(t, setups, f.setups())
	}
	j.Env = []string{"MUSTER_BASE=1", "MUSTER_UNIT=a", "MUSTER_ATTEMPT=1"}
	expect(1, "1,,,\na\n")
	j.Env = []string{"MUSTER_BASE=1", "MUSTER_UNIT=b", "MUSTER_ATTEMPT=2"}
	expect(1, "1,,,\nb\n")
	j.Env = []string{"MUSTER_BASE=2"}
	expect(2, "2,,,\n\n")
	j.Run = "next"
	expect(3, "2,,,\n\n")
	j.Base = workspace.Branch{Name: "main", Commit: f.base}
	expect(4, "2,,,\n\n")
	var err error
	f.Local, err = job.NewLocal(t.Context(), f.cfg)
	require.NoError(t, err)
	expect(5, "2,,,\n\n")
	j.Clean = false
	j.Constants = map[string]string{"MODE": "fast"}
	expect(6, "2,,,fast\n\n")
}

func TestThePoolPrefersTheSameRunOfSetup(t *testing.T) {
	f := newFixture(t, nil)
	j := cleanProof(setup("true"), "true")
	held, err := f.cfg.Workspace.Acquire(t.Context(), f.base, "proof", "")
	require.NoError(t, err)
	f.pass(j)
	require.NoError(t, held.Release())
	f.pass(j)
	assert.Equal(t, 1, f.setups())
}

func TestASetupJobGivesWhatSetupRewrote(t *testing.T) {
	f := newFixture(t, map[string]string{"lock": "1\n", "d/gone": "", "same": "1\n"}, env("TOKEN="+token))
	j := job.Job{Kind: job.KindSetup, Clean: true, Access: job.Access{Env: []string{"TOKEN"}}}
	assert.Equal(t, f.base, f.run(j).Commit)
	j.Setup = setup(`test -z "$TOKEN" && echo 2 >lock && echo 1 >same && rm -r d && touch new`)
	for range 2 {
		res := f.run(j)
		require.Empty(t, res.Failure)
		assert.Equal(t, []string{"d/gone", "lock"}, res.Rewritten)
		assert.Equal(t, res.Rewritten, f.changed(res))
		assert.Equal(t, "2\n", f.read(res.Commit, "lock"))
	}
	check := cleanProof(j.Setup, "test -e new")
	check.Access = j.Access
	f.pass(check)
	assert.Equal(t, 1, f.setups())

	j.Setup = setup("touch new")
	assert.Equal(t, f.base, f.run(j).Commit)
	j.Setup = setup("sleep 120")
	j.Timeout = 50 * time.Millisecond
	res := f.run(j)
	assert.True(t, res.SetupFailed)
	assert.Empty(t, res.Commit)
	j.Command = "true"
	_, err := f.try(j, nil)
	assert.ErrorContains(t, err, "takes no command")
}

func TestWorkOnAFileThatSetupRewrote(t *testing.T) {
	f := newFixture(t, map[string]string{"lock": "1\n", "d/gone": "1\n"})
	s := setup("echo 2 >lock; rm -r d; echo 1 >made")
	for _, c := range []struct {
		undo    bool
		command string
		want    []string
	}{
		{false, "touch mine", []string{"mine"}},
		{false, "echo 2 >lock", []string{"lock"}},
		{false, "echo 1 >made", []string{"made"}},
		{false, "ln made .git/link", nil},
		{true, "grep 1 lock && grep 1 d/gone && test -e made", nil},
		{true, "echo 2 >lock; rm d/gone", []string{"d/gone", "lock"}},
		{false, "grep 2 lock && test ! -e d", nil},
	} {
		res := f.run(job.Job{Setup: s, Command: c.command, UndoRewrites: c.undo})
		require.Empty(t, res.Failure, c.command)
		assert.Equal(t, c.want, f.changed(res), c.command)
		assert.Equal(t, []string{"d/gone", "lock"}, res.Rewritten)
	}
}

func TestTheGoCommandLeavesSetupInPlace(t *testing.T) {
	f := newFixture(t, nil, userEnv)
	for range 3 {
		f.pass(cleanProof(setup("go version"), "go version"))
	}
	assert.Equal(t, 1, f.setups())
}
