package protect

import (
	"path"
	"regexp"
	"strings"
)

var (
	pytestSettings = strings.Fields("conftest.py tests/conftest.py test/conftest.py pytest.ini pyproject.toml setup.cfg tox.ini")
	pluginList     = regexp.MustCompile(`\bpytest_plugins\s*=\s*([\[(][^\])]*|.*)|\s-p\s+(\S+)|['"]-p['", ]+([\w.]+)`)
	moduleName     = regexp.MustCompile(`[\w.]+`)
)

// pytestPlugins follows what settings have pytest load around the tests.
func (f *follower) pytestPlugins(dir, settings string, hops int) {
	f.doctests = f.doctests || strings.Contains(settings, "--doctest-modules")
	for _, m := range pluginList.FindAllStringSubmatch(settings, -1) {
		for _, module := range moduleName.FindAllString(m[1]+m[2]+m[3], -1) {
			f.enter(entry{kind: usesSettings, file: path.Join(dir, strings.ReplaceAll(module, ".", "/")+".py")}, hops)
		}
	}
}

var (
	pythonImport = regexp.MustCompile(`(?m)^\s*(?:from|import) +(\w[\w.]*)`)
	scriptImport = regexp.MustCompile(`(?:\brequire\(|\bfrom |\bimport[ (])['"](\.[\w./-]+)['"]`)
	helperName   = wordsRegexp("checks? asserts? assertions? verify expect harness")
)

// helpers follows the modules that a checking script imports, if their names
// say that they check too. The others are the program under test.
func (f *follower) helpers(script, text string, hops int) {
	var files []string
	if path.Ext(script) == ".py" {
		for _, m := range pythonImport.FindAllStringSubmatch(text, -1) {
			files = append(files, strings.ReplaceAll(m[1], ".", "/")+".py")
		}
	} else {
		for _, m := range scriptImport.FindAllStringSubmatch(text, -1) {
			files = append(files, m[1], m[1]+path.Ext(script))
		}
	}
	for _, name := range files {
		file := path.Join(path.Dir(script), name)
		if helperName.MatchString(spaced(path.Base(file))) && !productDir.MatchString(file) && !strings.HasPrefix(file, "..") {
			f.enter(entry{kind: runsProgram, file: file, guessed: true}, hops+1)
		}
	}
}

// pluginOptions returns those of pytest's arguments that name a plugin.
func pluginOptions(args []string) []string {
	var options []string
	for i := 1; i < len(args); i++ {
		if args[i-1] == "-p" {
			options = append(options, "-p", args[i])
		}
	}
	return options
}
