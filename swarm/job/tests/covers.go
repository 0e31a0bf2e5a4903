package tests

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	scriptTest = regexp.MustCompile(`(^|/)(test_[^/]*|[^/]*_test|tests)\.py$|([-._](test|spec)|(^|/)(test(-[^/]*)?|__tests__/.*))\.[cm]?[jt]sx?$`)
	classTest  = regexp.MustCompile(`(^|/)(Test[^/]*|[^/]*(Tests?|TestCase|IT|Spec))\.(java|kt|groovy|scala)$`)
	// crateFile is a source file by its path from its crate's folder.
	crateFile = regexp.MustCompile(`^((src|tests|benches|examples)/.*|[^/]*)$`)
)

// Covers reports whether the results would show the loss of a test from the file
// at this slash path of the repository. For a source file of tests, that takes a
// test of that file, or for Go of its package and for Cargo of its crate. For any
// other file, such as a fixture or a script, it takes any test at all.
func (r *Results) Covers(file string) bool {
	belongs := func(Test) bool { return true }
	switch {
	case strings.Contains("/"+file, "/testdata/"):
	case strings.HasSuffix(file, "_test.go"):
		belongs = func(t Test) bool { return t.Runner == "go test" && t.Path == path.Dir(file) }
	case strings.HasSuffix(file, ".rs"):
		belongs = func(t Test) bool {
			rest, inside := strings.CutPrefix(file, t.Path+"/")
			return t.Runner == "cargo test" && (inside || t.Path == ".") && crateFile.MatchString(rest)
		}
	case scriptTest.MatchString(file):
		belongs = func(t Test) bool { return t.Path == file }
	case classTest.MatchString(file):
		stem := "/" + strings.TrimSuffix(file, path.Ext(file))
		belongs = func(t Test) bool {
			class, _, _ := strings.Cut(t.Place, "$")
			return t.Path == "" && strings.HasSuffix(stem, "/"+strings.ReplaceAll(class, ".", "/"))
		}
	}
	return slices.ContainsFunc(r.all(), belongs)
}
