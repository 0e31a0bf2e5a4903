package pullrequest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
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
