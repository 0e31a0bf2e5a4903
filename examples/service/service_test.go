package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
)

func TestOwnersRunAndApprove(t *testing.T) {
	repo := gittest.New(t, map[string]string{"README.md": "hello\n"})
	ctx, stop := context.WithCancel(t.Context())
	s := &service{ctx: ctx, base: mission.Config{StateDir: t.TempDir(), Env: os.Environ()}, owners: []owner{{"a", "token-a", repo.Dir}, {"b", "token-b", repo.Dir}}}
	server := httptest.NewServer(s.routes())
	defer server.Close()
	defer s.running.Wait()
	defer stop()
	call := func(want int, token, method, path, body string) io.Reader {
		req, err := http.NewRequestWithContext(ctx, method, server.URL+path, strings.NewReader(body))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := server.Client().Do(req)
		require.NoError(t, err)
		t.Cleanup(func() { _ = resp.Body.Close() })
		require.Equal(t, want, resp.StatusCode, path)
		return resp.Body
	}

	call(http.StatusUnauthorized, "guess", "POST", "/runs", "")
	call(http.StatusBadRequest, "token-a", "POST", "/runs", `{"goal": "Ship.", "plan": {"units": [{"id": "ship"}]}}`)
	const unit = `"id": "ship", "command": "true", "proofs": ["true"]`
	call(http.StatusBadRequest, "token-a", "POST", "/runs", `{"goal": "Ship.", "plan": {"units": [{`+unit+`, "marker": ["legal"]}]}}`)
	call(http.StatusBadRequest, "token-a", "POST", "/runs", `{"goal": "Ship.", "budget": 1, "plan": {"units": [{`+unit+`}]}}`)
	var report mission.Report
	require.NoError(t, json.NewDecoder(call(http.StatusOK, "token-a", "POST", "/runs",
		`{"goal": "Ship.", "plan": {"units": [{"id": "ship", "tier": "T4", "timeout": "10m", "command": "echo 1 > VERSION", "proofs": ["test -s VERSION"]}]}}`)).Decode(&report))
	path := "/runs/" + report.Run
	for stream := bufio.NewScanner(call(http.StatusOK, "token-a", "GET", path+"/events", "")); stream.Scan(); {
		if stream.Text() != "event: task.parked" {
			continue
		}
		require.NoError(t, json.NewDecoder(call(http.StatusOK, "token-a", "GET", path, "")).Decode(&report))
		decision := fmt.Sprintf(`{"task_id": "ship", "digest": %q}`, report.Parked[0].Digest)
		call(http.StatusNotFound, "token-b", "GET", path+"/events", "")
		call(http.StatusNotFound, "token-b", "POST", path+"/approve", decision)
		call(http.StatusBadRequest, "token-a", "POST", path+"/approve", `{"task_id": "ship", "digest": "stale"}`)
		call(http.StatusOK, "token-a", "POST", path+"/approve", decision)
	}
	require.NoError(t, json.NewDecoder(call(http.StatusOK, "token-a", "GET", path, "")).Decode(&report))
	assert.Equal(t, mission.Delivered, report.Status)
	assert.Equal(t, "1\n", repo.Read(report.Branch, "VERSION"))
}
