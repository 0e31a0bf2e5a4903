package pullrequest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/pullrequest"
	"github.com/muster/muster/tier"
)

func TestARunFromATagAsksToMergeIntoTheDefaultBranch(t *testing.T) {
	bodies := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer the-token", r.Header.Get("Authorization"))
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `[]`)
			return
		}
		var pr struct{ Base, Body string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&pr))
		if pr.Base != "trunk" {
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"message": "Validation Failed", "errors": [{"resource": "PullRequest", "field": "base", "code": "invalid"}]}`)
			return
		}
		bodies <- pr.Body
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"number": 7, "state": "open"}`)
	}))
	defer server.Close()

	cfg := mission.Config{Repo: server.URL + "/acme/app", Env: []string{"MUSTER_GIT_TOKEN=the-token"}}
	publisher, err := pullrequest.Prepare(t.Context(), &cfg)
	require.NoError(t, err)
	_, err = publisher.Publish(t.Context(), mission.Report{})
	assert.ErrorIs(t, err, mission.ErrInvalid)

	published, err := publisher.Publish(t.Context(), mission.Report{
		Status: mission.Delivered, Branch: "muster/run", BaseRef: "refs/tags/v1.0.0", DefaultBranch: "trunk", Tokens: tier.Usage{Input: 1200, Output: 30},
	})
	require.NoError(t, err)
	assert.Equal(t, 7, published.Number)
	assert.Contains(t, <-bodies, "- Tokens: 1,200 in, 30 out\n")
}

func TestContestedWorkHeadsThePullRequest(t *testing.T) {
	type pull struct {
		Body  string
		Draft bool
	}
	opened := make(chan pull, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `[]`)
			return
		}
		var pr pull
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&pr))
		opened <- pr
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"number": 7, "state": "open"}`)
	}))
	defer server.Close()
	publisher, err := pullrequest.Prepare(t.Context(), &mission.Config{Repo: server.URL + "/acme/app", Env: []string{"MUSTER_GIT_TOKEN=the-token"}})
	require.NoError(t, err)

	for byPerson, reader := range map[bool]string{true: "a person approved it", false: "only a model has read it"} {
		_, err = publisher.Publish(t.Context(), mission.Report{Status: mission.Delivered, Branch: "muster/run", BaseRef: "main", Units: []mission.UnitReport{
			{ID: "tidy", Status: mission.Delivered, Edits: []mission.JudgeEdit{{Path: "a_test.go", Lost: []string{"\tcheck(@someone)"}}}},
			{ID: "flip", Status: mission.Delivered, Contested: []string{"TestSub is gone, and passed before"}, LostTests: []string{"TestSub is gone"}, ReadByPerson: byPerson},
		}})
		require.NoError(t, err)
		pr := <-opened
		head, _, _ := strings.Cut(pr.Body, "Each guard")
		assert.Equal(t, "**`flip` is contested, and "+reader+":**\n- `TestSub is gone, and passed before`\n\n"+
			"**`tidy` took something from what judges it:**\n- `a_test.go lost: check(@someone)`\n\n", head)
		assert.Equal(t, !byPerson, pr.Draft)
	}
}
