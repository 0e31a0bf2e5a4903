package job_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm/job"
)

type checkFunc = func(context.Context, job.Result) (job.Verdict, error)

func (f *fixture) tryChecked(j job.Job, a agent.Agent, check checkFunc) (job.Result, error) {
	j.ID = "unit"
	j.Kind = job.KindWork
	j.Commit = f.base
	j.Agent = &job.AgentCall{Name: "test", Prompt: "Do it."}
	return f.Run(f.t.Context(), j, job.Hooks{Log: &f.log, Agent: a, Check: check})
}

// checked runs a script as an agent whose checks all pass, and returns what they were given.
func (f *fixture) checked(j job.Job, script string) (end job.Result, checks []job.Result) {
	f.t.Helper()
	end, err := f.tryChecked(j, scripted(script), func(_ context.Context, r job.Result) (job.Verdict, error) {
		checks = append(checks, r)
		return job.Verdict{Passed: true, Text: "Passed."}, nil
	})
	require.NoError(f.t, err)
	return end, checks
}

func scripted(script string) agent.Agent { return bashAgent(agent.Command{}, script, nil) }

func TestCheckAtEachLevel(t *testing.T) {
	for _, name := range append([]string{"none"}, linuxLevels...) {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil, level(name))
			var objections []string
			script := `"$MUSTER_CHECK"; echo "status $?"; echo 42 >answer; echo why >"$MUSTER_ASK"; cd /; PATH= "$MUSTER_CHECK"; echo "status $?"`
			res, err := f.tryChecked(job.Job{}, scripted(script), func(ctx context.Context, r job.Result) (job.Verdict, error) {
				objections = append(objections, r.Objection)
				proved, err := f.Run(ctx, job.Job{Kind: job.KindProof, Commit: r.Commit, Command: "grep 42 answer"}, job.Hooks{})
				return job.Verdict{Passed: proved.Failure == "", Text: fmt.Sprintf("%%s $(it) has %q", f.changed(r))}, err
			})
			require.NoError(t, err)
			assert.Equal(t, "%s $(it) has []\nstatus 1\n%s $(it) has [\"answer\"]\nstatus 0\n", res.Answer)
			assert.Equal(t, []string{"", "why"}, objections)
			assert.Equal(t, "why", res.Objection)
			assert.Equal(t, []string{"answer"}, f.changed(res))
		})
	}
}

func TestCheckTakesWhatTheEndTakes(t *testing.T) {
	files := map[string]string{
		"a.txt": "a\n", "dir/b.txt": "b\n", "dir/deep/c.txt": "c\n", "lock": "1\n", "tracked.log": "t\n",
		".gitignore": "*.log\nout/\n", "dir/.gitattributes": "*.bat text eol=crlf\n", "dir/run.bat": "x\n",
	}
	f := newFixture(t, files)
	require.NoError(t, os.WriteFile(filepath.Join(f.repo.Dir, ".env"), []byte("A=1\n"), 0o600))
	j := job.Job{
		Access: job.Access{Files: []string{".env"}},
		Setup:  job.Setup{Commands: []string{"echo 2 >lock; echo s >made; mkdir out venv; touch out/o venv/v; echo '*' >venv/.gitignore"}},
	}
	for _, script := range []string{
		":",
		"echo more >>a.txt; rm dir/b.txt; mkdir -p n/e/w empty; echo x >n/e/w/f; chmod +x dir/deep/c.txt",
		"rm -r dir a.txt; echo x >dir; mkdir a.txt; echo y >a.txt/y",
		"mv dir moved; ln -s moved dir; ln -s /nowhere link",
		"echo 2 >lock; echo s >made",
		"touch x.log out/new venv/new; echo u >>tracked.log",
		"mkdir sub; echo f >sub/f.log; echo g >out/g; git add -f sub/f.log out/g",
		"git update-index --chmod=+x a.txt; git rm -q --cached tracked.log",
		"echo c >c; git add c; git -c user.name=n -c user.email=e@example.com commit -qm c",
		`printf 'y\r\n' >dir/new.bat; printf 'z\r\n' >>dir/run.bat`,
		"rm .gitignore; touch x.log",
		"mkdir n; echo '*.tmp' >n/.gitignore; touch n/a.tmp n/b ':odd name'",
		"git init -q nested; touch nested/f; rm -rf .git",
	} {
		end, checks := f.checked(j, script+`; "$MUSTER_CHECK"`)
		require.Equal(t, "Passed.\n", end.Answer, script)
		require.Empty(t, end.Failure, script)
		assert.Equal(t, f.changed(end), f.changed(checks[0]), script)
		assert.Equal(t, end.Tree, checks[0].Tree, script)
		assert.Equal(t, end.Ignored, checks[0].Ignored, script)
	}
}

