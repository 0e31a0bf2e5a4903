package layout

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/muster/muster"

// heavy matches the modules that only a program which asks for them may get.
const heavy = "anthropic|openai|genai|cobra|charm|pgx|temporal|opentelemetry|gitlab"

type pkg struct {
	ImportPath, Dir, Doc, Name string
	GoFiles, Deps              []string
	TestGoFiles, XTestGoFiles  []string
	TestImports, XTestImports  []string
	Module                     struct{ Path string }
}

// packages returns this module's packages by their paths in it, and the module
// of every package that they link.
func packages(t *testing.T) (own map[string]pkg, modules map[string]string) {
	out, err := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,Doc,Name,GoFiles,TestGoFiles,XTestGoFiles,TestImports,XTestImports,Deps,Module", module+"/...").Output()
	require.NoError(t, err)
	own, modules = map[string]pkg{}, map[string]string{}
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var p pkg
		require.NoError(t, dec.Decode(&p))
		if modules[p.ImportPath] = p.Module.Path; p.Module.Path == module {
			own[strings.TrimPrefix(p.ImportPath, module+"/")] = p
		}
	}
	return own, modules
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestImportGraph(t *testing.T) {
	own, modules := packages(t)
	for path, p := range own {
		assert.True(t, under(path, "fault", "tier", "cache", "ledger", "workspace", "model", "agent", "council", "swarm", "mission", "internal", "cmd", "examples"),
			"%s is a new top-level package", path)
		if under(path, "internal") {
			assert.False(t, slices.Contains(p.Deps, module+"/mission"), "%s imports mission", path)
		}
	}
	for _, other := range []string{"workspace", "model", "agent"} {
		assert.NotContains(t, own["swarm"].Deps, module+"/"+other, "the scheduler knows nothing of git or models")
	}

	for path, limit := range map[string]int{"mission": 14, "mission/goplan": 16, "examples/ask": 16, "examples/release": 16} {
		linked := map[string]bool{}
		for _, dep := range own[path].Deps {
			if modules[dep] != "" {
				linked[modules[dep]] = true
			}
		}
		assert.NotEmpty(t, linked, path)
		assert.LessOrEqual(t, len(linked), limit, "%s links %v", path, linked)
		for name := range linked {
			assert.NotRegexp(t, heavy, name, path)
		}
	}
	for path, p := range own {
		if !under(path, "examples") {
			assert.NotContains(t, p.Deps, module+"/mission/goplan", "a plan that imports %s would be taken for a client", path)
		}
	}
}

// `go mod tidy` puts in an importer's go.sum what the tests of every package
// that it links import. .ci/install-check checks the same with a real module.
func TestTestsGiveAnImporterNothingHeavy(t *testing.T) {
	own, _ := packages(t)
	for _, linked := range append(own["mission/goplan"].Deps, module+"/mission/goplan") {
		p := own[strings.TrimPrefix(linked, module+"/")]
		for _, imported := range slices.Concat(p.TestImports, p.XTestImports) {
			reached := append([]string{imported}, own[strings.TrimPrefix(imported, module+"/")].Deps...)
			if i := slices.IndexFunc(reached, regexp.MustCompile(heavy).MatchString); i >= 0 {
				t.Errorf("a test of %s imports %s, and so %s: move it to a package that nothing imports", linked, imported, reached[i])
			}
		}
	}
}

// A library neither prints, exits nor reads the environment, but in a
// constructor whose name says so.
func TestLibrariesKeepToThemselves(t *testing.T) {
	own, _ := packages(t)
	banned := []string{"os.Getenv", "os.LookupEnv", "os.Environ", "os.Setenv", "os.UserHomeDir", "os.Exit", "os.Stdout", "os.Stderr", "fmt.Print", "fmt.Printf", "fmt.Println"}
	for path, p := range own {
		if under(path, "cmd", "examples", "mission/cli", "mission/goplan", "mission/missiontest", "internal/testenv", "internal/gittest", "agent/internal/agenttest") {
			continue
		}
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, 0)
			require.NoError(t, err)
			ast.Inspect(file, func(n ast.Node) bool {
				if sel, ok := n.(*ast.SelectorExpr); ok {
					if x, ok := sel.X.(*ast.Ident); ok && slices.Contains(banned, x.Name+"."+sel.Sel.Name) {
						t.Errorf("%s/%s uses %s.%s", path, name, x.Name, sel.Sel.Name)
					}
				}
				fn, ok := n.(*ast.FuncDecl)
				return !ok || !strings.HasSuffix(fn.Name.Name, "FromEnv")
			})
		}
	}
}

func TestPublicPackagesHaveExamples(t *testing.T) {
	own, _ := packages(t)
	for path, p := range own {
		assert.NotEmpty(t, p.Doc, "%s has no doc comment", path)
		if !under(path, "cmd", "examples", "ledger/ledgertest") && !strings.Contains(path, "internal/") {
			assert.True(t, slices.ContainsFunc(slices.Concat(p.TestGoFiles, p.XTestGoFiles), func(name string) bool {
				return strings.Contains(read(t, filepath.Join(path, name)), "\nfunc Example")
			}), "%s has no Example", path)
		}
	}
}
