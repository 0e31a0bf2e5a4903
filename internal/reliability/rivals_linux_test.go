package reliability

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// gathering holds each run in the middle of its work until all are there, and
// gc has then been through once. gc also runs again and again all the while.
type gathering struct {
	absent atomic.Int64
	open   chan struct{}
}

func newGathering(runs int) *gathering {
	g := &gathering{open: make(chan struct{})}
	g.absent.Store(int64(runs))
	return g
}

func (g *gathering) join(ctx context.Context, messages []model.Message) {
	if fileOf(messages) == "b.txt" && len(messages) > 1 { // its change is in its checkout, and nowhere else
		g.absent.Add(-1)
		select {
		case <-g.open:
		case <-ctx.Done():
		}
	}
}

// beside calls run for each of the runs at once, and collects until all have returned.
func (g *gathering) beside(t *testing.T, collect func() error, run func(i int)) {
	var runs sync.WaitGroup
	var ended atomic.Int64
	n, release := g.absent.Load(), sync.OnceFunc(func() { close(g.open) })
	for i := range int(n) {
		runs.Go(func() {
			defer ended.Add(1)
			run(i)
		})
	}
	rounds := 0
	for ; ended.Load() < n; rounds++ {
		// A run that has ended too soon has failed, and must not hang the rest.
		all := g.absent.Load() <= 0 || ended.Load() > 0
		assert.NoError(t, collect())
		if all {
			release()
		}
		time.Sleep(20 * time.Millisecond)
	}
	runs.Wait()
	t.Logf("%d runs beside %d rounds of gc", n, rounds)
}

func descriptors(t *testing.T) []string {
	names, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	var targets []string
	for _, name := range names {
		// Sockets are those of the test's own server, which ends them when it will.
		if target, err := os.Readlink(name); err == nil && !strings.HasPrefix(target, "socket:") {
			targets = append(targets, target)
		}
	}
	return targets
}

// privateTemp makes a folder the place for temporary files.
func privateTemp(t *testing.T, cfg *mission.Config) string {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	cfg.Env = append(cfg.Env, "TMPDIR="+dir)
	return dir
}

var temporary = regexp.MustCompile(`\.tmp$|\.trash$|/tmp_|/new-|/tmp1?/`)

func requireNothingLeft(t *testing.T, stateDir, tempDir string) {
	t.Helper()
	requireNoProcesses(t, stateDir)
	left, err := os.ReadDir(tempDir)
	require.NoError(t, err)
	require.Empty(t, left)
	require.NoError(t, filepath.WalkDir(stateDir, func(path string, _ fs.DirEntry, err error) error {
		assert.NotRegexp(t, temporary, strings.TrimPrefix(path, stateDir))
		return err
	}))
}

// parkOne leaves a parked run in the state dir, and returns what finishes it.
func parkOne(t *testing.T, cfg mission.Config, repo *gittest.Repo) (finish func()) {
	opts := mission.Options{Units: []mission.Unit{writes("p"), writes("q", "p")}}
	opts.Units[1].Tier = tier.T4
	parked, err := mission.Run(t.Context(), cfg, opts.Plan())
	require.ErrorIs(t, err, mission.ErrParked)
	// So the state dir has the only copy of its work.
	repo.Git("update-ref", "-d", "refs/heads/"+parked.Branch)
	return func() {
		require.NoError(t, open(t, cfg).Approve(t.Context(), parked.Run, mission.Decision{Task: "q", By: "test"}))
		cfg.Resume = parked.Run
		report, err := mission.Run(t.Context(), cfg, opts.Plan())
		require.NoError(t, err)
		requireDelivered(t, repo, report, "p", "q")
	}
}

func requireUndisturbed(t *testing.T, repo *gittest.Repo, reports []mission.Report) {
	t.Helper()
	for _, report := range reports {
		requireDelivered(t, repo, report, "a", "b", "c")
		require.Empty(t, report.Warnings)
		require.Empty(t, report.Flaky)
		for _, u := range report.Units {
			require.Equal(t, 1, u.Attempts)
		}
	}
	repo.Git("fsck", "--strict")
}

