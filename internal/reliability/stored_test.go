package reliability

import (
	"archive/zip"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

var update = flag.Bool("update", false, "write the archive of today's version again; never once that is released")

// There is an archive for each version of a run. It has a state dir, and the
// repository as its runs left it. What follows describes those runs, and cannot
// change without them.
func archive(version int) string { return fmt.Sprintf("testdata/v%d.zip", version) }

// A run is tied to its repository's address. This one is the same on every
// machine: git reaches it through the test's server, as its proxy.
const storedRepo = "http://git.invalid/app.git"

var storedRuns = []mission.Status{mission.Delivered, mission.Failed, mission.Parked, mission.Refused, mission.Interrupted}

func storedPlan(status mission.Status) mission.Plan {
	return func(ctx context.Context, h *mission.Handle) error {
		if _, err := h.Agent(ctx, "What is there?", mission.AgentOptions{}); err != nil {
			return err
		}
		b := mission.Unit{ID: "b", Needs: []string{"a"}, Tier: tier.T3, Prompt: "WRITE b.txt", Proofs: []string{"grep written b.txt"}}
		if status == mission.Parked {
			b.Tier = tier.T4
		}
		_, err := h.Mission(ctx, mission.Options{
			Guards:     []string{"test -s README.md"},
			Units:      []mission.Unit{{ID: "a", Prompt: "WRITE a.txt", Proofs: []string{"grep written a.txt"}}, b},
			Milestones: []mission.Milestone{{ID: "both", Units: []string{"a", "b"}}},
		})
		return err
	}
}

// storedConfig runs on the state dir and the repository in dir.
func storedConfig(t *testing.T, dir string, status mission.Status) (mission.Config, *gittest.Repo) {
	repo := gittest.At(t, filepath.Join(dir, "app.git"))
	cfg := config(t, storedRepo)
	cfg.StateDir, cfg.Goal = filepath.Join(dir, "state"), "End as "+string(status)+"."
	cfg.Env = append(cfg.Env, "no_proxy=", "NO_PROXY=", "http_proxy="+strings.TrimSuffix(repo.ServeOverHTTP(gittest.HTTPConfig{}).URL, "/app.git"))
	return cfg, repo
}

// newStored returns a folder with a new repository for [storedConfig].
func newStored(t *testing.T) string {
	dir := t.TempDir()
	origin := newRepo(t)
	origin.Git("init", "--quiet", "--bare", "--template=", "--initial-branch=main", filepath.Join(dir, "app.git"))
	origin.Git("push", "--quiet", filepath.Join(dir, "app.git"), "main")
	return dir
}

func writeArchive(t *testing.T) {
	dir := newStored(t)
	for _, status := range storedRuns {
		ctx, cancel := context.WithCancel(t.Context())
		cfg, _ := storedConfig(t, dir, status)
		cfg.Providers = scripted(func(_ context.Context, _ string, req model.Request) (string, error) {
			if b := fileOf(req.Messages) == "b.txt"; b && status == mission.Failed {
				return "wrong", nil
			} else if b && status == mission.Interrupted {
				cancel()
			}
			return fmt.Sprint("written in version ", journal.Version), ctx.Err()
		})
		if status == mission.Refused {
			cfg.Budget = cents(5)
		}
		report, _ := mission.Run(ctx, cfg, storedPlan(status))
		cancel()
		require.Equal(t, status, report.Status, report.Error)
	}
	pack(t, dir, archive(journal.Version))
}

func pack(t *testing.T, dir, name string) {
	// The last is a link, which an archive cannot hold and a fetch makes again.
	for _, pattern := range []string{"jobs", "workspaces/*/checkouts.v*", "workspaces/*/store.v1/packed-refs"} {
		paths, _ := filepath.Glob(filepath.Join(dir, "state", pattern))
		for _, path := range paths {
			require.NoError(t, os.RemoveAll(path))
		}
	}
	file, err := os.Create(name)
	require.NoError(t, err)
	w := zip.NewWriter(file)
	require.NoError(t, w.AddFS(os.DirFS(dir)))
	require.NoError(t, w.Close())
	require.NoError(t, file.Close())
}

// unpack returns a fresh copy of the archive.
func unpack(t *testing.T, name string) string {
	r, err := zip.OpenReader(name)
	require.NoError(t, err)
	defer r.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, r))
	return dir
}

// recordFiles has the model note each file that it is asked to write, and
// "question" for any other request that is not a vote.
func recordFiles(cfg *mission.Config) map[string]bool {
	var mu sync.Mutex
	asked := map[string]bool{}
	cfg.Providers = scripted(func(_ context.Context, _ string, req model.Request) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if file := fileOf(req.Messages); file != "" {
			asked[file] = true
		} else if !isVote(req) {
			asked["question"] = true
		}
		return "written today", nil
	})
	return asked
}

func TestStoredRuns(t *testing.T) {
	if *update {
		writeArchive(t)
	}
	for version := 1; version <= journal.Version; version++ {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) { testArchive(t, version) })
	}
}

