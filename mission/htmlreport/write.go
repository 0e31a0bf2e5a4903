package htmlreport

import (
	"bufio"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"time"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/mission/internal/words"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Write writes the page of a run, which may still be live.
//
// The page's size is bounded. Long diffs and logs are cut short, and past
// 2,000 units those that need no attention are only counted; it says so in
// each place. If the repository is out of reach, the page has a warning in
// place of the diffs.
func Write(ctx context.Context, w io.Writer, runs *mission.Runs, run string) error {
	e := evidence{history: newHistory(), logs: map[ids.Task]string{}}
	var err error
	e.report, err = runs.Status(ctx, run)
	if err != nil {
		return err
	}
	for event, err := range runs.Events(ctx, run, 0) {
		if err == nil {
			err = e.history.apply(event)
		}
		if err != nil {
			return err
		}
	}
	logs, err := runs.Logs(ctx, run, "")
	if err != nil {
		return err
	}
	for _, l := range logs {
		e.logs[ids.Task(l.Task)] = l.Path
	}
	e.diffs, err = runs.Diffs(ctx, run)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		e.report.Warnings = append(e.report.Warnings, "the diffs could not be read: "+err.Error())
	}
	return render(w, &e)
}

// evidence is all that a page is made from.
type evidence struct {
	report  mission.Report
	history history
	// diffs holds text, by unit, and logs holds paths.
	diffs map[string]string
	logs  map[ids.Task]string
}

func render(w io.Writer, e *evidence) error {
	sum := sha256.Sum256([]byte(script))
	t, err := template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		// Should escaping ever fail, the browser still runs and loads nothing else.
		"policy": func() string {
			return "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
		},
		"exact":    func(s string) string { return words.Exact(clip(s, maxText)) },
		"evidence": words.Evidence,
		"tokens":   words.Tokens,
		"short":    words.Short,
		"count":    words.Count,
		"duration": duration,
		"utc":      func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	}).Parse(layout)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := t.Execute(out, newPage(e)); err != nil {
		return err
	}
	return out.Flush()
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
