package mission

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/mission/ids"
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

func (r *testResult) add(p PassedProof) {
	name := p.Mission + " guard: " + p.Command
	if p.Unit != "" {
		name = fmt.Sprintf("%s: %s", ids.Mission(p.Mission).Unit(p.Unit), p.Command)
	}
	if p.Item != "" {
		name += fmt.Sprintf(" (MUSTER_ITEM is %q)", p.Item)
	}
	if p.Flaky {
		r.Result = "WARNED"
		r.Warned = append(r.Warned, name)
	} else {
		r.Passed = append(r.Passed, name)
	}
}

// Attestation returns an unsigned in-toto statement of the test-result kind.
// Its subject is the delivered commit, its configuration the specs, and its
// tests those of [Report.Passed] that ran on that commit. One that was flaky is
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
	// The units come first, as they are what the commit is about.
	for _, guards := range []bool{false, true} {
		for _, p := range report.Passed {
			if p.RanOn == "" && (p.Unit == "") == guards {
				result.add(p)
			}
		}
	}
	for _, m := range report.Missions {
		result.Configuration = append(result.Configuration, resource{Name: m.ID, Digest: map[string]string{"sha256": m.Hash}})
	}
	return json.MarshalIndent(statement{
		Type:          "https://in-toto.io/Statement/v1",
		Subject:       []resource{{Name: report.Branch, URI: report.Repo, Digest: map[string]string{"gitCommit": report.Commit}}},
		PredicateType: "https://in-toto.io/attestation/test-result/v0.1",
		Predicate:     result,
	}, "", "  ")
}