func TestCheckLeavesTheCheckoutAlone(t *testing.T) {
	f := newFixture(t, nil)
	end, _ := f.checked(job.Job{}, `mkfifo pipe; touch b; "$MUSTER_CHECK"; test -p pipe && git status --short`)
	assert.Equal(t, "Passed.\n?? b\n", end.Answer)
}

func TestRefusedSnapshotIsAFailedCheck(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN="+token))
	j := job.Job{Access: job.Access{Env: []string{"TOKEN"}}}
	for _, c := range []struct{ do, undo, reason string }{
		{"echo $TOKEN >leak", "rm leak", "the change contains the value of TOKEN in leak"},
		{"truncate -s 3G big", "rm big", "the limit for a new file is 2 GiB"},
		{"git rm -q --cached a.txt", "git add a.txt", "was taken out of git's index"},
	} {
		end, checks := f.checked(j, c.do+`; "$MUSTER_CHECK"; echo "status $?"; `+c.undo+`; touch b; "$MUSTER_CHECK"`)
		assert.Contains(t, end.Answer, c.reason)
		assert.Contains(t, end.Answer, "status 1\nPassed.\n")
		assert.Len(t, checks, 1)
		assert.Equal(t, []string{"b"}, f.changed(end))
	}
	f.assertNotStored(token)
}

func TestChecksAtOnceTakeTurns(t *testing.T) {
	f := newFixture(t, nil)
	var running atomic.Int32
	script := `for i in {1..8}; do "$MUSTER_CHECK" >"$TMPDIR/$i" & done; wait; cat "$TMPDIR"/?; ls "${MUSTER_CHECK%/*}"`
	res, err := f.tryChecked(job.Job{}, scripted(script), func(context.Context, job.Result) (job.Verdict, error) {
		defer running.Add(-1)
		return job.Verdict{Text: fmt.Sprint(running.Add(1))}, nil
	})
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("1\n", 8)+"calls\ncheck\n", res.Answer)
}

func TestCheckStopsWhenItsCallerGoes(t *testing.T) {
	f := newFixture(t, nil)
	for name, c := range map[string]struct{ then, answer string }{
		"the call is killed": {`kill -9 $!; wait 2>/dev/null; "$MUSTER_CHECK"; ls "${MUSTER_CHECK%/*}"`, "second\ncalls\ncheck\n"},
		"the agent exits":    {"", ""},
	} {
		var dir string
		var stopped error
		script := scripted(`mkfifo began; "$MUSTER_CHECK" & read -r <began; touch b; exec 2>/dev/null; ` + c.then)
		res, err := f.tryChecked(job.Job{}, agentFunc(func(ctx context.Context, task agent.Task) (agent.Result, error) {
			dir = task.Dir
			return script.Run(ctx, task)
		}), func(ctx context.Context, _ job.Result) (job.Verdict, error) {
			if stopped != nil {
				return job.Verdict{Text: "second"}, nil
			}
			assert.NoError(t, os.WriteFile(dir+"/began", []byte("\n"), 0o600))
			<-ctx.Done()
			stopped = ctx.Err()
			return job.Verdict{}, stopped
		})
		require.NoError(t, err, name)
		assert.ErrorIs(t, stopped, context.Canceled, name)
		assert.Equal(t, c.answer, res.Answer, name)
		assert.Equal(t, []string{"b"}, f.changed(res), name)
	}
}

func TestErrorOfTheCheckEndsTheJob(t *testing.T) {
	f := newFixture(t, nil)
	waits := scripted(`touch b; "$MUSTER_CHECK"; sleep 600`)
	for _, origin := range []fault.Origin{fault.Infra, fault.Code, fault.Policy} {
		broken := errors.New("the judge is away")
		res, err := f.tryChecked(job.Job{}, waits, func(context.Context, job.Result) (job.Verdict, error) {
			return job.Verdict{}, fault.Wrap(origin, broken)
		})
		assert.ErrorIs(t, err, broken)
		assert.Equal(t, origin, fault.OriginOf(err))
		assert.Equal(t, []string{"b"}, f.changed(res))
	}
	_, err := f.tryChecked(job.Job{}, waits, func(context.Context, job.Result) (job.Verdict, error) { panic("oops") })
	assert.ErrorIs(t, err, fault.ErrPanic)
}

func TestMisusedCheckSaysWhy(t *testing.T) {
	f := newFixture(t, nil)
	end, checks := f.checked(job.Job{}, `"$MUSTER_CHECK" a.txt; echo "status $?"; rm "${MUSTER_CHECK%/*}/calls"; "$MUSTER_CHECK"; echo "status $?"`)
	assert.Regexp(t, `takes no arguments.*\nstatus 2\n.*calls was removed\nstatus 2\n`, end.Answer)
	assert.Empty(t, checks)
}

