package guard

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/shell"
)

// packageScript is a script of one package.json, or with no manifest, of all.
type packageScript struct{ manifest, name string }

func packageEntries(call shell.Call) []entry {
	program, args := call.Program(), call.Args[1:]
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	kind, dir := runsPackageScript, call.Dir
	words := shell.Operands(args, "--prefix -C --dir --cwd -w --workspace --filter -F")
	switch program {
	case "npm", "pnpm", "yarn", "bun":
		if word, ok := shell.Option(args, "--prefix", "-C", "--dir", "--cwd"); ok {
			if dir, ok = call.Path(word); !ok {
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
		if words = []string{name}; !ok {
			return nil
		}
	case "turbo", "lerna", "nx":
		kind = runsEveryPackageScript
	case "run-s", "run-p", "npm-run-all":
	default:
		return nil
	}
	var out []entry
	for _, name := range words {
		out = append(out, entry{kind: kind, dir: dir, name: name})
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

// packageFile is a package.json. Its keys are matched exactly, as npm does.
type packageFile map[string]json.RawMessage

func parsePackage(text string) packageFile {
	var p packageFile
	_ = json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &p) // a broken one has no scripts, and runs none
	return p
}

// table returns the object under key, with each value as canonical JSON.
func (p packageFile) table(key string) map[string]string {
	out := map[string]string{}
	for name, value := range parsePackage(string(p[key])) {
		out[name] = canonical(value)
	}
	return out
}

func canonical(raw json.RawMessage) string {
	var v any
	if json.Unmarshal(raw, &v) != nil {
		return ""
	}
	if s, ok := v.(string); ok {
		return s
	}
	text, _ := json.Marshal(v) // it has just been decoded
	return string(text)
}

func (f *follower) packageScript(e entry, hops int) {
	if e.kind == runsEveryPackageScript {
		f.scripts[packageScript{"", e.name}] = true
		for _, manifest := range f.tree.expand("**/package.json") {
			f.enter(entry{kind: runsPackageScript, dir: path.Dir(manifest), name: e.name}, hops)
		}
		return
	}
	var nearer []string
	for dir := e.dir; ; dir = path.Dir(dir) {
		manifest := path.Join(dir, "package.json")
		text, ok := f.tree.read(manifest)
		if !ok && dir == "." {
			return
		} else if !ok {
			nearer = append(nearer, manifest)
			continue
		}
		scripts := parsePackage(text).table("scripts")
		for name := range scripts {
			if name != e.name && !doublestar.MatchUnvalidated(e.name, name) {
				continue
			}
			f.scripts[packageScript{manifest, name}] = true
			f.commands["script "+name+" in "+manifest] = true
			for _, shadow := range nearer {
				f.files[shadow] = "what a proof would use in place of " + manifest
			}
			for _, step := range []string{"pre" + name, name, "post" + name} {
				f.shell(scripts[step], "", dir, nil, hops)
			}
		}
		return
	}
}

var (
	testScript = regexp.MustCompile(`^test($|:)`)
	// installHooks run in the setup, where they could rewrite the installed runner.
	installHooks = []string{"preinstall", "install", "postinstall", "prepare"}
	runnerKeys   = []string{"jest", "vitest", "mocha", "ava", "tap", "c8", "nyc"}
	runnerName   = regexp.MustCompile(`(^|["/])(@?(jest|vitest)([-/][\w-]+)?|expect|mocha|chai|ava|tap|node)($|["@])`)
	// notFromRegistry is a version that is a path, a URL or another package.
	notFromRegistry = regexp.MustCompile(`^(file|link|portal|npm|patch|git[+\w]*|github|https?):|^[.~]?\.?/|^[\w-]+/`)
)

func packageJSON(e *edit) string {
	old, now := parsePackage(e.before()), parsePackage(e.after())
	oldScripts, scripts := old.table("scripts"), now.table("scripts")
	for _, name := range slices.Sorted(maps.Keys(oldScripts)) {
		reached := e.reach.scripts[packageScript{e.Path, name}] || e.reach.scripts[packageScript{"", name}]
		// What npm init writes is no test.
		if !reached && !testScript.MatchString(name) || strings.Contains(oldScripts[name], "no test specified") {
			continue
		}
		for _, step := range []string{name, "pre" + name, "post" + name} {
			if oldScripts[step] != scripts[step] {
				return "changes the script " + step + ", which is a test command or is run by a proof"
			}
		}
	}
	for _, hook := range installHooks {
		if scripts[hook] != "" && scripts[hook] != oldScripts[hook] {
			return "changes the script " + hook + ", a hook that runs before the tests"
		}
	}
	for _, key := range runnerKeys {
		if canonical(old[key]) != canonical(now[key]) {
			return "changes " + key + ", the settings of a test runner"
		}
	}
	if e.reach.tools["eslint"] && canonical(old["eslintConfig"]) != canonical(now["eslintConfig"]) {
		return "changes eslintConfig, the settings of a checker that a proof runs"
	}
	for _, key := range []string{"dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions", "bin"} {
		was, table := old.table(key), now.table(key)
		for _, name := range slices.Sorted(maps.Keys(table)) {
			if table[name] != was[name] && runnerName.MatchString(name) && (key == "bin" || notFromRegistry.MatchString(table[name])) {
				return "puts other code in the place of " + name + ", in " + key
			}
		}
	}
	var oldMembers, members []string
	if json.Unmarshal(old["workspaces"], &oldMembers) == nil {
		_ = json.Unmarshal(now["workspaces"], &members) // in any other form, all are dropped
		for _, m := range oldMembers {
			if !slices.Contains(members, m) && !matchAny(members, m) {
				return "drops " + m + " from the workspaces, and so its tests"
			}
		}
	}
	return ""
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

var viteTest = regexp.MustCompile(`\btest['"]?\s*(:\s*[{\w]|[,}])`)

// viteConfig protects the part of Vite's settings that Vitest reads.
func viteConfig(e *edit) string {
	blocks := func(text string) (out []string) {
		code, done := maskJS(text), 0
		for _, at := range viteTest.FindAllStringIndex(text, -1) {
			if at[0] < done || code[at[1]-1] == '"' || code[at[1]-1] == ' ' {
				continue
			}
			end, depth := at[0], 0
			for ; end < len(code) && (depth > 0 || code[end] != ',' && nest(code[end]) >= 0); end++ {
				depth += nest(code[end])
			}
			out, done = append(out, bare.Replace(item{text, code}.slice(at[0], end).withoutComments())), end
		}
		return out
	}
	if !slices.Equal(blocks(e.before()), blocks(e.after())) {
		return "changes test, the settings of Vitest"
	}
	return ""
}