func TestRivalOwnersInOneProcess(t *testing.T) {
	owners, repo := []string{"ada", "bo", "cy"}, newRepo(t).Bare()
	server := repo.ServeOverHTTP(gittest.HTTPConfig{Authorize: func(token string, _ bool) int {
		if !strings.HasPrefix(token, "token-of-") {
			return http.StatusUnauthorized
		}
		return http.StatusOK
	}})
	base := config(t, server.URL)
	tempDir := privateTemp(t, &base)
	reports := make([]mission.Report, testenv.Size(9, 50))
	g := newGathering(len(reports))
	configOf := func(owner string) mission.Config {
		cfg := base
		cfg.Owner = owner
		cfg.Credentials = workspace.CredentialFunc(func(_ context.Context, r workspace.CredentialRequest) (workspace.Credential, error) {
			assert.Equal(t, owner, r.Owner)
			return workspace.Credential{Token: "token-of-" + owner}, nil
		})
		cfg.Providers = scripted(func(ctx context.Context, asker string, req model.Request) (string, error) {
			assert.Equal(t, owner, asker)
			g.join(ctx, req.Messages)
			return "written for " + owner, nil
		})
		return cfg
	}
	finish := parkOne(t, configOf(owners[0]), repo)

	// No collector may close what a run forgot to.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	goroutines, files, everyone := goleak.IgnoreCurrent(), descriptors(t), open(t, base)
	g.beside(t, func() error {
		_, err := everyone.GC(t.Context(), 0)
		return err
	}, func(i int) {
		var err error
		reports[i], err = mission.Run(t.Context(), configOf(owners[i%len(owners)]), work().Plan())
		assert.NoError(t, err)
	})
	require.NoError(t, goleak.Find(goroutines, goleak.IgnoreAnyFunction("net/http.(*conn).serve")))
	require.Subset(t, files, descriptors(t))
	requireNothingLeft(t, base.StateDir, tempDir)
	requireUndisturbed(t, repo, reports)

	for i, report := range reports {
		own, other := owners[i%len(owners)], owners[(i+1)%len(owners)]
		require.Contains(t, repo.Read(report.Branch, "a.txt"), own)
		require.Contains(t, repo.Read(report.Branch, "b.txt"), own)
		require.Equal(t, cents(6).String(), report.Cost.String())
		_, err := open(t, configOf(other)).Status(t.Context(), report.Run)
		require.ErrorIs(t, err, mission.ErrUnknownRun)
	}
	// With gc at rest, an owner's patches serve that owner and no other.
	for _, owner := range owners[:2] {
		for _, cached := range []bool{false, true} {
			report, err := mission.Run(t.Context(), configOf(owner), mission.Options{Units: []mission.Unit{asks("e")}}.Plan())
			require.NoError(t, err)
			require.Equal(t, cached, report.Units[0].Cached)
			require.Contains(t, repo.Read(report.Branch, "e.txt"), owner)
		}
		listed, err := open(t, configOf(owner)).List(t.Context())
		require.NoError(t, err)
		for _, report := range listed {
			require.Equal(t, owner, report.Owner)
		}
	}
	finish()
}

func TestRivalProcesses(t *testing.T) {
	program(t)
	repo := newRepo(t)
	cfg := config(t, repo.Dir)
	tempDir := privateTemp(t, &cfg)
	finish := parkOne(t, cfg, repo)
	reports := make([]mission.Report, testenv.Size(8, 50))
	g := newGathering(len(reports))
	flags := runFlags(t, cfg, work(), modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		g.join(r.Context(), r.Messages)
		return reply(r.Messages, r.Schema != nil, "written")
	}))
	g.beside(t, func() error {
		if out, err := command(t, cfg, "gc", "--older-than", "0").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}, func(i int) {
		out, err := command(t, cfg, flags...).Output()
		assert.NoError(t, err, "%s", out)
		assert.NoError(t, json.Unmarshal(out, &reports[i]))
	})
	requireNothingLeft(t, cfg.StateDir, tempDir)
	requireUndisturbed(t, repo, reports)
	finish()
}
