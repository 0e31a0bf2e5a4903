package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/mission/planfile"
)

// stdinName stands for standard input in place of a file's name or a text.
const stdinName = "-"

// unfiled is a goal or a plan that came from no file. It gets one in the run's
// folder, so that the run resumes and is amended as any other.
type unfiled struct{ flag, name, text string }

func (a *app) keepAsFile(flag, name, text string) {
	a.unfiled = append(a.unfiled, unfiled{flag, name, text})
}

// fileUnfiled writes those files, and names them in the flags that are to be saved.
func (a *app) fileUnfiled(run string, saved savedFlags) error {
	flags, err := a.flagsFile(run)
	if err != nil {
		return err
	}
	for _, u := range a.unfiled {
		path := filepath.Join(filepath.Dir(flags), u.name)
		if err := replaceFile(path, []byte(u.text)); err != nil {
			return err
		}
		saved.Flags[u.flag] = []string{path}
	}
	return nil
}

// replaceFile writes a private file whole, with its folder.
func replaceFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// pipedPlan reads a YAML or JSON plan from standard input.
func (a *app) pipedPlan(stdin io.Reader) (loadedPlan, error) {
	const name = "standard input"
	text, err := planfile.ReadTextFrom(name, stdin)
	if err != nil {
		return loadedPlan{}, usage(err)
	}
	p, err := planfile.ParsePlan(name, text)
	a.keepAsFile("plan", "plan.yaml", text)
	return loadedPlan{p.Options.Plan(), p.Digest, p.Locate}, usage(err)
}
