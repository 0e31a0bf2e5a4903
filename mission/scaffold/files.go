package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/muster/muster/mission/gobuild"
	"github.com/muster/muster/mission/planfile"
)

// The files, by slash path from the repository's root.
const (
	GoalFile = "GOAL.md"
	YAMLPlan = "plan.yaml"
	GoPlan   = goFolder + "/plan.go"

	schemaFile = "plan.schema.json"
	goFolder   = "musterplan"
)

// schemaHint is the first line of a YAML plan, by which editors find its schema.
const schemaHint = "# yaml-language-server: $schema=" + schemaFile + "\n"

//go:embed templates
var templates embed.FS

// File is one file of a [Result].
type File struct {
	Path string `json:"path"`
	// Kept is set if something was there already, and was left alone.
	Kept bool `json:"kept"`
	text []byte
}

// schema returns the file that [schemaHint] names.
func schema() (File, error) {
	text, err := planfile.Schema()
	return File{Path: schemaFile, text: text}, err
}

// yamlFiles returns the goal, a YAML plan and its schema.
func (p Project) yamlFiles() ([]File, error) {
	files, err := p.fill(GoalFile, YAMLPlan)
	last, schemaErr := schema()
	return append(files, last), errors.Join(err, schemaErr)
}

// goFiles returns the goal, and a Go plan in a module of its own, so that the
// project gains no dependency.
func (p Project) goFiles(ctx context.Context, builder gobuild.Builder) ([]File, error) {
	files, err := p.fill(GoalFile, GoPlan)
	if err != nil {
		return nil, err
	}
	text, sums, err := builder.NewModule(ctx, goFolder)
	return append(files, File{Path: goFolder + "/go.mod", text: text}, File{Path: goFolder + "/go.sum", text: sums}), err
}

func (p Project) fill(paths ...string) (files []File, err error) {
	const heading = "## Checking a change"
	lines := slices.Concat([]string{heading, "", "```sh"}, p.Setup, p.Guards, []string{"```"})
	if len(p.Guards) == 0 {
		lines = []string{heading, "", "Add a test that fails without the change."}
	}
	// No line holds a single quote.
	present := fmt.Sprintf("grep -qF '%s' %s", heading, p.notes)
	// The project's own checks may hold the file to a Markdown formatter's rules.
	start := fmt.Sprintf("test -s %s || echo '# Notes for agents'", p.notes)
	command := fmt.Sprintf("%s 2>/dev/null || { %s; printf '%%s\\n' '' '%s'; } >> %s", present, start, strings.Join(lines, "' '"), p.notes)
	data := struct {
		Project
		Hint, Notes, Command, Proof, Example string
	}{p, schemaHint, p.notes, command, present, cmp.Or(p.proof, "./test.sh feature")}
	t, err := template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).ParseFS(templates, "templates/*")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		var buf bytes.Buffer
		if err := t.ExecuteTemplate(&buf, filepath.Base(path)+".tmpl", data); err != nil {
			return nil, err
		}
		f := File{Path: path, text: buf.Bytes()}
		if path == GoPlan {
			f.text, err = format.Source(f.text)
			if err != nil {
				return nil, err
			}
		}
		files = append(files, f)
	}
	return files, nil
}
