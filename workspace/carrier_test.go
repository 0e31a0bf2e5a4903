package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// siblings returns n children of base.
func siblings(t *testing.T, w *workspace.Workspace, base string, n int) (commits []string) {
	t.Helper()
	tree, err := w.Tree(t.Context(), base)
	require.NoError(t, err)
	for i := range n {
		id, err := objects.Of(w).Commit(t.Context(), ids.Tree(tree), ids.Commit(base), fmt.Sprint(i))
		require.NoError(t, err)
		commits = append(commits, string(id))
	}
	return commits
}

func sharedRefs(repo *gittest.Repo) []string {
	return strings.Fields(repo.Git("for-each-ref", "--format=%(refname)", "refs/muster"))
}

func requireObtains(t *testing.T, cfg workspace.Config, asked, want []string) {
	t.Helper()
	w := openWith(t, cfg)
	require.NoError(t, w.Obtain(t.Context(), "run", asked...))
	for _, commit := range want {
		_, err := w.Tree(t.Context(), commit)
		require.NoError(t, err)
	}
}

func TestSharingMoreCommitsAddsNoRefs(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	repo, server := hosted(t, gittest.HTTPConfig{})
	cfg := workspace.Config{Repo: server.URL}
	w := openWith(t, cfg)
	commits := siblings(t, w, fetch(t, w), 255)
	for _, commit := range commits[:5] {
		require.NoError(t, w.Share(ctx, "run", commit))
	}
	require.NoError(t, w.Share(ctx, "run", commits[5:]...))
	require.Len(t, sharedRefs(repo), 2)

	repo.Git("gc", "--quiet", "--prune=now")
	requireObtains(t, cfg, nil, commits)
	requireObtains(t, cfg, commits[2:3], commits[2:3])
	// The old protocol gives out only what a ref names.
	cfg.Credentials = workspace.UserCredentials(append(gittest.Env(t), "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=protocol.version", "GIT_CONFIG_VALUE_0=0"))
	requireObtains(t, cfg, commits[2:3], commits[2:3])

	require.NoError(t, w.Unshare(ctx, "run"))
	require.Empty(t, sharedRefs(repo))
}

func TestSharesAtOnceAndAfterARefusalLoseNothing(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	repo := gittest.New(t, files{"a": "1"}).Bare()
	cfg := workspace.Config{Repo: repo.Dir}
	w := openWith(t, cfg)
	commits := siblings(t, w, fetch(t, w), 11)
	var g errgroup.Group
	g.SetLimit(2)
	for _, commit := range commits[:9] {
		g.Go(func() error { return w.Share(ctx, "run", commit) })
	}
	require.NoError(t, g.Wait())

	repo.Git("config", "receive.hideRefs", "refs/muster")
	require.ErrorIs(t, w.Share(ctx, "run", commits[9]), workspace.ErrRefused)
	repo.Git("config", "--unset", "receive.hideRefs")
	require.NoError(t, w.Share(ctx, "run", commits[9]))
	require.NoError(t, w.Share(ctx, "run", commits[10]))
	require.LessOrEqual(t, len(sharedRefs(repo)), 4)
	requireObtains(t, cfg, nil, commits)
}

func TestARunThatHasARefForEachCommitGoesOn(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"a": "1"}).Bare()
	var commits []string
	for _, message := range []string{"one", "two"} {
		commit := repo.Git("commit-tree", "-p", "HEAD", "-m", message, "HEAD^{tree}")
		repo.Git("update-ref", "refs/muster/run/"+commit, commit)
		commits = append(commits, commit)
	}
	cfg := workspace.Config{Repo: repo.Dir}
	w := openWith(t, cfg)
	require.NoError(t, w.Obtain(t.Context(), "run"))
	commits = append(commits, siblings(t, w, commits[1], 3)...)
	require.NoError(t, w.Share(t.Context(), "run", commits...))
	requireObtains(t, cfg, nil, commits)
	require.NoError(t, w.Unshare(t.Context(), "run"))
	require.Empty(t, sharedRefs(repo))
}
