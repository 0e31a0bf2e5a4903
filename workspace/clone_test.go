package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/workspace"
)

// askGit is what builds and linters ask of a clone.
const askGit = `git describe --tags --always; git describe --always; git show-ref --tags -d || true; git tag -n1
	git rev-parse main origin/main origin/HEAD; git merge-base origin/main HEAD; git diff --stat main; git fsck --no-dangling 2>&1`

// inClone returns what script prints in a new clone of repo, at commit.
func inClone(t *testing.T, repo *gittest.Repo, commit, script string) string {
	t.Helper()
	dir := t.TempDir()
	repo.Git("clone", "-q", "--no-local", "--no-checkout", "-b", "main", repo.Dir, dir)
	return sh(t, dir, "git remote set-head origin main; git checkout -q --detach "+commit+"\n"+script)
}

func inCheckout(t *testing.T, w *workspace.Workspace, base workspace.Base, script string) string {
	t.Helper()
	c, err := w.AcquireWith(t.Context(), base.Commit, workspace.AcquireOptions{Pool: "proof", Base: workspace.Branch{Name: base.Branch, Commit: base.Commit}})
	require.NoError(t, err)
	defer func() { require.NoError(t, c.Release()) }()
	return sh(t, c.Dir, script)
}

func fetchBase(t *testing.T, w *workspace.Workspace, ref string) workspace.Base {
	t.Helper()
	base, err := w.Fetch(t.Context(), ref)
	require.NoError(t, err)
	return base
}

// tagged gives repo tags of every kind, and a branch topic/x that main has moved on from.
func tagged(repo *gittest.Repo) {
	repo.Git("tag", "-a", "-m", "First", "v1.0")
	repo.Git("-c", "advice.nestedTag=false", "tag", "-a", "-m", "Of a tag", "release/é", "v1.0")
	repo.Git("tag", "key", repo.Git("rev-parse", "HEAD:a"))
	repo.Commit("Second", files{"a": "2"})
	repo.Git("tag", "v1.1-light")
	repo.Git("checkout", "-q", "--detach")
	repo.Commit("On no branch", files{"a": "aside"})
	repo.Git("tag", "-a", "-m", "Aside", "v0.9")
	repo.Git("checkout", "-q", "-b", "topic/x", "main")
	repo.Commit("Topic", files{"b": "1"})
	repo.Git("checkout", "-q", "main")
	repo.Commit("Third", files{"a": "3"})
}

func TestACheckoutHasTheRefsOfAClone(t *testing.T) {
	t.Parallel()
	localAndRemote(t, func(t *testing.T, repo *gittest.Repo, cfg workspace.Config) {
		w := openWith(t, cfg)
		same := func(ref string) workspace.Base {
			t.Helper()
			base := fetchBase(t, w, ref)
			require.Equal(t, inClone(t, repo, base.Commit, askGit), inCheckout(t, w, base, askGit), ref)
			return base
		}
		same("")
		tagged(repo)
		topic := same("topic/x")
		require.Equal(t, strings.Repeat(topic.Commit+"\n", 2), inCheckout(t, w, topic, "git rev-parse topic/x origin/topic/x"))
		same("v1.0")
		started := same("")

		inCheckout(t, w, started, "git tag mine; git tag -d v1.0; git branch -f main HEAD~1; git pack-refs --all")
		repo.Git("tag", "-d", "v1.1-light")
		repo.Git("tag", "-f", "-a", "-m", "Moved", "v0.9", "HEAD~1")
		repo.Commit("Fourth", nil)
		repo.Git("tag", "-a", "-m", "New", "v2.0")
		same("")
		require.Equal(t, strings.Repeat(started.Commit+"\n", 2), inCheckout(t, w, started, "git rev-parse main origin/main"), "a run keeps its base")
	})
}

func TestTagsLastAsLongAsARunNeedsThem(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"a": "1"})
	tagged(repo)
	cfg := workspace.Config{Repo: repo.Dir, Dir: t.TempDir()}
	w := openWith(t, cfg)
	base := fetchBase(t, w, "topic/x")
	require.NoError(t, w.Keep(t.Context(), "run", base.Commit))
	reopenAfterGC := func() {
		t.Helper()
		require.NoError(t, w.Close())
		_, err := workspace.GC(t.Context(), cfg.Dir, workspace.GCOptions{Env: gittest.Env(t)})
		require.NoError(t, err)
		w = openWith(t, cfg)
	}
	want := inClone(t, repo, base.Commit, askGit)
	reopenAfterGC()
	require.Equal(t, want, inCheckout(t, w, base, askGit))

	require.NoError(t, w.Forget(t.Context(), "run"))
	reopenAfterGC()
	_, err := w.Tree(t.Context(), repo.Git("rev-parse", "v1.0^{}"))
	require.Error(t, err, "tags do not hold a store for ever")
	require.Equal(t, want, inCheckout(t, w, fetchBase(t, w, "topic/x"), askGit))
}

