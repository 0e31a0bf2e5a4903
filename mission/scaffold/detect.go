package scaffold

import (
	"path"
	"regexp"
	"slices"
)

// tree is a commit's files. A run sees nothing that is not committed.
type tree struct {
	Paths []string
	// Read returns "" for a file that cannot be read.
	Read func(path string) string
}

func (t tree) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(t.Paths, name) })
}

func (t tree) matching(pattern string) []string {
	re := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(t.Paths), func(p string) bool { return !re.MatchString(p) })
}

// mention reports whether one of the files has a match for pattern.
func (t tree) mention(pattern string, files ...string) bool {
	re := regexp.MustCompile(pattern)
	return slices.ContainsFunc(files, func(name string) bool { return re.MatchString(t.Read(name)) })
}

// Project is how a repository is built and tested.
type Project struct {
	Languages []string `json:"languages"`
	Setup     []string `json:"setup"`
	// Guards run tests only where there are some, as a run of no test fails.
	Guards []string `json:"guards"`
	// proof is an example of a command that runs one new test.
	proof string
	// firstTests are commands that pass now, and run the tests that a change adds, for
	// languages whose guard runs none.
	firstTests []string
	// notes is the file of instructions that agents are given.
	notes string
}

// plainPath matches a path that needs no quotes, in a command or in YAML.
var plainPath = regexp.MustCompile(`^[\w.][\w./-]*$`)

// detect recognises the projects at the root of a tree.
func detect(t tree) Project {
	p := Project{Languages: []string{}, Setup: []string{}, Guards: []string{}, notes: "AGENTS.md"}
	if !t.has("AGENTS.md") && t.has("CLAUDE.md") {
		p.notes = "CLAUDE.md" // a new AGENTS.md would hide it
	}
	// A link reads as its target, which is the file that a change would reach.
	if target := path.Clean(t.Read(p.notes)); plainPath.MatchString(target) && t.has(target) {
		p.notes = target
	}
	for _, language := range []struct {
		name      string
		manifests []string
		detect    func(tree) Project
	}{
		{"Go", []string{"go.mod"}, goProject},
		{"Rust", []string{"Cargo.toml"}, rustProject},
		{"Python", []string{"pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"}, pythonProject},
		{"Java", []string{"pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}, javaProject},
		{"Node", []string{"package.json"}, nodeProject},
	} {
		if t.has(language.manifests...) {
			found := language.detect(t)
			p.Languages = append(p.Languages, language.name)
			p.Setup = append(p.Setup, found.Setup...)
			p.Guards = append(p.Guards, found.Guards...)
			p.firstTests = append(p.firstTests, found.firstTests...)
			if p.proof == "" {
				p.proof = found.proof
			}
		}
	}
	return p
}

func goProject(t tree) Project {
	p := Project{proof: "go test ./... -run TestFeature"}
	if t.mention(`(?m)^require\b`, "go.mod") && !t.has("vendor/modules.txt") {
		p.Setup = []string{"go mod download"}
	}
	// The go tool passes over these folders, and over other modules.
	ours := func(name string) bool {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if base := path.Base(dir); base == "testdata" || base == "vendor" || base[0] == '.' || base[0] == '_' || t.has(dir+"/go.mod") {
				return false
			}
		}
		return true
	}
	if slices.ContainsFunc(t.matching(`_test\.go$`), ours) {
		p.Guards = []string{"go test ./..."}
	} else {
		p.Guards = []string{"go build ./..."}
		p.firstTests = []string{`test -z "$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}tests{{end}}' ./...)" || go test ./...`}
	}
	return p
}

func rustProject(t tree) Project {
	p := Project{Setup: []string{"cargo fetch"}, Guards: []string{"cargo check --offline --workspace"}, proof: "cargo test --offline --workspace feature"}
	if t.mention(`#\[(\w+::)?test\b`, t.matching(`\.rs$`)...) {
		p.Guards = []string{"cargo test --offline --workspace"}
	} else {
		p.firstTests = []string{`! git grep -qE '#\[(\w+::)?test\b' -- '*.rs' || cargo test --offline --workspace`}
	}
	return p
}
