package testrun

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

//go:embed hooks
var hooks embed.FS

// hookFiles says where in a Collector's folder each hook goes.
var hookFiles = map[string]string{
	"report.sh":        "report.sh",
	"gotest.sh":        "gotest.sh",
	"gotest.awk":       "gotest.awk",
	"node.cjs":         "node.cjs",
	"shim.sh":          "shim.sh",
	"sitecustomize.py": "python/sitecustomize.py",
	"pytest_plugin.py": "python/pytest_plugin.py",
}

// shimmed are the programs that shim.sh stands in for.
var shimmed = []string{"go", "cargo", "node", "pytest", "python", "python3", "uv"}

// Folder is a folder by its path here, and by the path that a command sees.
type Folder struct{ Path, Inside string }

// Collector gathers the results of each test in one run of a command.
type Collector struct {
	// Checkout is where the command starts. Own is a new folder outside it, in
	// which the command may write.
	Checkout, Own Folder
	// Redact, if set, is applied to all text before any is cut short.
	Redact func(string) string

	// temp is the command's temporary folder.
	temp string
}

// Prepare installs the hooks, and returns the arguments and the environment with
// which a process that runs script is to be started instead.
func (c *Collector) Prepare(script string, args, environ []string) (newArgs, newEnviron []string, err error) {
	env := sandbox.ParseEnv(environ)
	c.temp = env["TMPDIR"]
	if strings.ContainsAny(c.Own.Inside, `:'"\`) {
		return args, environ, nil // no list of paths or of options could hold it
	}
	if err := c.install(script, env); err != nil {
		return nil, nil, fmt.Errorf("preparing to collect test results: %w", err)
	}
	env["PATH"] = c.Own.Inside + "/bin:" + env["PATH"]
	env["PYTHONPATH"] = strings.TrimSuffix(c.Own.Inside+"/python:"+env["PYTHONPATH"], ":")
	env["NODE_OPTIONS"] = strings.TrimSpace(env["NODE_OPTIONS"] + ` --require="` + c.Own.Inside + `/node.cjs"`)
	const noteOutput = `ls -iL /dev/fd/8 8>&1 >"$0/shown" 2>/dev/null; exec "$@"`
	return append([]string{"bash", "-c", noteOutput, c.Own.Inside}, args...), env.List(), nil
}

func (c *Collector) install(script string, env sandbox.Environ) error {
	var errs []error
	for _, dir := range []string{"bin", "python", "reports"} {
		errs = append(errs, os.MkdirAll(filepath.Join(c.Own.Path, dir), 0o700))
	}
	for name, to := range hookFiles {
		data, err := hooks.ReadFile("hooks/" + name)
		errs = append(errs, err, os.WriteFile(filepath.Join(c.Own.Path, to), data, 0o700))
	}
	for _, name := range shimmed {
		// A script may ask whether a program is installed, and where.
		asks := regexp.MustCompile(`\b(which|type|command +-[vV])( +-\w+)* +` + name + `\b`)
		if env.Find(name) != "" && !asks.MatchString(script) {
			errs = append(errs, os.Symlink("../shim.sh", filepath.Join(c.Own.Path, "bin", name)))
		}
	}
	return errors.Join(errs...)
}
