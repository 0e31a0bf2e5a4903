package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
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
	GoalFile   = "GOAL.md"
	YAMLPlan   = "plan.yaml"
	SchemaFile = "plan.schema.json"
	GoPlan     = goFolder + "/plan.go"

	goFolder = "musterplan"
)

// SchemaHint is the first line of a YAML plan, by which editors find [SchemaFile].
const SchemaHint = "# yaml-language-server: $schema=" + SchemaFile + "\n"

//go:embed templates
var templates embed.FS

// File is one file to write.
type File struct {
	Path string `json:"path"`
	// Kept is set by [Write] if something was there already.
	Kept bool `json:"kept"`
	text []byte
}

// Schema returns the file that [SchemaHint] names.
func Schema() (File, error) {
	text, err := planfile.Schema()
	return File{Path: SchemaFile, text: text}, err
}

// YAML returns the goal, a YAML plan and its schema.
func (p Project) YAML() ([]File, error) {
	files, err := p.fill(GoalFile, YAMLPlan)
	schema, schemaErr := Schema()
	return append(files, schema), errors.Join(err, schemaErr)
}

// Go returns the goal, and a Go plan in a module of its own, so that the
// project gains no dependency.
func (p Project) Go(ctx context.Context, builder gobuild.Builder) ([]File, error) {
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
	}{p, SchemaHint, p.notes, command, present, cmp.Or(p.proof, "./test.sh feature")}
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
			if f.text, err = format.Source(f.text); err != nil {
				return nil, err
			}
		}
		files = append(files, f)
	}
	return files, nil
}

// Write creates the files under dir, and marks those that it left as they were.
// It adds nothing to a folder that was there, whose code a go.mod could break.
func Write(dir string, files []File) error {
	made := map[string]bool{".": true}
	for i, f := range files {
		folder := filepath.Dir(f.Path)
		if _, tried := made[folder]; !tried {
			err := os.Mkdir(filepath.Join(dir, folder), 0o777)
			if made[folder] = err == nil; err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		err := fs.ErrExist
		if made[folder] {
			err = Create(filepath.Join(dir, f.Path), f.text)
		}
		if files[i].Kept = errors.Is(err, fs.ErrExist); err != nil && !files[i].Kept {
			return err
		}
	}
	return nil
}

// Create writes a new file. Its error is [fs.ErrExist] if anything has that name.
func Create(path string, text []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
