package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/rollout"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// asProgramVar makes the test binary the muster program, which saves linking that again.
const asProgramVar = "MUSTER_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgramVar) != "" {
		main()
	}
	m.Run()
}

// host is one GitHub with the repositories acme/app0, acme/app1 and so on.
type host struct {
	urls  []string
	repos []*gittest.Repo
	apis  []*githubtest.Server
}

func serveRepos(t *testing.T, n int, token string, changed func(*http.Request, string)) host {
	seed := gittest.New(t, map[string]string{"version": "20\n"}).Bare()
	git := seed.ServeOverHTTP(gittest.HTTPConfig{Token: token})
	mux := http.NewServeMux()
	forward := func(prefix, to string) {
		target, err := url.Parse(to)
		require.NoError(t, err)
		mux.Handle(prefix+"/", http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(target)))
	}
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	var h host
	for i := range n {
		name := fmt.Sprint("app", i)
		dir := filepath.Join(filepath.Dir(seed.Dir), name+".git")
		require.NoError(t, os.CopyFS(dir, os.DirFS(seed.Dir)))
		api := githubtest.New(t, githubtest.Config{Token: token, Changed: changed})
		forward("/acme/"+name+".git", strings.TrimSuffix(git.URL, "repo.git")+name+".git")
		forward("/api/v3/repos/acme/"+name, api.URL+"/api/v3/repos/acme/app")
		h.urls = append(h.urls, front.URL+"/acme/"+name+".git")
		h.repos = append(h.repos, gittest.At(t, dir))
		h.apis = append(h.apis, api)
	}
	return h
}

// The kill comes halfway, when one pull request is open and the program has not heard
// so, and a model is at work for another repository. MUSTER_REPOS sets their number.
func TestARolloutGoesThroughAKill(t *testing.T) {
	t.Parallel()
	n, err := strconv.Atoi(os.Getenv("MUSTER_REPOS"))
	if err != nil {
		n = testenv.Size(4, 200)
	}
	const token = "token-0123456789abcdef"
	parallel := min(4, n/2)
	var pulls, starts atomic.Int64
	inFlight := make(chan struct{}, 2)
	hold := func(ctx context.Context) {
		inFlight <- struct{}{}
		<-ctx.Done()
	}
	h := serveRepos(t, n, token, func(r *http.Request, change string) {
		if strings.HasPrefix(change, "opened") && pulls.Add(1) == int64(n/2) {
			hold(r.Context())
		}
	})
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Turn() > 0 {
			return modeltest.Say("Done.")
		}
		if starts.Add(1) == int64(n/2+1) {
			hold(r.Context())
		}
		return modeltest.Call("bash", map[string]string{"command": "echo 22 >version"})
	})
	m := server.Model("m", tier.T1)
	m.InputPer1k = tier.Dollars(0)
	m.OutputPer1k = tier.Dollars(1)
	m.MaxOutputTokens = 200
	// A request costs $0.02 and may cost $0.20. There is room for what the kill loses, and
	// for one more worst case, which is far less than a worst case for each repository.
	each := tier.Dollars(0.02)
	budget := each.Times(int64(2*n + 12*parallel + 10))

	dir := t.TempDir()
	models, err := json.Marshal([]tier.Model{m})
	require.NoError(t, err)
	for name, text := range map[string]string{
		"GOAL.md": "Move to version 22.", "models.json": string(models), "repos.txt": "\ufeff# All of them\r\n" + strings.Join(h.urls, "\r\n"),
		"plan.yaml": "units: [{id: bump, prompt: Move to 22., proofs: grep -x 22 version}]",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	self, err := os.Executable()
	require.NoError(t, err)
	env := append(gittest.Env(t), asProgramVar+"=1", "MUSTER_GIT_TOKEN="+token, "MUSTER_STATE_DIR="+dir+"/state")
	var log bytes.Buffer
	muster := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), self, args...)
		cmd.Dir = dir
		cmd.Env = env
		cmd.Stderr = &log
		return cmd
	}

	first := muster("run", "--goal", "GOAL.md", "--plan", "plan.yaml", "--models", "models.json", "--council", "rules", "--yes",
		"--repos", "repos.txt", "--pr", "--parallel-repos", fmt.Sprint(parallel), "--budget", strings.TrimPrefix(budget.String(), "$"))
	require.NoError(t, first.Start())
	ended := make(chan error, 1)
	go func() { ended <- first.Wait() }()
	for range 2 {
		select {
		case <-inFlight:
		case err := <-ended:
			require.FailNow(t, "it ended before the kill", "%v\n%s", err, &log)
		}
	}
	require.NoError(t, first.Process.Kill())
	<-ended
	require.Less(t, pulls.Load(), int64(n))

	resume := regexp.MustCompile(`If it is stopped: \S+ (.*)`).FindStringSubmatch(log.String())
	require.NotNil(t, resume, "%s", &log)
	out, err := muster(append(strings.Fields(resume[1]), "--json")...).Output()
	require.NoError(t, err, "%s\n%s", out, &log)
	var report rollout.Report
	require.NoError(t, json.Unmarshal(out, &report))
	require.Len(t, report.Repos, n)
	for i, row := range report.Repos {
		require.Equal(t, mission.Delivered, row.Status)
		require.Len(t, h.apis[i].Pulls(), 1, row.Repo)
		assert.Equal(t, row.Branch, h.apis[i].Pulls()[0].Head)
		assert.NotEmpty(t, row.PullRequest)
		assert.Equal(t, "main\n"+row.Branch, h.repos[i].Git("branch", "--format=%(refname:short)"))
		assert.Equal(t, "22\n", h.repos[i].Read(row.Branch, "version"))
	}
	served := each.Times(int64(len(server.Requests())))
	t.Logf("%d repositories: %d agents started, %s served, %s booked, of %s", n, starts.Load(), served, report.Cost, report.Budget)
	assert.Equal(t, budget.String(), report.Budget.String())
	assert.LessOrEqual(t, served.Cmp(report.Cost), 0)
	assert.LessOrEqual(t, report.Cost.Cmp(budget), 0)
	assert.Less(t, starts.Load(), int64(n+parallel), "only what was in flight is paid again")
	require.NoError(t, filepath.WalkDir(dir+"/state", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			assert.False(t, bytes.Contains(data, []byte(token)), path)
		}
		return err
	}))
}
