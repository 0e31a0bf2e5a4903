package mission

import (
	"context"
	"encoding/json"
	"slices"
)

// resource is an in-toto resource descriptor.
type resource struct {
	Name   string            `json:"name"`
	URI    string            `json:"uri,omitempty"`
	Digest map[string]string `json:"digest"`
}

type statement struct {
	Type          string     `json:"_type"`
	Subject       []resource `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     testResult `json:"predicate"`
}

type testResult struct {
	Result        string     `json:"result"`
	Configuration []resource `json:"configuration"`
	Passed        []string   `json:"passedTests"`
	Warned        []string   `json:"warnedTests"`
	Failed        []string   `json:"failedTests"`
}

// Attestation returns an unsigned in-toto statement of the test-result kind.
// Its subject is the delivered commit, its configuration the specs, and its
// tests the guards and proofs that passed on that commit. One that was flaky is
// warned of. The run must pass [Runs.Verify].
func (r *Runs) Attestation(ctx context.Context, run string) ([]byte, error) {
	if _, err := r.Verify(ctx, run, false); err != nil {
		return nil, err
	}
	report, err := r.Status(ctx, run)
	if err != nil {
		return nil, err
	}
	if report.Commit == "" {
		return nil, invalid("run %s has delivered nothing to attest", run)
	}
	result := testResult{Result: "PASSED", Passed: []string{}, Warned: []string{}, Failed: []string{}}
	add := func(owner string, commands []string) {
		for _, command := range commands {
			if slices.Contains(report.Flaky, command) {
				result.Result, result.Warned = "WARNED", append(result.Warned, owner+": "+command)
			} else {
				result.Passed = append(result.Passed, owner+": "+command)
			}
		}
	}
	inCommit := map[string]bool{}
	for _, u := range report.Units {
		if u.Status == Delivered && u.Commit != "" {
			if inCommit[u.Mission] = true; u.SupersededBy == "" {
				add(u.Mission+"/"+u.ID, u.Proofs)
			}
		}
	}
	for _, m := range report.Missions {
		result.Configuration = append(result.Configuration, resource{Name: m.ID, Digest: map[string]string{"sha256": m.Hash}})
		if inCommit[m.ID] || m.Commit != "" {
			add(m.ID+" guard", m.Guards)
		}
	}
	return json.MarshalIndent(statement{
		Type:          "https://in-toto.io/Statement/v1",
		Subject:       []resource{{Name: report.Branch, URI: report.Repo, Digest: map[string]string{"gitCommit": report.Commit}}},
		PredicateType: "https://in-toto.io/attestation/test-result/v0.1",
		Predicate:     result,
	}, "", "  ")
}
