package job_test

import (
	"bufio"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

func init() {
	if phase := os.Getenv("VICTIM_PHASE"); phase != "" {
		panic(fmt.Sprint("the job ended before the kill: ", victim(context.Background(), phase)))
	}
}

// victim is the process that killVictim kills.
func victim(ctx context.Context, phase string) error {
	state, repo := os.Getenv("VICTIM_STATE"), os.Getenv("VICTIM_REPO")
	ws, err := workspace.Open(ctx, workspace.Config{Repo: repo, Dir: filepath.Join(state, "workspaces"), Env: os.Environ()})
	if err != nil {
		return err
	}
	runner, err := job.NewLocal(ctx, job.Config{
		Workspace: ws, Dir: filepath.Join(state, "jobs"), Env: os.Environ(), FilesDir: repo, Sandbox: os.Getenv("VICTIM_LEVEL"),
	})
	if err != nil {
		return err
	}
	const wait = `; echo; echo holding; sleep 600`
	const copyAndWait = `mkdir -p "$GOMODCACHE" ro; cat .env | tee ~/copy "$TMPDIR/copy" "$GOMODCACHE/copy" >ro/copy; chmod 500 ro` + wait
	access := job.Access{Files: []string{".env"}}
	j := job.Job{Kind: job.KindWork, Commit: os.Getenv("VICTIM_COMMIT"), Command: copyAndWait}
	hooks := job.Hooks{Log: os.Stdout}
	switch phase {
	case "setup":
		j.Setup = job.Setup{Commands: []string{copyAndWait}, Access: access}
	case "work":
		j.Access = access
	case "login":
		j.Setup = setup("true")
		j.Command = ""
		j.Agent = &job.AgentCall{Name: "test"}
		hooks.Agent = agentFunc(func(ctx context.Context, task agent.Task) (agent.Result, error) {
			login := map[string][]byte{".login": []byte(token)}
			_, err := task.Shell.Run(ctx, agent.Command{Args: []string{"bash", "-c", ":" + wait}, Home: login, Stdout: os.Stdout})
			return agent.Result{}, err
		})
	}
	_, err = runner.Run(ctx, j, hooks)
	return err
}

// killVictim kills a process in one phase of a job that holds the token. With
// watcherToo, the shell that watches its checkout dies first, as in a power cut.
func (f *fixture) killVictim(phase string, watcherToo bool) {
	t := f.t
	f.repo.Write(map[string]string{".env": "KEY=" + token})
	cmd := exec.Command(os.Args[0])
	cmd.Stderr = os.Stderr
	cmd.Env = append(gittest.Env(t), "VICTIM_STATE="+f.state, "VICTIM_REPO="+f.repo.Dir, "VICTIM_LEVEL="+f.Level(), "VICTIM_COMMIT="+f.base, "VICTIM_PHASE="+phase)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	lines := bufio.NewScanner(out)
	for said := ""; lines.Text() != "holding"; said += lines.Text() + "\n" {
		require.True(t, lines.Scan(), said)
	}
	require.NotEmpty(t, f.filesWith(token))
	if watcherToo {
		require.NoError(t, syscall.Kill(watcherOf(t, cmd.Process.Pid), syscall.SIGKILL))
	}
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
}

// watcherOf returns the child of a process that waits to remove its checkout.
func watcherOf(t testing.TB, parent int) int {
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	require.NoError(t, err)
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat))
		if len(fields) > 3 && fields[1] == "(sh)" && fields[3] == strconv.Itoa(parent) {
			pid, err := strconv.Atoi(fields[0])
			require.NoError(t, err)
			return pid
		}
	}
	require.FailNow(t, "no watcher")
	return 0
}

// filesWith lists the files of the state dir that hold text.
func (f *fixture) filesWith(text string) (paths []string) {
	require.NoError(f.t, filepath.WalkDir(f.state, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				paths = append(paths, path)
			}
		}
		return err
	}))
	return paths
}

func TestAKillLeavesNoSecret(t *testing.T) {
	atAllLevels(t, func(t *testing.T, level func(*job.Config)) {
		f := newFixture(t, nil, level)
		restart := func() {
			_, err := job.NewLocal(t.Context(), f.cfg)
			require.NoError(t, err)
		}
		collect := func() {
			_, err := workspace.GC(t.Context(), filepath.Join(f.state, "workspaces"), workspace.GCOptions{MaxAge: 1 << 62})
			require.NoError(t, err)
			_, err = job.GC(t.Context(), f.cfg.Dir, 1<<62)
			require.NoError(t, err)
		}
		for _, phase := range []string{"setup", "work", "login"} {
			for _, next := range []func(){restart, collect} {
				f.killVictim(phase, true)
				require.NotEmpty(t, f.filesWith(token))
				next()
				assert.Empty(t, f.filesWith(token), phase)
			}

			f.killVictim(phase, false)
			marks, err := filepath.Glob(f.state + "/workspaces/*/checkouts*/*/*/secrets")
			require.NoError(t, err)
			require.Len(t, marks, 1)
			watcher := flock.New(marks[0])
			require.NoError(t, watcher.Lock())
			require.NoError(t, watcher.Unlock())
			for _, path := range f.filesWith(token) {
				assert.Contains(t, path, "/caches", "only the shared cache waits for the next start")
			}
			restart()
		}

		// A runner that was started before the kill must not hand on what is left.
		f.killVictim("setup", true)
		f.pass(job.Job{Command: `test ! -e .env -a ! -e ro -a ! -e "$GOMODCACHE/copy"`})
		assert.Empty(t, f.filesWith(token))
	})
}
