package reliability

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

const shipTask = "mission-1/ship"

var sagaAims = aims{
	storing:   {2, 0.8, 300 * time.Microsecond},
	voting:    {2, 0.4, 10 * time.Millisecond},
	working:   {3, 0.2, 60 * time.Millisecond},
	proving:   {2, 0.3, 40 * time.Millisecond},
	landing:   {2, 0.3, 10 * time.Millisecond},
	pushing:   {2, 0.8, 60 * time.Millisecond},
	parking:   {2, 0.8, 300 * time.Microsecond},
	proposing: {2, 0.9, time.Millisecond},
	shipping:  {1, 0.8, 100 * time.Millisecond},
	resuming:  {1, 0.1, 5 * time.Millisecond},
}

func TestKills(t *testing.T) {
	want := newSaga(t, 0, nil).play()
	playSeeds(t, sagaAims, testenv.Size(30, 1000), func(t *testing.T, seed uint64) []phase {
		s := newSaga(t, seed, sagaAims)
		require.Equal(t, want, s.play(), "the tree of an undisturbed run")
		return s.kills
	})
}

// saga takes one mission through the real program: it runs until it parks, is
// rejected, proposed and approved, and is delivered. Whenever its budget ends,
// that is raised a little.
type saga struct {
	*killer
	repo  *gittest.Repo
	runs  *mission.Runs
	flags []string

	// budget and billed are in cents. billed and starts are counted outside Muster.
	budget, billed, starts atomic.Int64
	approvals              int64
}

func newSaga(t *testing.T, seed uint64, at aims) *saga {
	s := &saga{repo: newRepo(t)}
	s.killer = newKiller(t, config(t, s.repo.Dir), seed)
	s.aimAt(at)
	s.runs = open(t, s.cfg)
	s.budget.Store(7)
	provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		assert.LessOrEqual(t, s.billed.Add(1), s.budget.Load(), "cents spent")
		return reply(r.Messages, r.Schema != nil, "written")
	})
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.starts.Add(1) }))
	t.Cleanup(target.Close)
	opts := work()
	opts.Units = append(opts.Units, writes("d", "ship"), shipsTo(target, "b", "c"))
	s.flags = runFlags(t, s.cfg, opts, provider)
	return s
}

// shipsTo is an effect that makes one request of target.
func shipsTo(target *httptest.Server, needs ...string) mission.Unit {
	return mission.Unit{
		ID: "ship", Needs: needs, Tier: tier.T4, Access: mission.Access{Network: true}, Proofs: []string{"test -s " + needs[0] + ".txt"},
		Command: fmt.Sprintf(`exec 3<>/dev/tcp/%s && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && cat <&3`,
			strings.Replace(target.Listener.Addr().String(), ":", "/", 1)),
	}
}

// play returns the tree that was delivered.
func (s *saga) play() string {
	t, ctx := s.t, s.t.Context()
	s.repo.Write(map[string]string{"README.md": "an edit in progress\n"})
	before := s.repo.Git("status", "--porcelain=v2", "--branch")
	proposed := false
	for range 100 {
		args := append(slices.Clone(s.flags), "--budget", fmt.Sprint(cents(s.budget.Load()).Float()))
		if run, err := s.runs.Latest(ctx); err == nil {
			args = append(args, "--resume", run)
		} else {
			require.ErrorIs(t, err, mission.ErrUnknownRun)
		}
		out, killed := s.launch(args...)
		if killed {
			continue
		}
		var r mission.Report
		require.NoError(t, json.Unmarshal(out, &r))
		switch {
		case r.Status == mission.Delivered:
			s.check(r)
			require.Equal(t, before, s.repo.Git("status", "--porcelain=v2", "--branch"))
			return s.repo.Git("rev-parse", r.Branch+"^{tree}")
		case r.Status == mission.Refused && strings.Contains(r.Error, "budget"):
			s.budget.Add(3)
		case r.Status == mission.Parked && !proposed:
			require.NoError(t, s.runs.Reject(ctx, r.Run, mission.Decision{Task: "ship", By: "test"}))
			for killed = true; killed; {
				out, killed = s.launch("propose", "latest", "--json")
			}
			require.NotContains(t, string(out), "error")
			proposed = true
		case r.Status == mission.Parked:
			require.Equal(t, s.approvals > 0, r.Parked[0].Uncertain)
			done := s.starts.Load() > 0
			if !done {
				s.approvals++
			}
			require.LessOrEqual(t, s.starts.Load(), s.approvals)
			require.NoError(t, s.runs.Approve(ctx, r.Run, mission.Decision{Task: "ship", By: "test", Done: done}))
		default:
			t.Fatalf("after kills in %q: %s", s.kills, out)
		}
	}
	t.Fatalf("the run does not end, after kills in %q", s.kills)
	return ""
}