func TestAnotherMachineObtainsTheTags(t *testing.T) {
	t.Parallel()
	localAndRemote(t, func(t *testing.T, repo *gittest.Repo, cfg workspace.Config) {
		tagged(repo)
		w := openWith(t, cfg)
		base := fetchBase(t, w, "topic/x")
		cfg.Dir = t.TempDir()
		worker := openWith(t, cfg)
		for _, run := range []string{"first", "second"} {
			repo.Git("tag", "-a", "-m", run, run, "topic/x")
			require.NoError(t, w.Share(t.Context(), run, base.Commit))
			require.NoError(t, worker.Obtain(t.Context(), run, base.Commit))
			require.Equal(t, inClone(t, repo, base.Commit, askGit), inCheckout(t, worker, base, askGit))
		}
	})
}

func TestThousandsOfTags(t *testing.T) {
	t.Parallel()
	localAndRemote(t, func(t *testing.T, repo *gittest.Repo, cfg workspace.Config) {
		var stream strings.Builder
		for i := range testenv.Size(2000, 50000) {
			fmt.Fprintf(&stream, "tag v%d\nfrom refs/heads/main^0\ntagger T <t@example.com> %d +0000\ndata 0\n", i, i+1)
		}
		input := filepath.Join(t.TempDir(), "stream")
		require.NoError(t, os.WriteFile(input, []byte(stream.String()), 0o600))
		sh(t, repo.Dir, "git fast-import --quiet <"+input)
		w := openWith(t, cfg)
		const script = "git describe; git show-ref --tags -d | cksum"
		require.Equal(t, sh(t, repo.Dir, script), inCheckout(t, w, fetchBase(t, w, ""), script))
	})
}

func TestHistoryThatWasFetchedLaterIsSeen(t *testing.T) {
	t.Parallel()
	upstream := gittest.New(t, files{"a": "1"})
	tagged(upstream)
	repo := gittest.At(t, t.TempDir())
	upstream.Git("clone", "-q", "--depth=1", "file://"+upstream.Dir, repo.Dir)
	w := openWith(t, workspace.Config{Repo: repo.Dir})
	const script = "git describe --tags --always; git rev-list --count HEAD"
	for _, deepen := range []string{"--depth=1", "--depth=2", "--unshallow"} {
		repo.Git("fetch", "-q", deepen)
		require.Equal(t, sh(t, repo.Dir, script), inCheckout(t, w, fetchBase(t, w, ""), script), deepen)
	}
}

func TestAPartialCloneGivesTheTagsThatItCan(t *testing.T) {
	t.Parallel()
	upstream := gittest.New(t, files{"a": "1"})
	upstream.Git("tag", "-a", "-m", "First", "v1")
	upstream.Git("checkout", "-q", "-b", "later")
	upstream.Commit("Never checked out", files{"a": "2"})
	upstream.Git("tag", "v2")
	upstream.Git("checkout", "-q", "main")
	upstream.Git("config", "uploadpack.allowFilter", "true")
	repo := gittest.At(t, t.TempDir())
	upstream.Git("clone", "-q", "--filter=blob:none", "file://"+upstream.Dir, repo.Dir)
	repo.Git("remote", "set-url", "origin", t.TempDir())
	w := openWith(t, workspace.Config{Repo: repo.Dir})
	require.Equal(t, "v1\nv1\n", inCheckout(t, w, fetchBase(t, w, ""), "git describe; git tag"))
}

func TestNothingLeadsFromACheckoutToTheRepository(t *testing.T) {
	t.Parallel()
	localAndRemote(t, func(t *testing.T, repo *gittest.Repo, cfg workspace.Config) {
		w := openWith(t, cfg)
		base := fetchBase(t, w, "")
		before := repo.Git("for-each-ref")
		all := inCheckout(t, w, base, `test -z "$(git remote)"; git commit -q --allow-empty -m x
			if git push origin HEAD:refs/heads/new || git push || git fetch origin; then exit 1; fi; find .git -type f -exec cat {} +`)
		for _, private := range []string{repo.Dir, cfg.Repo, "the-token"} {
			require.NotContains(t, all, private)
		}
		require.Equal(t, before, repo.Git("for-each-ref"))
	})
}

func TestAnInstallScriptFindsTheHooksFolder(t *testing.T) {
	t.Parallel()
	w, base := start(t, gittest.New(t, files{"hook": "#!/bin/sh\ntouch ran"}))
	commit := work(t, w, base, "cp hook .git/hooks/pre-commit; echo x >>.git/info/exclude; git commit -q --allow-empty -m x")
	require.Equal(t, []string{"ran"}, changed(t, w, base, commit))
	require.Empty(t, sh(t, acquire(t, w, base, "").Dir, "find .git/hooks .git/info -type f"))
}
