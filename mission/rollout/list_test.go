package rollout_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/rollout"
)

func readList(t *testing.T, content string) ([]string, error) {
	path := filepath.Join(t.TempDir(), "repos.txt")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return rollout.ReadList(path)
}

func TestAListReadsTheSameHoweverItIsSaved(t *testing.T) {
	want := []string{"https://git.example/acme/api", "git@git.example:acme/web.git", "my repos/c#"}
	plain := strings.Join(want, "\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, content := range map[string]string{
		"plain": plain, "UTF-16": utf16,
		"BOM and CRLF":      "\ufeff" + strings.Join(want, "\r\n") + "\r\n",
		"BOM and a comment": "\ufeff# Ours\n" + plain,
		"comments":          "  # Ours\n" + strings.Join(want, "\t# why not\n#https://git.example/old\n"),
		"blanks":            "\n\n " + strings.Join(want, "\u00a0 \n\t\n\t") + "\n\n",
	} {
		got, err := readList(t, content)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestABadListNamesItsLineAndNoCredential(t *testing.T) {
	for content, want := range map[string]string{
		"# none\n\n": "lists no repository",
		"a\nhttps://u:s3cret@git.example/a main\n": `repos.txt:2: a URL cannot have " "`,
		"https://u:s3cret@git.example/a,\n":        `repos.txt:1: a URL cannot have ","`,
		"https://git.example/a\u200b\n":            `cannot have "\u200b"`,
		"ftp://u:s3cret@git.example/a\n":           `repos.txt:1: the repository's URL has the scheme "ftp"`,
	} {
		_, err := readList(t, content)
		require.ErrorIs(t, err, mission.ErrInvalid)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestAWrongListIsRefusedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	// Nothing is fetched before the list is checked, and this host is the test's own.
	remote := gittest.New(t, files{"a": ""}).Bare().ServeOverHTTP(gittest.HTTPConfig{})
	server := strings.TrimSuffix(strings.TrimPrefix(remote.URL, "http://"), "/repo.git")
	repo := gittest.New(t, files{"sub/a": ""})
	repo.Git("remote", "add", "origin", remote.URL)
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(repo.Dir, link))
	worktree := filepath.Join(t.TempDir(), "worktree")
	repo.Git("worktree", "add", "-q", worktree)
	cfg := newConfig(t)
	cfg.PullRequests = true
	cfg.Mission.Env = append(cfg.Mission.Env, "MUSTER_GIT_TOKEN=s3cret", "HOME="+filepath.Dir(repo.Dir),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.http://"+server+"/.insteadOf", "GIT_CONFIG_VALUE_0=http://"+server+"/mirror/")
	refused := func(want string, repos ...string) {
		t.Helper()
		cfg.Repos = repos
		report, err := rollout.Run(t.Context(), cfg, touch.Plan())
		require.ErrorIs(t, err, mission.ErrInvalid, repos)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
		assert.Empty(t, report.Rollout)
	}
	for _, again := range []string{remote.URL, "http://" + server + "/Repo/", "http://u:s3cret@" + server + "/x/../repo", "http://" + server + "/mirror/repo", repo.Dir} {
		refused("listed twice", remote.URL, again)
	}
	refused("MUSTER_GIT_TOKEN is for one host", remote.URL, strings.Replace(remote.URL, "127.0.0.1", "localhost", 1))
	cfg.PullRequests = false
	for _, again := range []string{repo.Dir + "/", repo.Dir + "/.git", repo.Dir + "/sub", "file://" + repo.Dir, link, worktree, "~/" + filepath.Base(repo.Dir)} {
		refused("listed twice", repo.Dir, again)
	}
	refused("no such folder", repo.Dir, "acme/app")
	assert.Zero(t, remote.Requests())
	assert.NoDirExists(t, filepath.Join(cfg.Mission.StateDir, "runs"))
}
