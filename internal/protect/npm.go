package protect

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/shell"
)

// packageScript is a script of one package.json.
type packageScript struct{ manifest, name string }

func packageEntries(call shell.Call) []entry {
	program := call.Program()
	args := call.Args[1:]
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	kind := runsPackageScript
	dir := call.Dir
	named := slices.Contains(args, "run") || slices.Contains(args, "run-script") || program == "node"
	words := shell.Operands(args, "--prefix -C --dir --cwd -w --workspace --filter -F")
	switch program {
	case "npm", "pnpm", "yarn", "bun":
		if word, ok := shell.Option(args, "--prefix", "-C", "--dir", "--cwd"); ok {
			dir, ok = call.Path(word)
			if !ok {
				return nil
			}
		}
		if slices.ContainsFunc(args, acrossWorkspace.MatchString) {
			kind = runsEveryPackageScript
		}
		if i := slices.IndexFunc(words, func(w string) bool { return w == "run" || w == "run-script" }); i >= 0 {
			words = words[i+1:]
		} else if len(words) > 2 && words[0] == "workspace" {
			words = words[2:]
		} else if len(words) > 0 && program == "npm" && (words[0] == "t" || words[0] == "tst") {
			words = []string{"test"}
		}
		words = words[:min(len(words), 1)]
	case "node":
		name, ok := shell.Option(args, "--run")
		if !ok {
			return nil
		}
		words = []string{name}
	case "turbo", "lerna", "nx":
		kind = runsEveryPackageScript
	case "run-s", "run-p", "npm-run-all":
	default:
		return nil
	}
	var out []entry
	for _, name := range words {
		out = append(out, entry{kind: kind, dir: dir, name: name, guessed: kind != runsPackageScript || !named && name != "test"})
		// yarn and pnpm run an installed program by its name too.
		for _, c := range checkers {
			if slices.Contains(c.programs, name) && program != "npm" {
				out = append(out, entry{kind: runsChecker, name: c.programs[0]})
			}
		}
	}
	return out
}

var acrossWorkspace = regexp.MustCompile(`^(-w|-ws|-r|-F|--recursive|--filter|(--)?workspaces?)(=|$)`)

func (f *follower) packageScript(e entry, hops int) {
	if e.kind == runsEveryPackageScript {
		for _, manifest := range f.tree.expand("**/package.json") {
			f.enter(entry{kind: runsPackageScript, dir: path.Dir(manifest), name: e.name, guessed: true}, hops)
		}
		return
	}
	var nearer []string
	dir := e.dir
	text, ok := f.tree.read(path.Join(dir, "package.json"))
	for !ok && dir != "." {
		nearer = append(nearer, path.Join(dir, "package.json"))
		dir = path.Dir(dir)
		text, ok = f.tree.read(path.Join(dir, "package.json"))
	}
	var scripts map[string]string
	_ = json.Unmarshal(packageKeys(text)["scripts"], &scripts) // a broken file has no scripts, and runs none
	found := false
	for name, script := range scripts {
		// What npm init writes is no test.
		if name != e.name && !doublestar.MatchUnvalidated(e.name, name) || strings.Contains(script, "no test specified") {
			continue
		}
		found = true
		for _, shadow := range nearer {
			f.mark(shadow, Settings)
		}
		for _, step := range []string{"pre" + name, name, "post" + name} {
			key := packageScript{path.Join(dir, "package.json"), step}
			if f.scripts[key] == "" {
				f.scripts[key] = f.kind
			}
			f.shell(scripts[step], "", dir, nil, hops)
		}
	}
	f.existing = f.existing || found
	f.missing = f.missing || !found && !e.guessed
}

// packageKeys returns the keys of a package.json, which npm matches exactly.
func packageKeys(text string) map[string]json.RawMessage {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &keys) // a broken file has none
	return keys
}

func jsSettingsFiles() []string {
	files := []string{"package.json"}
	for _, tool := range []string{"jest", "vitest", "vite"} {
		for _, ext := range []string{"js", "ts", "mjs", "mts", "cjs", "json"} {
			files = append(files, tool+".config."+ext)
		}
	}
	return files
}

var (
	setupKey  = regexp.MustCompile(`\b(?:setupFiles|setupFilesAfterEnv|globalSetup|globalTeardown|testEnvironment|testResultsProcessor)['"]?\s*:\s*(\[[^\]]*\]|[^,\n]*)`)
	setupPath = regexp.MustCompile(`['"](?:<rootDir>/)?(\.?/?\w[\w./-]*\.[cm]?[jt]sx?)['"]`)
)

// setupFiles returns the files that a runner's settings have it load around the tests.
func setupFiles(settings string) []string {
	var files []string
	for _, value := range setupKey.FindAllStringSubmatch(settings, -1) {
		for _, m := range setupPath.FindAllStringSubmatch(value[1], -1) {
			files = append(files, m[1])
		}
	}
	return files
}