func testArchive(t *testing.T, version int) {
	written := fmt.Sprint("version ", version)
	for _, status := range storedRuns {
		t.Run(string(status), func(t *testing.T) {
			t.Parallel()
			cfg, repo := storedConfig(t, unpack(t, archive(version)), status)
			runs := open(t, cfg)
			listed, err := runs.List(t.Context())
			require.NoError(t, err)
			require.Len(t, listed, len(storedRuns))
			cfg.Resume = runWithGoal(t, cfg)
			stored, err := runs.Status(t.Context(), cfg.Resume)
			require.NoError(t, err)
			require.Equal(t, status, stored.Status)
			if stored.Commit != "" {
				require.Equal(t, []mission.PassedProof{
					{Mission: "mission-1", Command: "test -s README.md"}, {Mission: "mission-1", Unit: "a", Command: "grep written a.txt"},
				}, stored.Passed[:2])
			}
			_, err = runs.Verify(t.Context(), stored.Run, true)
			require.NoError(t, err)
			if status == mission.Parked {
				require.NoError(t, runs.Approve(t.Context(), stored.Run, mission.Decision{Task: "b", Digest: stored.Parked[0].Digest, By: "test"}))
			}

			asked := recordFiles(&cfg)
			cfg.Budget = tier.Dollars(1)
			report, err := mission.Run(t.Context(), cfg, storedPlan(status))
			require.NoError(t, err)
			requireDelivered(t, repo, report, "a", "b")
			require.Contains(t, repo.Read(report.Branch, "a.txt"), written)
			if delete(asked, "b.txt"); status == mission.Delivered {
				require.Equal(t, stored.Commit, report.Commit)
				require.Equal(t, stored.Cost.String(), report.Cost.String())
			} else {
				require.Positive(t, report.Cost.Cmp(stored.Cost))
			}
			require.Empty(t, asked, "what was done is not asked again")
		})
	}
	t.Run("patch cache", func(t *testing.T) {
		t.Parallel()
		cfg, repo := storedConfig(t, unpack(t, archive(version)), mission.Delivered)
		asked := recordFiles(&cfg)
		report, err := mission.Run(t.Context(), cfg, storedPlan(mission.Delivered))
		require.NoError(t, err)
		require.Equal(t, map[string]bool{"question": true}, asked)
		require.True(t, report.Units[0].Cached && report.Units[1].Cached)
		require.Contains(t, repo.Read(report.Branch, "b.txt"), written)
	})
	t.Run("amended", func(t *testing.T) {
		t.Parallel()
		cfg, repo := storedConfig(t, unpack(t, archive(version)), mission.Parked)
		stored := runWithGoal(t, cfg)
		cfg.Amend = &mission.Amendment{Run: stored}
		cfg.NoCache = true
		asked := recordFiles(&cfg)
		report, err := mission.Run(t.Context(), cfg, storedPlan(mission.Delivered))
		require.NoError(t, err)
		require.NotContains(t, asked, "a.txt")
		require.Equal(t, "muster/"+stored, report.Branch)
		require.Contains(t, repo.Read(report.Branch, "a.txt"), written)
	})
	t.Run("no path of a machine", func(t *testing.T) { requireNoPaths(t, archive(version)) })
}

// runWithGoal returns the newest run that has cfg's goal.
func runWithGoal(t *testing.T, cfg mission.Config) string {
	listed, err := open(t, cfg).List(t.Context())
	require.NoError(t, err)
	return listed[slices.IndexFunc(listed, func(r mission.Report) bool { return r.Goal == cfg.Goal })].Run
}

// steeredArchive has a run that was retried and then amended, and its successor, with a retry to act on.
const steeredArchive = "testdata/v2-steered.zip"

func writeSteeredArchive(t *testing.T) {
	dir := newStored(t)
	cfg, _ := storedConfig(t, dir, mission.Delivered)
	recordFiles(&cfg)
	run := func(cfg mission.Config, retried string) string {
		report, err := mission.Run(t.Context(), cfg, storedPlan(mission.Delivered))
		require.NoError(t, err)
		require.NoError(t, open(t, cfg).Retry(t.Context(), report.Run, mission.Retry{Unit: retried, Hint: "Once more.", By: "test"}))
		return report.Run
	}
	cfg.Resume = run(cfg, "a")
	cfg.Amend = &mission.Amendment{Run: run(cfg, "b")}
	cfg.Resume = ""
	run(cfg, "b")
	pack(t, dir, steeredArchive)
}

func TestStoredRunsThatWereSteered(t *testing.T) {
	if *update {
		writeSteeredArchive(t)
	}
	requireNoPaths(t, steeredArchive)
	cfg, repo := storedConfig(t, unpack(t, steeredArchive), mission.Delivered)
	cfg.Resume = runWithGoal(t, cfg)
	stored, err := open(t, cfg).Status(t.Context(), cfg.Resume)
	require.NoError(t, err)
	require.Equal(t, mission.Pending, stored.Status)
	require.Equal(t, mission.Kept, stored.Units[0].Fate)
	asked := recordFiles(&cfg)
	report, err := mission.Run(t.Context(), cfg, storedPlan(mission.Delivered))
	require.NoError(t, err)
	require.Equal(t, map[string]bool{"b.txt": true}, asked)
	require.Equal(t, "muster/"+stored.Parent, report.Branch)
	require.Equal(t, report.Commit, repo.Git("rev-parse", report.Branch))
}

func requireNoPaths(t *testing.T, name string) {
	files := os.DirFS(unpack(t, name))
	require.NoError(t, fs.WalkDir(files, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		require.NotRegexp(t, `/(tmp|home|root|var|Users)/|TestVersion1|TestStoredRuns|127\.0\.0\.1`, string(data), path)
		return err
	}))
}
