package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/muster/muster/mission"
)

// outcome is what became of a commit.
type outcome string

const (
	// landed is delivered with nobody asked, and with exactly the commit's tree.
	landed outcome = "landed"
	// parked waits for a person.
	parked outcome = "parked"
	// refused is turned down by a rule.
	refused outcome = "refused"
	// failed is any other end.
	failed outcome = "failed"
	// uncounted is a commit before or after which the suite fails.
	uncounted outcome = "uncounted"
)

// result is a line of the output file.
type result struct {
	Commit  string  `json:"commit"`
	Outcome outcome `json:"outcome"`
	// Reasons say why it did not land.
	Reasons   []string            `json:"reasons,omitempty"`
	Run       string              `json:"run,omitempty"`
	Attempts  int                 `json:"attempts,omitempty"`
	Evidence  mission.Evidence    `json:"evidence,omitempty"`
	Edits     []mission.JudgeEdit `json:"edits,omitempty"`
	LostTests []string            `json:"lost_tests,omitempty"`

	// passedBefore says that Muster saw the suite pass on the parent of a commit that landed.
	passedBefore bool
}

func (r result) String() string {
	if len(r.Reasons) == 0 {
		return string(r.Outcome)
	}
	return fmt.Sprintf("%s: %.200q", r.Outcome, strings.Join(r.Reasons, "; "))
}

func readResults(path string) ([]result, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var results []result
	for line := range strings.Lines(string(data)) {
		var r result
		err := json.Unmarshal([]byte(line), &r)
		if err != nil || r.Commit == "" {
			return nil, fmt.Errorf("%s: line %d is not the result of a replay", path, len(results)+1)
		}
		results = append(results, r)
	}
	return results, nil
}

func appendResult(path string, r result) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(r)
	return errors.Join(err, file.Close())
}

// tally counts commits by outcome.
type tally map[outcome]int

func (t tally) row(name string) string {
	counted := t[landed] + t[parked] + t[refused] + t[failed]
	share := 100 * float64(t[landed]) / float64(max(counted, 1))
	return fmt.Sprintf("%s\t%d\t%d (%.1f%%)\t%d\t%d\t%d\t%d", name, counted, t[landed], share, t[parked], t[refused], t[failed], t[uncounted])
}

// summarize prints a row for each result file, and for several their sum.
func summarize(w io.Writer, paths []string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "results\tcommits\tlanded\tparked\trefused\tfailed\tuncounted")
	all := tally{}
	for _, path := range paths {
		results, err := readResults(path)
		if err != nil {
			return err
		}
		one := tally{}
		for _, r := range results {
			one[r.Outcome]++
			all[r.Outcome]++
		}
		fmt.Fprintln(table, one.row(path))
	}
	if len(paths) > 1 {
		fmt.Fprintln(table, all.row("all"))
	}
	return table.Flush()
}
