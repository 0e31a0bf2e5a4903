package job_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/swarm/job"
)

func TestWorkThenProof(t *testing.T) {
	for _, name := range append([]string{"none"}, linuxLevels...) {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil, level(name))
			res := f.run(job.Job{Command: `echo $UNIT >b.txt; git status --short; git log --format=%s`, Env: []string{"UNIT=b"}})
			require.Empty(t, res.Failure, res.Output)
			assert.Equal(t, "?? b.txt", strings.Split(res.Output, "\n")[0])
			assert.Contains(t, res.Output, "Start")
			assert.Equal(t, res.Output, f.log.String())
			assert.Equal(t, []string{"b.txt"}, f.changed(res))
			assert.Equal(t, name, res.Sandbox)

			check := proof(`grep -x b b.txt && echo litter >c.txt`)
			assert.Equal(t, "exited with status 2", f.run(check).Failure)
			check.Commit = res.Commit
			assert.Equal(t, job.Result{From: res.Commit, Output: "b\n", Sandbox: name, Clean: true}, f.run(check))
			assert.Equal(t, f.base, f.run(job.Job{Command: "true"}).Commit)
		})
	}
}

func TestFailures(t *testing.T) {
	f := newFixture(t, nil)
	for command, want := range map[string]string{
		"exit 3":                                            "exited with status 3",
		"no-such-linter ./...":                              "program `no-such-linter` is not installed",
		"sh -c no-such-linter":                              "program `no-such-linter` is not installed",
		"env no-such-linter":                                "program `no-such-linter` is not installed",
		"no-such-linter | grep ok":                          "exited with status 1; program `no-such-linter` is not installed",
		`test -z "$(no-such-linter)"`:                       "program `no-such-linter` is not installed",
		"no-such-linter || true":                            "",
		"echo 'No space left on device'; exit 1":            "exited with status 1",
		": " + strings.Repeat("long ", 50_000) + "; exit 4": "exited with status 4",
	} {
		res := f.run(proof(command))
		assert.Equal(t, want, res.Failure, "%.40s", command)
		assert.Equal(t, want != "", res.Origin == fault.Code)
	}
	assert.Equal(t, []string{"b"}, f.changed(f.run(job.Job{Command: "touch b; exit 1"})))
}

func TestBadJobsAreErrors(t *testing.T) {
	f := newFixture(t, nil)
	for want, j := range map[string]job.Job{
		"kind":          {Kind: "deploy", Commit: f.base, Command: "true"},
		"owner":         {Kind: job.KindWork, Commit: f.base, Command: "true", Owner: "other"},
		"no commit":     {Kind: job.KindWork, Command: "true"},
		"either":        {Kind: job.KindWork, Commit: f.base},
		"NUL":           {Kind: job.KindWork, Commit: f.base, Command: "\x00"},
		"no agent":      {Kind: job.KindWork, Commit: f.base, Agent: &job.AgentCall{Name: "x"}},
		"1111111111111": {Kind: job.KindWork, Commit: strings.Repeat("1", 40), Command: "true"},
	} {
		_, err := f.Run(t.Context(), j, job.Hooks{})
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
	}
}

func TestTimeout(t *testing.T) {
	f := newFixture(t, nil)
	res := f.run(job.Job{Command: "sleep 120", Timeout: 50 * time.Millisecond})
	assert.Equal(t, "timed out after 50ms", res.Failure)
	assert.Equal(t, fault.Code, res.Origin)
	assert.Equal(t, f.base, res.Commit)
}

func TestCancelIsNoFailure(t *testing.T) {
	f := newFixture(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	log := writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	res, err := f.Run(ctx, job.Job{Kind: job.KindWork, Commit: f.base, Command: "echo started; sleep 120", Timeout: time.Hour}, job.Hooks{Log: log})
	assert.Equal(t, context.Canceled, err)
	assert.Empty(t, res.Failure)
}

func TestProofEndsWithItsShell(t *testing.T) {
	f := newFixture(t, nil)
	j := proof("sleep 600 & echo served")
	j.Timeout = 5 * time.Minute
	assert.Equal(t, "served\n", f.pass(j))
}

func TestHugeOutput(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN=yes-a-secret"))
	var logged int
	var last string
	log := writerFunc(func(p []byte) (int, error) {
		if logged += len(p); len(p) > 4 {
			last = string(p[len(p)-4:])
		}
		return len(p), nil
	})
	size := testenv.Size(72<<20, 1<<30)
	j := job.Job{Kind: job.KindProof, Commit: f.base, Command: fmt.Sprintf(`printf 'first\xff'; head -c %d /dev/zero; printf last`, size)}
	if size == 1<<30 {
		j.Access.Env = []string{"TOKEN"}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	res, err := f.Run(t.Context(), j, job.Hooks{Log: log})
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))
	assert.InDelta(t, 64<<20-128<<10, logged, 128<<10)
	assert.Equal(t, "last", last)
	assert.InDelta(t, 32<<10, len(res.Output), 100)
	assert.True(t, utf8.ValidString(res.Output) && strings.HasPrefix(res.Output, "first") && strings.HasSuffix(res.Output, "last"))
}

func TestFailedLogIsInfra(t *testing.T) {
	f := newFixture(t, nil)
	log := writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
	_, err := f.Run(t.Context(), job.Job{Kind: job.KindProof, Commit: f.base, Command: "echo x"}, job.Hooks{Log: log})
	assert.ErrorIs(t, err, syscall.ENOSPC)
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
}

func TestManyJobsBesideGC(t *testing.T) {
	f := newFixture(t, nil)
	ctx, stop := context.WithCancel(t.Context())
	var collector, jobs errgroup.Group
	collector.Go(func() error {
		for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
			if _, err := job.GC(ctx, f.cfg.Dir, 0); err != nil && !errors.Is(err, context.Canceled) {
				return err
			}
		}
		return nil
	})
	for i := range 16 {
		jobs.Go(func() error {
			command := fmt.Sprintf(`for d in ~ "$TMPDIR" "$XDG_CACHE_HOME"; do echo x >"$d/%d" || exit; done; cat ~/tool >%[1]d`, i)
			res, err := f.Run(ctx, job.Job{Kind: job.KindWork, Commit: f.base, Command: command, Setup: job.Setup{Commands: []string{"echo x >~/tool"}}}, job.Hooks{})
			if err == nil && assert.Empty(t, res.Failure, res.Output) {
				assert.Equal(t, []string{fmt.Sprint(i)}, f.changed(res))
			}
			return err
		})
	}
	assert.NoError(t, jobs.Wait())
	stop()
	assert.NoError(t, collector.Wait())
}

func TestJobIsPlainJSON(t *testing.T) {
	want := job.Job{ID: "a", Kind: job.KindWork, Commit: "c", Timeout: time.Minute, Agent: &job.AgentCall{Name: "builtin", Prompt: "p"},
		Setup: job.Setup{Commands: []string{"x"}, Access: job.Access{Env: []string{"A"}}}, Access: job.Access{Network: true}}
	data, err := json.Marshal(want)
	require.NoError(t, err)
	var got job.Job
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, want, got)
}

func TestProbe(t *testing.T) {
	got, why := job.Probe(t.Context(), os.Environ())
	assert.Equal(t, got == "none", why != nil)
	got, why = job.Probe(t.Context(), []string{"PATH=" + t.TempDir()})
	assert.Equal(t, "none", got)
	assert.ErrorContains(t, why, "bash")
}
