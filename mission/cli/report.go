package cli

import (
	"bytes"
	"context"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/htmlreport"
	"github.com/muster/muster/mission/internal/words"
)

// standardOutput is the file name that means it.
const standardOutput = "-"

// reportFiles are what `report` writes, and what it then prints as JSON.
type reportFiles struct {
	Run         string `json:"run"`
	HTML        string `json:"html,omitempty"`
	Attestation string `json:"attestation,omitempty"`
}

func (a *app) reportCommand() *cobra.Command {
	var f reportFiles
	cmd := &cobra.Command{
		Use:     "report [RUN]",
		Short:   "Give a run's evidence: as text, a web page or an attestation",
		Example: "  " + a.Name + " report latest --html report.html",
	}
	cmd.Flags().StringVar(&f.HTML, "html", "", "write one self-contained page to this `file`, or - for standard output")
	cmd.Flags().StringVar(&f.Attestation, "attestation", "", "write an in-toto statement of what passed to this `file`, or -")
	a.broker.add(cmd)
	return a.onRun(cmd, 0, func(ctx context.Context, runs *mission.Runs, run string, _ []string) error {
		f.Run = run
		switch {
		case f.HTML == "" && cmd.Flag("html").Changed, f.Attestation == "" && cmd.Flag("attestation").Changed:
			return usagef("the file's name is empty: give one, or - for standard output")
		case f.HTML == "" && f.Attestation == "":
			r, err := runs.Status(ctx, run)
			if err != nil {
				return err
			}
			return a.print(r, func() { a.printReport(r) })
		case f.HTML == f.Attestation:
			return usagef("--html and --attestation are both %s: give each a file of its own", f.HTML)
		case f.HTML == standardOutput && a.json:
			return usagef("--json needs standard output: give --html a file")
		}
		return a.writeReports(ctx, runs, f)
	})
}

// printReport adds to a run's status what proved each unit, and what each model cost.
func (a *app) printReport(r mission.Report) {
	a.out.Status(r)
	if r.Commit != "" {
		a.out.Heading("What passed")
	}
	for _, p := range r.Passed {
		line := words.Owner(r, p) + ": " + p.Command
		if p.Item != "" {
			line += " (MUSTER_ITEM is " + strconv.Quote(p.Item) + ")"
		}
		a.out.Printf("  %s%s", words.Exact(line), words.Caveat(p))
	}
	if len(r.CostByModel) > 0 {
		var rows [][]string
		for _, id := range slices.Sorted(maps.Keys(r.CostByModel)) {
			rows = append(rows, []string{id, r.CostByModel[id].String(), words.Tokens(r.TokensByModel[id])})
		}
		a.out.Heading("Cost by model")
		a.out.Table("  ", rows)
	}
}

// writeReports writes the page first, since a run that has no attestation is
// the one whose page is wanted most.
func (a *app) writeReports(ctx context.Context, runs *mission.Runs, f reportFiles) error {
	if f.HTML != "" {
		var page bytes.Buffer
		if err := htmlreport.Write(ctx, &page, runs, f.Run); err != nil {
			return err
		}
		if err := a.save(f.HTML, page.Bytes()); err != nil {
			return err
		}
	}
	if f.Attestation != "" {
		statement, err := runs.Attestation(ctx, f.Run)
		if err != nil {
			return err
		}
		if err := a.save(f.Attestation, statement); err != nil || f.Attestation == standardOutput {
			return err
		}
	}
	return a.print(f, func() {})
}

func (a *app) save(path string, data []byte) error {
	if path == standardOutput {
		_, err := a.out.W.Write(data)
		return err
	}
	if err := os.WriteFile(path, data, 0o666); os.IsNotExist(err) || os.IsPermission(err) {
		return usage(err)
	} else if err != nil {
		return err
	}
	a.log.Printf("Wrote %s", path)
	return nil
}
