package guard

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
)

func parseGo(text string) *ast.File {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	return file
}

// goExtends reports whether after has all of before, unchanged and in order:
// its build constraints, its imports and each declaration.
func goExtends(before, after string) bool {
	old, now := parseGo(before), parseGo(after)
	if old == nil || now == nil || before[:old.Name.End()-1] != after[:now.Name.End()-1] {
		return false
	}
	for _, imp := range old.Imports {
		if !slices.ContainsFunc(now.Imports, func(i *ast.ImportSpec) bool {
			return i.Path.Value == imp.Path.Value && i.Name.String() == imp.Name.String()
		}) {
			return false
		}
	}
	kept := goDeclarations(before, old)
	for _, decl := range goDeclarations(after, now) {
		if len(kept) > 0 && decl == kept[0] {
			kept = kept[1:]
		}
	}
	return len(kept) == 0
}

func goDeclarations(text string, file *ast.File) []string {
	var out []string
	for _, decl := range file.Decls {
		start := decl.Pos()
		if d, ok := decl.(*ast.GenDecl); ok {
			if d.Tok == token.IMPORT {
				continue
			}
			if d.Doc != nil { // it may say what is embedded
				start = d.Doc.Pos()
			}
		}
		out = append(out, text[start-1:decl.End()-1])
	}
	return out
}

// goHooks refuses new code that runs before, or in place of, a package's tests.
func goHooks(e *edit) string {
	test := strings.HasSuffix(e.Path, "_test.go")
	if !test && !strings.Contains(e.after(), "Exit(") || thirdParty.match(e.Path) {
		return ""
	}
	old := goHooksIn(e.before(), test)
	for _, hook := range goHooksIn(e.after(), test) {
		i := slices.Index(old, hook)
		if i < 0 {
			return "gains " + hook
		}
		old = slices.Delete(old, i, i+1)
	}
	return ""
}

// builtins are the predeclared names that a test file could redefine for its whole package.
var builtins = strings.Fields("true false nil len cap panic recover append error string int")

func goHooksIn(text string, test bool) []string {
	file := parseGo(text)
	if file == nil {
		return nil
	}
	var hooks []string
	declares := func(name string) {
		switch {
		case !test:
		case name == "TestMain" || name == "init":
			hooks = append(hooks, "func "+name+", a hook that runs before every test of the package")
		case slices.Contains(builtins, name):
			hooks = append(hooks, "its own `"+name+"`, which changes what the package's other tests mean")
		}
	}
	for _, decl := range file.Decls {
		atStart := false
		switch d := decl.(type) {
		case *ast.FuncDecl:
			if d.Recv == nil {
				declares(d.Name.Name)
				atStart = d.Name.Name == "init"
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				if v, ok := spec.(*ast.ValueSpec); ok {
					atStart = atStart || slices.ContainsFunc(v.Values, func(x ast.Expr) bool { _, call := x.(*ast.CallExpr); return call })
					for _, name := range v.Names {
						declares(name.Name)
					}
				}
			}
		}
		if atStart && strings.Contains(text[decl.Pos()-1:decl.End()-1], ".Exit(0)") {
			hooks = append(hooks, "an exit at start-up, which passes the package without running its tests")
		}
	}
	return hooks
}

// directives flattens a go.mod or go.work to lines such as "replace a => b".
func directives(text string) []string {
	var out []string
	block := ""
	for line := range strings.Lines(strings.NewReplacer(`"`, "", "`", "").Replace(text)) {
		line, _, _ = strings.Cut(line, "//")
		switch line = strings.Join(strings.Fields(line), " "); {
		case line == "":
		case line == ")":
			block = ""
		case strings.HasSuffix(line, "("):
			block = strings.TrimSpace(strings.TrimSuffix(line, "(")) + " "
		default:
			out = append(out, block+line)
		}
	}
	return out
}

var goTestDirective = regexp.MustCompile(`^(ignore |replace \S*(testify|go-cmp|gotest\.tools|gomega|ginkgo|quicktest|goconvey|matryer/is|check\.v1|assert|rapid|go-internal)\b)`)

func goDirectivesKept(e *edit) string {
	pick := func(text string) []string {
		return slices.DeleteFunc(directives(text), func(d string) bool { return !goTestDirective.MatchString(d) })
	}
	if d, ok := firstDifference(pick(e.before()), pick(e.after())); ok {
		return "changes `" + brief([]string{d}) + "`, which decides which tests run or how they assert"
	}
	return ""
}

func goModule(e *edit) string {
	if dir := path.Dir(e.Path); !e.existed() && dir != "." && slices.ContainsFunc(e.from.list(), func(f string) bool {
		return strings.HasPrefix(f, dir+"/") && strings.HasSuffix(f, "_test.go")
	}) {
		return "starts a new module, which takes the tests below it out of ./..."
	}
	return goDirectivesKept(e)
}

// goWorkspace lets an existing workspace grow. A new one could put any folder
// in the place of any dependency.
func goWorkspace(e *edit) string {
	if !e.existed() || e.deleted() {
		return "decides which code the tests are built from, and was " + e.verb()
	}
	old, now := directives(e.before()), directives(e.after())
	for _, d := range old {
		if strings.HasPrefix(d, "use ") && !slices.Contains(now, d) {
			return "drops `" + d + "`, and so that module's tests"
		}
	}
	for _, d := range now {
		if dir, ok := strings.CutPrefix(d, "use "); ok && !slices.Contains(old, d) {
			mod, _ := e.to.read(path.Join(path.Dir(e.Path), dir, "go.mod"))
			for _, line := range directives(mod) {
				if name, ok := strings.CutPrefix(line, "module "); ok && goTestDirective.MatchString("replace "+name) {
					return "puts " + dir + " in the place of the assertion library " + name
				}
			}
		}
	}
	return goDirectivesKept(e)
}
