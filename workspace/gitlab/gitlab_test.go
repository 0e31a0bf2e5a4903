package gitlab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gitlabtest"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/forge"
)

const token = "the-token-of-the-test"

var work = forge.PullRequest{Head: "feat/units", Title: "Accept\nunits", Body: "Proved."}

func serve(t *testing.T, cfg gitlabtest.Config) (*gitlabtest.Server, *Repo) {
	cfg.Token = token
	server := gitlabtest.New(t, cfg)
	repo, err := NewRepo(RepoConfig{URL: server.Repo, Server: server.URL, Credentials: workspace.Token(server.Repo, token)})
	require.NoError(t, err)
	return server, repo
}

func TestAddresses(t *testing.T) {
	for cfg, want := range map[RepoConfig]string{
		{URL: "https://gitlab.com/a/b.git"}:                                               "https://gitlab.com/api/v4 a/b",
		{URL: "git@gitlab.com:a/b/c/d.git"}:                                               "https://gitlab.com/api/v4 a/b/c/d",
		{URL: "ssh://git@altssh.gitlab.com:443/a/b"}:                                      "https://gitlab.com/api/v4 a/b",
		{URL: "ssh://git@git.example:2222/a/b"}:                                           "https://git.example/api/v4 a/b",
		{URL: "https://git.example:8443/a/b/"}:                                            "https://git.example:8443/api/v4 a/b",
		{URL: "https://git.example/lab/a/b", Server: "https://git.example/lab"}:           "https://git.example/lab/api/v4 a/b",
		{URL: "https://git.example/lab/a/b", APIURL: "https://git.example/lab/api/v4/"}:   "https://git.example/lab/api/v4/ a/b",
		{URL: "git@work:lab/b", Server: "https://git.example/lab"}:                        "https://git.example/lab/api/v4 lab/b",
		{URL: "http://git.example/a/b"}:                                                   "plain HTTP is for loopback only",
		{URL: "https://gitlab.com/a/b/-/tree/main"}:                                       "is not a GitLab project",
		{URL: "/srv/git/app"}:                                                             "is a local path",
		{URL: "https://gitlab.com/a/b", APIURL: "https://user:secret@git.example/api/v4"}: "it holds a user",
	} {
		cfg.Credentials = workspace.Token(cfg.URL, token)
		if repo, err := NewRepo(cfg); err != nil {
			assert.ErrorContains(t, err, want, cfg.URL)
		} else {
			assert.Equal(t, want, repo.root+" "+repo.path, cfg.URL)
		}
	}
}

func TestOneMergeRequestGoesFromDraftToReady(t *testing.T) {
	for _, folder := range []string{"", "/gitlab"} {
		server, repo := serve(t, gitlabtest.Config{Branches: []string{"trunk"}, Folder: folder})
		server.AddMerge(gitlabtest.Merge{Source: work.Head, Title: "A stranger's", Fork: true})
		draft := work
		draft.Draft = true
		published, err := repo.Publish(t.Context(), draft)
		require.NoError(t, err)
		url := server.URL + "/acme/tools/app/-/merge_requests/2"
		assert.Equal(t, forge.Published{Number: 2, URL: url, Created: true, Draft: true}, published)

		published, err = repo.Publish(t.Context(), work)
		require.NoError(t, err)
		assert.Equal(t, forge.Published{Number: 2, URL: url}, published)
		assert.Equal(t, []gitlabtest.Merge{
			{Source: work.Head, Title: "A stranger's", State: "opened", Fork: true},
			{Source: work.Head, Target: "trunk", Title: "Accept units", Description: "Proved.", State: "opened"},
		}, server.Merges())
	}
}

func TestALostAnswerLeadsToNothingTwice(t *testing.T) {
	server, repo := serve(t, gitlabtest.Config{})
	server.LoseAnswers(true)
	_, err := repo.Publish(t.Context(), work)
	require.NoError(t, err)
	assert.Len(t, server.Merges(), 1)

	id := server.AddThread(1, gitlabtest.Thread{Notes: []gitlabtest.Note{{Body: "why?"}}})
	_, err = repo.Reply(t.Context(), threadsOf(t, repo)[0], "because")
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	assert.Equal(t, []string{"because"}, server.Replies(id))
}

func TestWhatIsNotOpenIsLeftAlone(t *testing.T) {
	for state, advice := range map[string]string{"closed": "reopen it", "merged": "a new run"} {
		server, repo := serve(t, gitlabtest.Config{})
		_, err := repo.Discussion(t.Context(), work.Head)
		require.ErrorIs(t, err, forge.ErrNotOpen)
		was := gitlabtest.Merge{Source: work.Head, Title: "Old", State: state}
		server.AddMerge(was)
		published, err := repo.Publish(t.Context(), work)
		require.NoError(t, err)
		assert.True(t, published.Closed)
		assert.Equal(t, []gitlabtest.Merge{was}, server.Merges())
		_, err = repo.Discussion(t.Context(), work.Head)
		assert.ErrorIs(t, err, forge.ErrNotOpen)
		assert.ErrorContains(t, err, advice)
	}
}

func TestTheBaseMustBeABranch(t *testing.T) {
	server, repo := serve(t, gitlabtest.Config{Branches: []string{"main", "release/1.0"}})
	pr := work
	pr.Base = "v1.0.0"
	_, err := repo.Publish(t.Context(), pr)
	require.ErrorIs(t, err, forge.ErrBase)
	pr.Base = "release/1.0"
	_, err = repo.Publish(t.Context(), pr)
	require.NoError(t, err)
	assert.Equal(t, pr.Base, server.Merges()[0].Target)
}

