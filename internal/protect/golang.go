package protect

import (
	"path"
	"regexp"
	"slices"
	"strings"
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
	supports := func(text string) bool {
		return importsTesting.MatchString(text) && (strings.HasSuffix(dir, "test") || strings.HasSuffix(dir, "testing") || takesTest.MatchString(maskJS(text)))
	}
	return (!f.inJudges() || supports(f.judgesText())) && (!f.inCode() || supports(f.codeText()))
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
	var out []string
	block := ""
	for line := range strings.Lines(strings.NewReplacer(`"`, "", "`", "").Replace(text)) {
		line, _, _ = strings.Cut(line, "//")
		line = strings.Join(strings.Fields(line), " ")
		switch {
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
		module, held := f.code.read(path.Join(path.Dir(f.Path), dir, "go.mod"))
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