func TestCheckWhileFilesChange(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN="+token))
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "f"), []byte("not of the checkout"), 0o600))
	churn := `while :; do mkdir d; echo plain >d/f; echo $TOKEN >d/f; rm -r d; ln -s ` + outside + ` d; rm d; done &`
	script := churn + ` for i in {1..15}; do "$MUSTER_CHECK" >/dev/null; echo -n $?; done; kill $!; wait; rm -rf d`
	end, checks := f.checked(job.Job{Access: job.Access{Env: []string{"TOKEN"}}}, script)
	assert.Regexp(t, `^[01]{15}`, end.Answer)
	for _, snapshot := range checks {
		data, _ := f.cfg.Workspace.ReadFile(t.Context(), snapshot.Commit, "d/f") // it may not be there
		assert.Contains(t, []string{"", "plain\n"}, string(data))
	}
}

func TestCheckWithASubmodule(t *testing.T) {
	f := newFixture(t, nil)
	f.repo.Git("update-index", "--add", "--cacheinfo", "160000,"+f.base+",sub")
	f.repo.Git("commit", "-qm", "Add a submodule")
	f.fetch()
	end, checks := f.checked(job.Job{}, `touch b; "$MUSTER_CHECK"; echo more >>sub/a.txt; "$MUSTER_CHECK"`)
	require.Len(t, checks, 1)
	assert.Equal(t, []string{"b"}, f.changed(checks[0]))
	assert.Contains(t, end.Failure, "is in the submodule sub")
	assert.Contains(t, end.Answer, end.Failure)
}

func TestCheckerOfAGoAgent(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN="+token))
	var kept agent.Checker
	_, err := f.tryChecked(job.Job{Access: job.Access{Env: []string{"TOKEN"}}}, agentFunc(func(ctx context.Context, task agent.Task) (agent.Result, error) {
		kept = task.Checker
		verdict, err := kept.Check(ctx)
		assert.Equal(t, agent.Verdict{Passed: true, Text: "saw [redacted]"}, verdict)
		assert.Positive(t, kept.Waited())
		return agent.Result{}, err
	}), func(context.Context, job.Result) (job.Verdict, error) {
		return job.Verdict{Passed: true, Text: "saw " + token}, nil
	})
	require.NoError(t, err)
	_, err = kept.Check(t.Context())
	assert.Error(t, err)
}

func TestObjection(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN="+token))
	for script, want := range map[string]string{
		`echo "${MUSTER_CHECK-no check}" >"$MUSTER_ASK"`: "no check",
		`printf 'a\377\0 %s\n' $TOKEN >"$MUSTER_ASK"`:    "a\uFFFD [redacted]",
		`printf 'x%.0s' {1..9000} >"$MUSTER_ASK"`:        strings.Repeat("x", 8<<10) + "…",
		`ln -s "$PWD/a.txt" "$MUSTER_ASK"`:               "",
		`mkfifo "$MUSTER_ASK"`:                           "",
		":":                                              "",
	} {
		res, err := f.try(job.Job{Access: job.Access{Env: []string{"TOKEN"}}}, scripted(script))
		require.NoError(t, err)
		assert.Equal(t, want, res.Objection, script)
		assert.Empty(t, f.changed(res))
	}
}

func TestIgnoredFilesAreNamedWithTheirRules(t *testing.T) {
	f := newFixture(t, map[string]string{".gitignore": "*.log\n!keep.log\nout/\nnode_modules\n", "src/.gitignore": "gen.go\n"})
	j := job.Job{Setup: job.Setup{Commands: []string{"mkdir -p node_modules/p; touch setup.log node_modules/p/index.js"}}}
	for script, want := range map[string][]string{
		"touch keep.log; mkdir out; echo more >>setup.log":  nil,
		"mkdir out; touch out/data.json src/gen.go":         {"out/data.json (.gitignore:3: out/)", "src/gen.go (src/.gitignore:1: gen.go)"},
		"mkdir -p out/a logs; touch {out,logs}/{1..50}.log": {"logs/ (.gitignore:1: *.log)", "out/ (.gitignore:3: out/)"},
		"mkdir new; touch new/{a.log,b.txt}":                {"new/a.log (.gitignore:1: *.log)"},
		"mkdir out; touch out/{a,b}; git add -f out/a":      {"out/b (.gitignore:3: out/)"},
		"touch node_modules/p/patch.js":                     {"node_modules/p/patch.js (.gitignore:4: node_modules)"},
	} {
		end, checks := f.checked(j, script+`; "$MUSTER_CHECK"`)
		assert.Equal(t, want, end.Ignored, script)
		assert.Equal(t, want, checks[0].Ignored, script)
	}
	end, _ := f.checked(j, "touch {1..50}.log src/gen.go")
	assert.Len(t, end.Ignored, 20)
	assert.Contains(t, end.Ignored, "src/gen.go (src/.gitignore:1: gen.go)")
}