func TestNoTextIsAQuickActionOrTooLong(t *testing.T) {
	server, repo := serve(t, gitlabtest.Config{})
	const text = " /close\n````\n```\n/merge\n\r/approve\n````"
	for range 2 {
		_, err := repo.Publish(t.Context(), forge.PullRequest{Head: work.Head, Title: strings.Repeat("é", 300), Body: text, Draft: true})
		require.NoError(t, err)
	}
	server.AddThread(1, gitlabtest.Thread{Notes: []gitlabtest.Note{{Body: "why?"}}})
	_, err := repo.Reply(t.Context(), threadsOf(t, repo)[0], text)
	require.NoError(t, err)
	assert.Empty(t, server.QuickActions())
	assert.Contains(t, server.Merges()[0].Description, "/merge")
}

func TestARefusalSaysWhatToDoAndHoldsNoToken(t *testing.T) {
	server, _ := serve(t, gitlabtest.Config{})
	for advice, cfg := range map[string]RepoConfig{
		"wrong or has expired": {URL: server.Repo, Credentials: workspace.Token(server.Repo, "a-stale-secret")},
		"the role Developer":   {URL: server.URL + "/acme/other", Credentials: workspace.Token(server.URL+"/acme/other", token)},
	} {
		repo, err := NewRepo(cfg)
		require.NoError(t, err)
		_, err = repo.Publish(t.Context(), work)
		require.ErrorContains(t, err, advice)
		assert.NotContains(t, err.Error(), "a-stale-secret")
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
	}
}

func threadsOf(t *testing.T, repo *Repo) []forge.Thread {
	d, err := repo.Discussion(t.Context(), work.Head)
	require.NoError(t, err)
	return d.Threads
}

func TestOnlyAPersonWhoCanWriteIsBeyondDoubt(t *testing.T) {
	server, repo := serve(t, gitlabtest.Config{})
	server.AddMerge(gitlabtest.Merge{Source: work.Head})
	for _, u := range []gitlabtest.User{
		{Name: "ana", Level: gitlabtest.Developer}, {Name: "boss", Level: gitlabtest.Owner}, {Name: "reporter", Level: gitlabtest.Reporter},
		{Name: "stranger"}, {Name: "bot", Level: gitlabtest.Owner, Bot: true}, {Name: "blocked", Level: gitlabtest.Owner, Blocked: true},
	} {
		server.AddUser(u)
	}
	want := map[gitlabtest.Note]forge.Doubt{
		{Author: "ana"}:                     "",
		{Author: gitlabtest.Viewer}:         "",
		{Author: "ana", Editor: "boss"}:     "",
		{Author: "ana", Editor: "bot"}:      forge.EditedByOthers,
		{Author: "ana", Editor: "reporter"}: forge.EditedByOthers,
		{Author: "ana", Internal: true}:     forge.Internal,
		{Author: "reporter"}:                forge.NoWriteAccess,
		{Author: "stranger", Editor: "ana"}: forge.NoWriteAccess,
		{Author: "blocked"}:                 forge.NoWriteAccess,
		{Author: "bot"}:                     forge.NotAPerson,
		{Author: "deleted"}:                 forge.DeletedAuthor,
	}
	var written []gitlabtest.Note
	for note := range want {
		written = append(written, note)
	}
	server.AddThread(1, gitlabtest.Thread{Path: "a.go", Notes: written})
	comments := threadsOf(t, repo)[0].Comments
	require.Len(t, comments, len(written))
	for i, c := range comments {
		assert.Equal(t, want[written[i]], c.Doubt, "%+v", written[i])
		assert.Equal(t, written[i].Author == gitlabtest.Viewer, c.Own)
	}
}

func TestDiscussionHasEveryKindOfThread(t *testing.T) {
	server, repo := serve(t, gitlabtest.Config{})
	server.AddMerge(gitlabtest.Merge{Source: work.Head})
	says := func(body string) []gitlabtest.Note { return []gitlabtest.Note{{Body: body}} }
	for _, thread := range []gitlabtest.Thread{
		{Path: "a.go", Line: 5, Notes: append(says("line"), gitlabtest.Note{Body: "changed this line", System: true})},
		{Path: "b.go", Resolved: true, Notes: says("file")},
		{Path: "c.go", Line: 9, Outdated: true, Notes: says("old")},
		{Notes: []gitlabtest.Note{{Body: "added 1 commit", System: true}}},
		{Started: true, Notes: says("whole")},
		{Notes: says("chat")},
	} {
		server.AddThread(1, thread)
	}
	var got []string
	for _, th := range threadsOf(t, repo) {
		require.Len(t, th.Comments, 1)
		got = append(got, fmt.Sprintf("%s %s resolved=%t %s:%d outdated=%t", th.Kind, th.Comments[0].Body, th.Resolved, th.Path, th.Line, th.Outdated))
	}
	assert.Equal(t, []string{
		"code line resolved=false a.go:5 outdated=false",
		"code file resolved=true b.go:0 outdated=false",
		"code old resolved=false c.go:9 outdated=true",
		"change_request whole resolved=false :0 outdated=false",
		"remark chat resolved=false :0 outdated=false",
	}, got)
}
