package job_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/swarm/job"
)

// together runs jobs so that each has its checkout before any starts its work, and counts the runs of Setup.
func (f *fixture) together(jobs ...job.Job) (results []job.Result, setups int) {
	var ready, done sync.WaitGroup
	var count atomic.Int64
	ready.Add(len(jobs))
	results = make([]job.Result, len(jobs))
	for i, j := range jobs {
		j.ID = fmt.Sprint("job-", i)
		done.Go(func() {
			arrive := sync.OnceFunc(ready.Done)
			defer arrive()
			var err error
			results[i], err = f.Run(f.t.Context(), j, job.Hooks{
				Progress: func(string) { count.Add(1) },
				BeforeWork: func(context.Context) error {
					arrive()
					ready.Wait()
					return nil
				},
			})
			assert.NoError(f.t, err)
		})
	}
	done.Wait()
	return results, int(count.Load())
}

func TestJobsAtOneTimeHaveCopiesOfOneSetup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, map[string]string{"lock": "1\n", "gone": "", "same": "", "d/src": "1\n", ".gitignore": "dist\n"}, level("bwrap"), env("TOKEN="+token))
	s := setup(`mkdir -p dist/ro empty ~/.config/d; echo $RANDOM | tee dist/out dist/ro/f .git/hooks/pre-push ~/.config/{x,d/x}; chmod 555 dist/ro; ` +
		`ln -s out dist/link; ln dist/out dist/ro/../hard; echo 2 >lock; rm gone; touch same; git config a.b c; echo $TOKEN >dist/.npmrc`)
	s.Access.Env = []string{"TOKEN"}
	j := cleanProof(s, `find . ~ -printf '%P %y %m %l\n' -type f -printf '%P %n %T@\n' -exec cksum {} \; | sort; git diff-files --name-only; cat dist/.npmrc; `+
		`echo mine | tee -a dist/out ~/.config/d/x d/src new >/dev/null`)
	j.Commit = f.base
	results, setups := f.together(j, j, j, j, j, j, j, j)
	assert.Equal(t, 1, setups)
	require.Contains(t, results[0].Output, "dist/hard 2")
	for _, res := range results {
		assert.Empty(t, res.Failure)
		assert.True(t, res.Clean)
		assert.Equal(t, results[0].Output, res.Output)
		assert.Equal(t, []string{"gone", "lock"}, res.Rewritten)
	}
	f.assertNotStored(token)
}

func TestACopyTakesNothingThatAJobWrote(t *testing.T) {
	t.Parallel()
	for script, setups := range map[string]int{
		"touch dist/new ~/new; echo 2 >src; git commit -qam x":    1,
		"cp -p dist/out t; echo 2 >dist/out; touch -r t dist/out": 2,
		"mv dist e; mkdir dist; echo 2 >dist/out":                 2,
		"echo 2 >~/a/b/tool": 2,
	} {
		f := newFixture(t, map[string]string{"src": "1\n", ".gitignore": "dist\n"}, level("bwrap"))
		j := cleanProof(setup("mkdir -p dist ~/a/b; echo 1 | tee dist/out ~/a/b/tool"), script+"; echo wrote; sleep 120")
		j.Commit = f.base
		ctx, stop := context.WithCancel(t.Context())
		wrote := make(chan struct{})
		var first sync.WaitGroup
		first.Go(func() {
			_, _ = f.Run(ctx, j, job.Hooks{Log: writerFunc(func(p []byte) (int, error) {
				if string(p) == "wrote\n" {
					close(wrote)
				}
				return len(p), nil
			})})
		})
		<-wrote
		second := cleanProof(j.Setup, "cat src dist/out ~/a/b/tool; find . ~ -name new; git log --format=%s | grep -x x || :")
		assert.Equal(t, "1\n1\n1\n", f.pass(second), script)
		assert.Equal(t, setups, 1+f.setups(), script)
		stop()
		first.Wait()
	}
}

func TestASetupThatKeepsASecretIsNotCopied(t *testing.T) {
	t.Parallel()
	f := newFixture(t, map[string]string{".gitignore": ".npmrc\n"}, level("bwrap"), env("TOKEN="+token))
	j := job.Job{Kind: job.KindWork, Commit: f.base, Setup: setup("echo $TOKEN >.npmrc"), Command: "grep -q $TOKEN .npmrc"}
	j.Access.Env = []string{"TOKEN"}
	j.Setup.Access = j.Access
	_, setups := f.together(j, j, j)
	assert.Equal(t, 3, setups)
	f.assertNotStored(token)
}

func TestWorkTakesASetupOfAnotherCommitOnlyIfItSawNoDifference(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setup  string
		change map[string]string
		setups int
	}{
		{"cat src/a", map[string]string{"src/b": "2\n", "src/new": "", "more/new": ""}, 1},
		{"echo src/*", map[string]string{"src/b": "2\n"}, 1},
		{"cat src/*", map[string]string{"src/b": "2\n"}, 2},
		{"echo src/*", map[string]string{"src/new": ""}, 2},
		{"echo *", map[string]string{"more/deep/new": ""}, 2},
		{"cp -l src/[b] out/link; cat out/link", map[string]string{"src/b": "2\n"}, 2},
		{"bash probe.sh", map[string]string{"src/wanted": ""}, 2},
		{"bash probe.sh", map[string]string{"src/long": "22\n"}, 2},
		{"stat -c %s src/long", map[string]string{"src/long": "22\n"}, 2},
		{"git rev-parse HEAD", map[string]string{"src/b": "2\n"}, 2},
		{"true", map[string]string{".toolrc": ""}, 2},
	} {
		f := newFixture(t, map[string]string{"src/a": "1\n", "src/b": "1\n", "src/long": "", "probe.sh": "test -e src/wanted -o -s src/long; echo $?", ".gitignore": "out\n"}, level("bwrap"))
		j := job.Job{Setup: setup("mkdir out; { " + c.setup + "; } >out/saw"), Command: "cat out/saw"}
		f.pass(j)
		f.commit(c.change)
		got := f.pass(j)
		assert.Equal(t, c.setups, f.setups(), c.setup)
		j.Clean = true
		assert.Equal(t, f.pass(j), got, c.setup)
	}
}

func TestACommandIsNotBlamedForASetupOfAnotherCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, map[string]string{".gitignore": "out\n"})
	// No trace shows this test for a file, and no text names it.
	j := job.Job{Setup: setup(`n=wan; if test -e ${n}ted; then touch out; fi`), Command: "true"}
	f.pass(j)
	f.commit(map[string]string{"wanted": ""})
	j.Command = "test -e out"
	res := f.run(j)
	assert.Empty(t, res.Failure)
	assert.True(t, res.Clean)
}

func TestACommandWithNoSandboxRunsOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, map[string]string{"src": "1\n"}, level("none"))
	j := job.Job{Setup: setup("true"), Command: "true"}
	f.pass(j)
	f.commit(map[string]string{"src": "2\n"})
	outside := filepath.Join(t.TempDir(), "runs")
	j.Command = "echo ran >>" + outside + "; false"
	assert.NotEmpty(t, f.run(j).Failure)
	runs, err := os.ReadFile(outside)
	require.NoError(t, err)
	assert.Equal(t, "ran\n", string(runs))
}
