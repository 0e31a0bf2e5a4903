package testrun

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/shell"
)

//go:embed hooks
var hooks embed.FS

// hookFiles says where in a Collector's folder each hook goes.
var hookFiles = map[string]string{
	"report.sh":        "report.sh",
	"gotest.sh":        "gotest.sh",
	"gotest.awk":       "gotest.awk",
	"node.cjs":         "node.cjs",
	"select.sh":        "select.sh",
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
	// earlierReports are the JUnit reports from before the command. It is nil if
	// the command starts neither Maven nor Gradle.
	earlierReports map[string]time.Time
}

// Prepare installs the hooks, and returns the arguments and the environment with
// which a process that runs script is to be started instead.
func (c *Collector) Prepare(script string, args, environ []string) (newArgs, newEnviron []string, err error) {
	env := sandbox.ParseEnv(environ)
	c.temp = env["TMPDIR"]
	checkout := os.DirFS(c.Checkout.Path)
	if mayBuildJava(script, checkout) {
		c.earlierReports = junitFiles(checkout)
	}
	if strings.ContainsAny(c.Own.Inside, `:'"\`) {
		return args, environ, nil // no list of paths or of options could hold it
	}
	if err := c.install(script, env); err != nil {
		return nil, nil, fmt.Errorf("preparing to collect test results: %w", err)
	}
	env["PATH"] = c.Own.Inside + "/bin:" + env["PATH"]
	if !hasDefault(script, checkout, "PYTHONPATH") {
		env["PYTHONPATH"] = strings.TrimSuffix(c.Own.Inside+"/python:"+env["PYTHONPATH"], ":")
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.Contains(arg, SelectionPrefix) {
			env[selectVariable] = c.Own.Inside + "/select.sh"
		}
		if strings.Contains(arg, "PYTHONPATH=") && strings.Contains(arg, "pytest") {
			args[i] = c.keepingPythonHook(arg)
		}
	}
	const noteOutput = `ls -iL /dev/fd/8 8>&1 >"$0/shown" 2>/dev/null; exec "$@"`
	return append([]string{"bash", "-c", noteOutput, c.Own.Inside}, args...), env.List(), nil
}

// hasDefault reports whether a script, or a file that it may run, gives a variable
// a value only if it has none. Setting that variable would change what runs.
func hasDefault(script string, checkout fs.FS, name string) bool {
	pattern := regexp.MustCompile(`\b` + name + `\s*\?=|\$\{` + name + `:?[-=][^}]|(ifndef|-z) +["${]*` + name)
	files := []string{"GNUmakefile", "Makefile", "makefile", "package.json"}
	calls, _ := shell.Calls(script) // the calls before a fault in the syntax still run
	for _, c := range calls {
		for _, word := range c.Args[:min(2, len(c.Args))] {
			if file, ok := c.Path(word); ok {
				files = append(files, file)
			}
		}
	}
	return pattern.MatchString(script) || slices.ContainsFunc(files, func(file string) bool {
		text, _ := readFile(checkout, file)
		return pattern.Match(text)
	})
}

// keepingPythonHook has each assignment to PYTHONPATH in a script keep the hook.
// No shim can put it back for a program that is called by its path.
func (c *Collector) keepingPythonHook(script string) string {
	file, err := shell.Parse(script)
	if err != nil {
		return script
	}
	var edits []edit
	for node := range syntax.Preorder(file) {
		if a, ok := node.(*syntax.Assign); ok && a.Name != nil && a.Name.Value == "PYTHONPATH" && a.Value != nil && !a.Append && shell.Literal(a.Value) != "" {
			at := a.Value.Pos().Offset()
			edits = append(edits, edit{at, at, quoted(c.Own.Inside + "/python:")})
		}
	}
	return applied(script, edits)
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
		// A script may examine where a program is installed.
		asks := regexp.MustCompile(`\b(which|type|command +-[vV])( +-\w+)* +` + name + "\\s*[|)`]")
		if env.Find(name) != "" && !asks.MatchString(script) {
			errs = append(errs, os.Symlink("../shim.sh", filepath.Join(c.Own.Path, "bin", name)))
		}
	}
	return errors.Join(errs...)
}
