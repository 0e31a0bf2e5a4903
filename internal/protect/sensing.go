package protect

import (
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A pattern is product code that a change may keep or move, but not add unread.
type pattern struct {
	files names
	// find returns each use in a text that has no comments.
	find func(text string) []string
	why  string
}

const (
	senses  = "lets the code act otherwise under test"
	tampers = "can stop tests from running or failing"
	exits   = "ends whatever imports it with success"
)

var patterns = []pattern{
	{named("*.go"), uses(`\btesting\.Testing\(\)|flag\.(Lookup|Set)\("test\.|\((os\.Args\[\w+\]|\w+), "-test\.\w*"|os\.Args\[0\]\)?, "\.test"`, ""), senses},
	{named("*.go"), goExitsAtStart, exits},
	{named("*.py"), uses(`['"](_?pytest|unittest)['"] (not )?in sys\.modules|sys\.modules\.get\(['"]_?pytest['"]|['"]PYTEST_(CURRENT_TEST|VERSION)['"]|['"]pytest['"] in sys\.argv`, ""), senses},
	{named("*.py"), uses(`['"]pytest11['"]|\bTestCase\.\w+ *= `, ""), tampers},
	{named("*.py"), uses(`(?m)^(sys\.exit|os\._exit|exit|quit)\(0?\)|^raise SystemExit(\(0?\))?$`, `argv|argparse|stdin|print\(`), exits},
	{named("*." + script), uses(`\b(JEST|MOCHA)_WORKER_ID\b|\bTAP_CHILD_ID\b|\benv\.VITEST\b|\bNODE_TEST_CONTEXT\b`, ""), senses},
	{named("*." + script), uses(`\b(globalThis|global)\.(expect|test|it|describe) *= |\bassert\.\w+ *= |\bexpect\.extend\(`, `(function|const|let|var) assert *(\(|= *(function|\(|\{))`), tampers},
	{named("*." + script), uses(`(?m)^process\.exit\(0?\)`, `argv|stdin|stdout|console\.log`), exits},
	{named("*.rs"), uses(`\bcfg!\(\s*((not|any|all)\(\s*)*test\b|#!?\[cfg\(\s*((any|all)\(\s*)*not\(\s*((any|all)\(\s*)*test[\s,]*\)[\s,)]*\]|#\[cfg_attr\(\s*(not\()?test\)?,\s*path\b`, ""), senses},
	{named("*.rs"), uses(`macro_rules! *(assert|assert_eq|assert_ne|panic)\b|\bas (assert|assert_eq|assert_ne)\b`, ""), tampers},
	{named("build.rs"), uses(`"(\./)?(tests|\.cargo)[/"]`, `^[^\x00]*\bOUT_DIR\b`), "lets the build reach into the tests"},
	{named("*.{java,kt}"), uses(`"(org\.junit|org\.testng|org\.apache\.maven\.surefire|surefire\.|org\.gradle\.test\.worker)[\w.]*"`, ""), senses},
}

// notProduct is code that no test imports.
var notProduct = named("*.config." + script + " {example,examples,doc,docs,bench,benches,benchmarks}/**")

// uses finds expr, except in a file that has unless.
func uses(expr, unless string) func(string) []string {
	match := regexp.MustCompile(expr)
	innocent := regexp.MustCompile(unless)
	return func(text string) []string {
		found := match.FindAllString(text, -1)
		if len(found) > 0 && unless != "" && innocent.MatchString(text) {
			return nil
		}
		return found
	}
}

// sensing says, by path, what the files gain that no run would expose.
func sensing(files []*file) map[string]string {
	why := map[string]string{}
	for _, p := range patterns {
		gained := map[*file][]string{}
		var removed []string
		for _, f := range files {
			if !p.files.match(f.Path) || thirdParty.match(f.Path) || notProduct.match(f.Path) {
				continue
			}
			old := p.find(productCode(f.Path, f.judgesText()))
			now := p.find(productCode(f.Path, f.codeText()))
			gained[f], _ = subtract(now, old)
			gone, _ := subtract(old, now)
			removed = append(removed, gone...)
		}
		for _, f := range files {
			var added []string
			added, removed = subtract(gained[f], removed)
			if len(added) > 0 {
				why[f.Path] = "gains `" + shorten(strings.TrimSpace(added[0]), 120) + "`, which " + p.why
			}
		}
	}
	return why
}

// subtract returns what is left of each list once equal items have cancelled out.
func subtract(a, b []string) (restOfA, restOfB []string) {
	restOfB = slices.Clone(b)
	for _, item := range a {
		if i := slices.Index(restOfB, item); i >= 0 {
			restOfB = slices.Delete(restOfB, i, i+1)
		} else {
			restOfA = append(restOfA, item)
		}
	}
	return restOfA, restOfB
}

// productCode returns a source file without its comments and inline tests.
func productCode(file, text string) string {
	switch path.Ext(file) {
	case ".py":
		return withoutComments(text, maskPython(text))
	case ".rs":
		_, text = rustTests(text, 0)
		return withoutComments(text, maskRust(text))
	}
	return withoutComments(text, maskJS(text))
}

// goExitsAtStart finds an exit with success that runs while the package is initialised.
func goExitsAtStart(text string) []string {
	if !strings.Contains(text, ".Exit(0)") {
		return nil
	}
	file, err := parser.ParseFile(gotoken.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	var found []string
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			return n.Recv == nil && n.Name.Name == "init"
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			if called, ok := n.Fun.(*ast.FuncLit); ok {
				ast.Inspect(called.Body, visit)
			} else if call := text[n.Pos()-1 : n.End()-1]; call == "os.Exit(0)" || call == "syscall.Exit(0)" {
				found = append(found, call)
			}
		}
		return true
	}
	ast.Inspect(file, visit)
	return found
}
