package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
)

// webhook sets $WEBHOOK to a URL whose posts become lines of webhook.posts.
// It answers 404 while the file webhook-gone exists.
func (w *world) webhook(ts *testscript.TestScript, _ bool, _ []string) {
	log, gone := ts.MkAbs("webhook.posts"), ts.MkAbs("webhook-gone")
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		if _, err := os.Stat(gone); err == nil || json.NewDecoder(r.Body).Decode(&post) != nil {
			http.NotFound(rw, r)
			return
		}
		appendLine(log, post.Text)
	}))
	ts.Defer(server.Close)
	ts.Setenv("WEBHOOK", server.URL+"/services/hook-secret")
}

// serve ssh|http|github DIR serves a bare clone of a repository, $BARE, at
// $REMOTE. Over SSH it writes ssh.key and known_hosts, and sets $USER_SSH to
// the GIT_SSH_COMMAND of someone who can push. Over HTTP it wants $TOKEN, and
// notes in pushes.log what it found of that in the test's processes.
func (w *world) serve(ts *testscript.TestScript, _ bool, args []string) {
	bare := gittest.At(w.t, ts.MkAbs(args[1])).Bare()
	ts.Setenv("BARE", bare.Dir)
	if args[0] == "ssh" {
		server := bare.ServeOverSSH()
		ts.Setenv("REMOTE", server.URL)
		ts.Setenv("USER_SSH", strings.TrimPrefix(server.Env[0], "GIT_SSH_COMMAND="))
		ts.Check(os.WriteFile(ts.MkAbs("ssh.key"), []byte(server.Key), 0o600))
		ts.Check(os.WriteFile(ts.MkAbs("known_hosts"), []byte(server.KnownHosts), 0o600))
		return
	}
	token, log := "token-"+rand.Text(), ts.MkAbs("pushes.log")
	server := bare.ServeOverHTTP(gittest.HTTPConfig{Authorize: func(given string, push bool) int {
		if given != token {
			return http.StatusUnauthorized
		}
		if push {
			appendLine(log, scanProcesses(token))
		}
		return http.StatusOK
	}})
	ts.Setenv("TOKEN", token)
	ts.Setenv("REMOTE", server.URL)
	if args[0] == "github" {
		w.github = w.serveGitHub(ts, server.URL, token)
		w.threads = map[string]githubtest.ThreadID{}
		ts.Setenv("REMOTE", w.github.Repo)
	}
}

// scanProcesses looks for a token in the arguments and environment of this
// test's descendants, and of no other process.
func scanProcesses(token string) string {
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
	gits, leaks := 0, []string{}
	for queue := []string{fmt.Sprint(os.Getpid())}; len(queue) > 0; queue = queue[1:] {
		lists, _ := filepath.Glob("/proc/" + queue[0] + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			queue = append(queue, strings.Fields(string(children))...)
		}
		name, _ := os.ReadFile("/proc/" + queue[0] + "/comm")
		if bytes.HasPrefix(name, []byte("git")) {
			gits++
		}
		for _, file := range []string{"cmdline", "environ"} {
			if data, _ := os.ReadFile("/proc/" + queue[0] + "/" + file); bytes.Contains(data, []byte(token)) || bytes.Contains(data, []byte(basic)) {
				leaks = append(leaks, file+" of "+strings.TrimSpace(string(name)))
			}
		}
	}
	return fmt.Sprintf("gits=%d leaks=%v", gits, leaks)
}

// serveGitHub serves acme/app as GitHub Enterprise would. Each change to a pull
// request, and each reply, is a line of pulls.log. While the file hold-pull
// exists, it makes the change and never answers.
func (w *world) serveGitHub(ts *testscript.TestScript, gitURL, token string) *githubtest.Server {
	log, hold := ts.MkAbs("pulls.log"), ts.MkAbs("hold-pull")
	return githubtest.New(w.t, githubtest.Config{Token: token, Git: gitURL, Changed: func(r *http.Request, change string) {
		appendLine(log, change)
		if _, err := os.Stat(hold); err == nil {
			<-r.Context().Done()
		}
	}})
}

// comment LOGIN ROLE PATH LINE... starts a thread on the first pull request, by
// a user with that role.
func (w *world) comment(_ *testscript.TestScript, _ bool, args []string) {
	login := args[0]
	w.github.Grant(login, args[1])
	comments := []githubtest.Comment{{Author: login, Body: strings.Join(args[3:], "\n")}}
	w.threads[login] = w.github.AddThread(1, githubtest.Thread{Path: args[2], Line: 1, Comments: comments})
}

// pulls prints, as JSON, the pull requests and the replies to each user's thread.
func (w *world) pulls(ts *testscript.TestScript, _ bool, _ []string) {
	state := struct {
		Pulls   []githubtest.Pull
		Replies map[string][]string
	}{w.github.Pulls(), map[string][]string{}}
	for login, thread := range w.threads {
		state.Replies[login] = append([]string{}, w.github.Replies(thread)...)
	}
	ts.Check(json.NewEncoder(ts.Stdout()).Encode(state))
}

// database sets $LEDGER to the URL of an empty PostgreSQL schema, and $PASSWORD
// to the part of it from the colon to the @.
func (w *world) database(ts *testscript.TestScript, _ bool, _ []string) {
	address := testenv.Var(w.t, "MUSTER_TEST_POSTGRES")
	ctx, schema := context.Background(), "cli_"+strings.ToLower(rand.Text())
	conn, err := pgx.Connect(ctx, address)
	ts.Check(err)
	_, err = conn.Exec(ctx, "CREATE SCHEMA "+schema)
	ts.Check(err)
	ts.Defer(func() {
		_, _ = conn.Exec(ctx, "DROP SCHEMA "+schema+" CASCADE")
		_ = conn.Close(ctx)
	})
	u, err := url.Parse(address)
	ts.Check(err)
	query := u.Query()
	query.Set("search_path", schema)
	// A server that asks for no password ignores one.
	password, given := u.User.Password()
	if !given {
		password = "password-" + rand.Text()
	}
	u.User, u.RawQuery = url.UserPassword(conn.Config().User, password), query.Encode()
	ts.Setenv("LEDGER", u.String())
	ts.Setenv("PASSWORD", url.UserPassword("", password).String()+"@")
}
