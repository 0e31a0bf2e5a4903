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
	// Path is the slash path in the repository of its file, or for Go and Cargo of
	// the folder of its package or crate. Maven and Gradle give none.
	Path string `json:"path,omitempty"`
	// ID is what the runner selects a failed test by, if that is not Name.
	ID string `json:"id,omitempty"`
	// Lookalikes name the tests that passed, and that the runner would select
	// along with this one, which failed.
	Lookalikes []string `json:"lookalikes,omitempty"`
}

func (t Test) String() string {
	if t.Place == "" || t.Name == "" {
		return t.Name + t.Place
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
