package oracle

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
)

// This tests the oracle's own reading of what a plan makes due.
func TestRecordMustMatchThePlan(t *testing.T) {
	p := &plan{
		Guards: []string{"guard"},
		Units: []*unit{
			{ID: "old", Command: "true", Proofs: []string{"superseded"}},
			{ID: "new", Command: "true", Proofs: []string{"holds"}, Supersedes: []string{"old"}},
			{ID: "failed", Command: "true", Proofs: []string{"never"}, Supersedes: []string{"new"}},
			{ID: "ship", Command: "true", Proofs: []string{"test -e file"}, Tier: "T4"},
		},
		Milestones: []*milestone{{ID: "m", Units: []string{"new"}, Proofs: []string{"together"}}},
	}
	u := &user{scenario: &scenario{}, t: t, repo: gittest.New(t, map[string]string{"file": ""})}
	text := fmt.Sprintf(`{
		"branch": "main",
		"units": [{"id": "old", "status": "delivered"}, {"id": "new", "status": "skipped"}, {"id": "failed", "status": "failed"}, {"id": "ship", "status": "delivered"}],
		"milestones": [{"id": "m", "status": "delivered"}],
		"passed": [{"command": "guard"}, {"unit": "new", "command": "holds"}, {"unit": "m", "command": "together"}, {"unit": "ship", "command": "test -e file", "ran_on": %q}]
	}`, u.repo.Git("rev-parse", "HEAD"))
	var r report
	require.NoError(t, json.Unmarshal([]byte(text), &r))
	j := u.newJudge(p)
	j.record(r)
	require.Empty(t, j.findings())

	r.Passed[1] = passed{Unit: "old", Command: "superseded"}
	r.Passed[3].RanOn = "elsewhere"
	j.record(r)
	require.Equal(t, []string{
		`wrong green: the report does not list the proof "holds" of new`,
		`wrong green: the report lists the proof "superseded" of old, which is not due`,
		`wrong green: the run-once proof "test -e file" of ship ran on elsewhere, which was not delivered`,
	}, j.findings())
}
