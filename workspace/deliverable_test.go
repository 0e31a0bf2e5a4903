package workspace_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/workspace"
)

// localAndRemote runs a test on a repository by its path, and then by its URL.
func localAndRemote(t *testing.T, test func(t *testing.T, repo *gittest.Repo, cfg workspace.Config)) {
	t.Helper()
	for _, where := range []string{"local", "remote"} {
		t.Run(where, func(t *testing.T) {
			repo := gittest.New(t, files{"a": "1"})
			cfg := workspace.Config{Repo: repo.Dir, Dir: t.TempDir()}
			if where == "remote" {
				cfg.Repo = repo.ServeOverHTTP(gittest.HTTPConfig{Token: "the-token"}).URL
				cfg.Credentials = workspace.Token(cfg.Repo, "the-token")
			}
			test(t, repo, cfg)
		})
	}
}

func TestFetchNamesTheBasesBranch(t *testing.T) {
	localAndRemote(t, func(t *testing.T, repo *gittest.Repo, cfg workspace.Config) {
		repo.Git("branch", "topic/x")
		repo.Git("update-ref", "refs/remotes/origin/topic/x", "HEAD")
		repo.Git("tag", "v1")
		repo.Git("branch", "both")
		repo.Git("tag", "both")
		w := openWith(t, cfg)
		for ref, want := range map[string]string{
			"": "main", "HEAD": "main", "topic/x": "topic/x", "refs/heads/topic/x": "topic/x", "origin/topic/x": "topic/x",
			"v1": "", "both": "", repo.Git("rev-parse", "HEAD"): "",
		} {
			base, err := w.Fetch(t.Context(), ref)
			require.NoError(t, err, ref)
			require.Equal(t, want, base.Branch, ref)
		}
	})
	repo := gittest.New(t, files{"a": "1"})
	repo.Git("checkout", "-q", "--detach")
	w, _ := start(t, repo)
	for _, ref := range []string{"", "HEAD", "main~0"} {
		base, err := w.Fetch(t.Context(), ref)
		require.NoError(t, err)
		require.Empty(t, base.Branch, ref)
	}
}

func TestCheckBranchAgreesWithDeliver(t *testing.T) {
	localAndRemote(t, func(t *testing.T, repo *gittest.Repo, cfg workspace.Config) {
		w := openWith(t, cfg)
		base := fetch(t, w)
		for _, other := range []string{"muster", "muster/run/old"} {
			repo.Git("branch", other)
			repo.Git("pack-refs", "--all")
			err := w.CheckBranch(t.Context(), "muster/run")
			require.ErrorIs(t, err, workspace.ErrRefused)
			require.ErrorContains(t, err, `"`+other+`" is in its way`)
			require.Error(t, w.Deliver(t.Context(), "muster/run", base))
			repo.Git("branch", "-D", other)
		}
		repo.Git("branch", "mustered")
		repo.Git("tag", "muster")
		before := repo.Git("for-each-ref") + repo.Git("count-objects")
		require.NoError(t, w.CheckBranch(t.Context(), "muster/run"))
		require.Equal(t, before, repo.Git("for-each-ref")+repo.Git("count-objects"))
		require.NoError(t, w.Deliver(t.Context(), "muster/run", base))
		require.ErrorIs(t, w.CheckBranch(t.Context(), "muster/run"), workspace.ErrMoved)
		require.ErrorContains(t, w.CheckBranch(t.Context(), "a..b"), "not a valid name")
	})
}

func TestCheckBranchFindsAReadOnlyCredential(t *testing.T) {
	_, server := hosted(t, gittest.HTTPConfig{Authorize: func(token string, push bool) int {
		switch {
		case token == "":
			return http.StatusUnauthorized
		case push:
			return http.StatusForbidden
		}
		return http.StatusOK
	}})
	w := openWith(t, workspace.Config{Repo: server.URL, Credentials: workspace.Token(server.URL, "the-token")})
	err := w.CheckBranch(t.Context(), "muster/run")
	require.ErrorIs(t, err, workspace.ErrCredential)
	require.ErrorContains(t, err, "read-only")
}

func TestAnotherUsersRepositoryNeedsOnlyItsWorkingTreeMarkedSafe(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "only root can give a repository to another user")
	}
	for _, name := range []string{"it's mine", "linked"} {
		t.Run(name, func(t *testing.T) {
			parent, err := filepath.EvalSymlinks(t.TempDir())
			require.NoError(t, err)
			repo := gittest.At(t, filepath.Join(parent, "it's mine"))
			gittest.New(t, files{"a": "1"}).Git("clone", "-q", ".", repo.Dir)
			repo.Git("worktree", "add", "-q", "../linked")
			dir := filepath.Join(parent, name)
			sh(t, parent, "chown -R 12345 .")

			_, err = workspace.Open(t.Context(), workspace.Config{Repo: dir, Dir: t.TempDir(), Env: gittest.Env(t)})
			require.ErrorContains(t, err, "safe.directory")

			w := openWith(t, workspace.Config{Repo: dir, Env: withSettings(t, "[safe]\ndirectory = "+dir+"\n")})
			commit := work(t, w, fetch(t, w), "echo 2 > a")
			require.NoError(t, w.CheckBranch(t.Context(), "muster/run"))
			require.NoError(t, w.Deliver(t.Context(), "muster/run", commit))
			at, err := w.Branch(t.Context(), "muster/run")
			require.NoError(t, err)
			require.Equal(t, commit, at)
			sh(t, parent, "chown -R 0 .")
			require.Equal(t, "2\n", repo.Read("muster/run", "a"))
		})
	}
}

func TestUserConfigLetsGitCommitAnywhere(t *testing.T) {
	env := withSettings(t, "[user]\nname = \"A \\\"B\\\" C\"\nemail = a@example.com\nsigningKey = hidden\n")
	w := openWith(t, workspace.Config{Repo: gittest.New(t, files{"a": "1"}).Dir, Env: env})
	home := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"), w.UserConfig(), 0o600))
	out := sh(t, home, `export HOME=$PWD; git init -q -b main r; cd r; git commit -q --allow-empty -m x; git log --format='%an <%ae>'`)
	require.Equal(t, "A \"B\" C <a@example.com>\n", out)
	require.NotContains(t, string(w.UserConfig()), "hidden")
}