func (s *saga) check(r mission.Report) {
	t := s.t
	requireDelivered(t, s.repo, r, "a", "b", "c", "d")
	requireNoProcesses(t, s.cfg.StateDir)
	s.repo.Git("fsck", "--strict")
	_, err := s.runs.Verify(t.Context(), r.Run, false)
	require.NoError(t, err)

	require.Positive(t, s.starts.Load())
	require.LessOrEqual(t, s.starts.Load(), s.approvals, "starts of the approved command")
	require.LessOrEqual(t, cents(s.billed.Load()).Cmp(r.Cost), 0, "the ledger has every request")
	require.LessOrEqual(t, r.Cost.Cmp(cents(s.budget.Load())), 0)

	done, spent := map[string]bool{}, map[string]bool{}
	for e, err := range s.runs.Events(t.Context(), r.Run, 0) {
		require.NoError(t, err)
		if e.Type != tasklog.Started && e.Type != tasklog.Done {
			continue
		}
		var data tasklog.Event
		require.NoError(t, json.Unmarshal(e.Data, &data))
		require.False(t, done[data.Task], "%s was repeated after it was done", data.Task)
		if done[data.Task] = e.Type == tasklog.Done; e.Type == tasklog.Started {
			require.Equal(t, 1, data.Attempt, "a kill cost %s an attempt", data.Task)
			require.False(t, data.Task == shipTask && spent[data.Digest], "one approval was used twice")
			spent[data.Digest] = true
		}
	}
}

// A kill seldom falls while git holds a lock, so this puts there what such a kill leaves.
func TestStaleLocksAndHalfMadeCheckoutsHeal(t *testing.T) {
	repo := newRepo(t)
	cfg, opts := config(t, repo.Dir), work()
	opts.Units = append(opts.Units, writes("d", "b", "c"))
	opts.Units[3].Tier = tier.T4
	parked, err := mission.Run(t.Context(), cfg, opts.Plan())
	require.ErrorIs(t, err, mission.ErrParked)

	stale := []string{filepath.Join(repo.Dir, ".git", "refs", "heads", parked.Branch+".lock")}
	checkouts := 0
	require.NoError(t, filepath.WalkDir(filepath.Join(cfg.StateDir, "workspaces"), func(path string, d fs.DirEntry, err error) error {
		switch dir := filepath.Dir(path); {
		case err != nil:
			return err
		case d.Name() == "HEAD":
			for _, name := range []string{"index", "HEAD", "config", "packed-refs", "shallow"} {
				stale = append(stale, filepath.Join(dir, name+".lock"))
			}
		case d.Name() == "README.md":
			stale = append(stale, filepath.Join(dir, "half-written.txt"))
			if checkouts++; checkouts%2 == 0 {
				return os.Remove(path)
			}
			return os.Truncate(path, 0)
		}
		return nil
	}))
	require.GreaterOrEqual(t, checkouts, 2)
	for _, path := range stale {
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}

	require.NoError(t, open(t, cfg).Approve(t.Context(), parked.Run, mission.Decision{Task: "d", By: "test"}))
	cfg.Resume = parked.Run
	report, err := mission.Run(t.Context(), cfg, opts.Plan())
	require.NoError(t, err)
	requireDelivered(t, repo, report, "a", "b", "c", "d")
	require.Equal(t, "hello", strings.TrimSpace(repo.Read(report.Branch, "README.md")))
}

// requireNoProcesses waits until no process works in dir or names it.
func requireNoProcesses(t *testing.T, dir string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		processes, _ := filepath.Glob("/proc/[0-9]*")
		for _, p := range processes {
			cwd, _ := os.Readlink(p + "/cwd") // it may be gone, or another user's
			args, _ := os.ReadFile(p + "/cmdline")
			assert.NotContains(t, cwd+" "+string(args), dir)
		}
	}, time.Minute, 50*time.Millisecond)
}
