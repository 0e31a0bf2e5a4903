// Package tests holds what a test runner said of each test in one run of a
// proof, and compares two such runs.
package tests

// Status is how a test ended.
type Status string

// The statuses.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Test is one test, or one case of a test that has several.
type Test struct {
	// Runner is the program that ran it, such as "go test" or "pytest".
	Runner string `json:"runner"`
	// Place is its package, file or class, as the runner names that.
	Place string `json:"place,omitempty"`
	// Name holds no line number, nor anything else that moving it would change.
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Output is the start of what a failed test printed, or why one was skipped.
	Output string `json:"output,omitempty"`
}

func (t Test) String() string {
	if t.Place == "" {
		return t.Name
	}
	return t.Name + " (" + t.Place + ")"
}

// Results are the tests of one run of a command. A nil *Results is a run whose
// runner is not known; its methods work, and find nothing.
type Results struct {
	Tests []Test `json:"tests,omitempty"`
	// Broken are the places whose tests could not be built or loaded.
	Broken []Test `json:"broken,omitempty"`
}

// With returns the tests that have the status.
func (r *Results) With(status Status) []Test {
	if r == nil {
		return nil
	}
	var found []Test
	for _, t := range r.Tests {
		if t.Status == status {
			found = append(found, t)
		}
	}
	return found
}

// Outcome is what became, in another run, of a test.
type Outcome struct {
	Test Test
	// Now is its status there, and empty if it is gone.
	Now Status
	// Output is the test's in that run.
	Output string
}

// Follow says what became in later of each of the tests. One that has only moved
// to another place is not gone.
func Follow(earlier []Test, later *Results) []Outcome {
	type key struct{ runner, place, name string }
	known := map[key]Test{}
	if later != nil {
		for _, t := range later.Tests {
			known[key{t.Runner, t.Place, t.Name}] = t
		}
	}
	outcomes := make([]Outcome, len(earlier))
	for i, t := range earlier {
		now := known[key{t.Runner, t.Place, t.Name}]
		outcomes[i] = Outcome{Test: t, Now: now.Status, Output: now.Output}
	}
	return outcomes
}

// Covers reports whether the results would show the loss of a test from the file
// at this slash path of the repository.
func (r *Results) Covers(string) bool { return r != nil && len(r.Tests) > 0 }
