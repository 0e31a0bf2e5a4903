package pullrequest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/pullrequest"
	"github.com/muster/muster/tier"
)

func prepare(t *testing.T) (*githubtest.Server, *pullrequest.Publisher) {
	server := githubtest.New(t, githubtest.Config{Token: "the-token", Branches: []string{"trunk"}})
	publisher, err := pullrequest.Prepare(t.Context(), &mission.Config{Repo: server.Repo, Env: []string{"MUSTER_GIT_TOKEN=the-token"}})
	require.NoError(t, err)
	return server, publisher
}

func TestARunFromATagAsksToMergeIntoTheDefaultBranch(t *testing.T) {
	server, publisher := prepare(t)
	_, err := publisher.Publish(t.Context(), mission.Report{})
	assert.ErrorIs(t, err, mission.ErrInvalid)

	published, err := publisher.Publish(t.Context(), mission.Report{
		Status: mission.Delivered, Branch: "muster/run", BaseRef: "refs/tags/v1.0.0", DefaultBranch: "trunk", Tokens: tier.Usage{Input: 1200, Output: 30},
	})
	require.NoError(t, err)
	assert.Equal(t, 1, published.Number)
	assert.Equal(t, "trunk", server.Pulls()[0].Base)
	assert.Contains(t, server.Pulls()[0].Body, "- Tokens: 1,200 in, 30 out\n")
}

func TestContestedWorkHeadsThePullRequest(t *testing.T) {
	for byPerson, reader := range map[bool]string{true: "a person approved it", false: "only a model has read it"} {
		server, publisher := prepare(t)
		_, err := publisher.Publish(t.Context(), mission.Report{Status: mission.Delivered, Branch: "muster/run", BaseRef: "trunk", Units: []mission.UnitReport{
			{ID: "tidy", Status: mission.Delivered, Edits: []mission.JudgeEdit{{Path: "a_test.go", Lost: []string{"\tcheck(@someone)"}}}},
			{ID: "flip", Status: mission.Delivered, Contested: []string{"TestSub is gone, and passed before"}, LostTests: []string{"TestSub is gone"}, ReadByPerson: byPerson},
		}})
		require.NoError(t, err)
		pr := server.Pulls()[0]
		head, _, _ := strings.Cut(pr.Body, "Each guard")
		assert.Equal(t, "**`flip` is contested, and "+reader+":**\n- `TestSub is gone, and passed before`\n\n"+
			"**`tidy` took something from what judges it:**\n- `a_test.go lost: check(@someone)`\n\n", head)
		assert.Equal(t, !byPerson, pr.Draft)
	}
}
