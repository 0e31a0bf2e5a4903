package protect

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

var (
	takesTest      = regexp.MustCompile(`\btesting\.(T|TB|B|F|M)\b`)
	importsTesting = regexp.MustCompile(`(?m)^(import)?\s*"testing"`)
)

// isGoHelper reports whether each version of the file is there to support tests.
func (f *file) isGoHelper() bool {
	if path.Ext(f.Path) != ".go" || thirdParty.match(f.Path) {
		return false
	}
	dir := path.Dir(f.Path)
	forTests := strings.HasSuffix(dir, "test") || strings.HasSuffix(dir, "testing")
	supports := func(text string) bool {
		return importsTesting.MatchString(text) && (forTests || takesTest.MatchString(maskJS(text)))
	}
	// A file that joins a package of the product is compiled into it, whatever it looks like.
	switch {
	case !f.inJudges():
		return supports(f.codeText()) && (forTests || dir != "." && !f.judges.hasBelow(dir, ".go"))
	case !f.inCode():
		return supports(f.judgesText()) && (forTests || dir != "." && !f.code.hasBelow(dir, ".go"))
	}
	return supports(f.judgesText()) && supports(f.codeText())
}

// hidesGoTests reports whether the file starts a module, which takes tests that
// the other commit has out of ./...
func (f *file) hidesGoTests() bool {
	dir := path.Dir(f.Path)
	if path.Base(f.Path) != "go.mod" || dir == "." || f.inBoth() {
		return false
	}
	if f.inCode() {
		return f.judges.hasBelow(dir, "_test.go")
	}
	return f.code.hasBelow(dir, "_test.go")
}

// directives flattens a go.mod or go.work to lines such as "replace a => b",
// which are a valid file again.
func directives(text string) []string {
	file, err := modfile.ParseLax("go.mod", []byte(text), nil)
	if err != nil {
		return nil // no command gets past it
	}
	var out []string
	for _, statement := range file.Syntax.Stmt {
		switch s := statement.(type) {
		case *modfile.Line:
			out = append(out, strings.Join(s.Token, " "))
		case *modfile.LineBlock:
			for _, l := range s.Line {
				out = append(out, strings.Join(slices.Concat(s.Token, l.Token), " "))
			}
		}
	}
	return out
}

var goTestDirective = regexp.MustCompile(`^(ignore |replace \S*(testify|go-cmp|gotest\.tools|gomega|ginkgo|quicktest|goconvey|matryer/is|check\.v1|assert|rapid|go-internal)\b)`)

func splitGoMod(f *file) splice {
	if !f.inBoth() {
		return splice{}
	}
	return splitDirectives(f, goTestDirective.MatchString)
}

func splitGoWork(f *file) splice {
	if !f.inBoth() {
		// It decides which modules are tested, and can put any folder in the place of a dependency.
		return splice{kind: Settings, ofCode: f.codeText(), ofJudges: f.judgesText()}
	}
	own := directives(f.codeText())
	return splitDirectives(f, func(directive string) bool {
		dir, uses := strings.CutPrefix(directive, "use ")
		if !uses {
			return goTestDirective.MatchString(directive)
		}
		module, held := f.code.read(path.Join(path.Dir(f.Path), strings.Trim(dir, `"`), "go.mod"))
		return held && !slices.Contains(own, directive) || slices.ContainsFunc(directives(module), func(d string) bool {
			name, ok := strings.CutPrefix(d, "module ")
			return ok && goTestDirective.MatchString("replace "+name)
		})
	})
}

func splitDirectives(f *file, judges func(directive string) bool) splice {
	divide := func(text string) (judging, rest string) {
		for _, directive := range directives(text) {
			if judges(directive) {
				judging += directive + "\n"
			} else {
				rest += directive + "\n"
			}
		}
		return judging, rest
	}
	ofCode, codeRest := divide(f.codeText())
	ofJudges, judgesRest := divide(f.judgesText())
	if ofCode == ofJudges {
		return splice{}
	}
	return splice{kind: Settings, ofCode: ofCode, ofJudges: ofJudges, codeDiffers: codeRest != judgesRest, text: codeRest + ofJudges, spliced: true}
}
