package scaffold

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Tree is a commit's files. A run sees nothing that is not committed.
type Tree struct {
	Paths []string
	// Read returns "" for a file that cannot be read.
	Read func(path string) string
}

func (t Tree) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(t.Paths, name) })
}

func (t Tree) matching(pattern string) []string {
	re := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(t.Paths), func(p string) bool { return !re.MatchString(p) })
}

// mention reports whether one of the files has a match for pattern.
func (t Tree) mention(pattern string, files ...string) bool {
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
	// notes is the file of instructions that agents are given.
	notes string
}

// Detect recognises the projects at the root of a tree.
func Detect(t Tree) Project {
	p := Project{Languages: []string{}, Setup: []string{}, Guards: []string{}, notes: "AGENTS.md"}
	if !t.has("AGENTS.md") && t.has("CLAUDE.md") {
		p.notes = "CLAUDE.md" // a new AGENTS.md would hide it
	}
	for _, language := range []struct {
		name      string
		manifests []string
		detect    func(Tree) Project
	}{
		{"Go", []string{"go.mod"}, goProject},
		{"Rust", []string{"Cargo.toml"}, rustProject},
		{"Python", []string{"pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"}, pythonProject},
		{"Node", []string{"package.json"}, nodeProject},
	} {
		if t.has(language.manifests...) {
			found := language.detect(t)
			p.Languages, p.Setup, p.Guards = append(p.Languages, language.name), append(p.Setup, found.Setup...), append(p.Guards, found.Guards...)
			if p.proof == "" {
				p.proof = found.proof
			}
		}
	}
	return p
}

func goProject(t Tree) Project {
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
	if p.Guards = []string{"go build ./..."}; slices.ContainsFunc(t.matching(`_test\.go$`), ours) {
		p.Guards = []string{"go test ./..."}
	}
	return p
}

func rustProject(t Tree) Project {
	p := Project{Setup: []string{"cargo fetch"}, Guards: []string{"cargo check --offline --workspace"}, proof: "cargo test --offline --workspace feature"}
	if t.mention(`#\[(\w+::)?test\b`, t.matching(`\.rs$`)...) {
		p.Guards = []string{"cargo test --offline --workspace"}
	}
	return p
}

func pythonProject(t Tree) Project {
	tests, requirements := t.matching(`(^|/)(test_[^/]*|[^/]*_test)\.py$`), t.matching(`^(requirements([-_](dev|tests?))?|(dev|test)[-_]requirements)\.txt$`)
	pytest := t.has("pytest.ini", "conftest.py") || t.mention(`\bpytest\b`, slices.Concat([]string{"pyproject.toml", "setup.cfg", "tox.ini"}, requirements)...) ||
		t.mention(`(?m)^(import pytest|from pytest|(async )?def test_)`, tests...)
	var install []string
	for _, name := range requirements {
		if t.mention(`(?m)^\s*[^#\s]`, name) {
			install = append(install, "-r "+name)
		}
	}
	if t.mention(`(?m)^dependencies\s*=\s*\[\s*[^\]\s]|^\[tool\.poetry\.dependencies\]`, "pyproject.toml") || t.mention(`install_requires`, "setup.py", "setup.cfg") {
		install = append(install, "-e .")
	}
	var p Project
	python := ".venv/bin/python"
	switch {
	case t.has("uv.lock"):
		p.Setup = []string{"uv sync --frozen --all-extras"}
	case t.has("poetry.lock"):
		p.Setup = []string{"POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"}
	case len(install) > 0:
		if pytest {
			install = append(install, "pytest")
		}
		p.Setup = []string{"python3 -m venv .venv && .venv/bin/pip install -q " + strings.Join(install, " ")}
	default:
		if python = "python3"; len(t.matching(`^src/.*\.py$`)) > 0 {
			python = "PYTHONPATH=src python3"
		}
	}
	runner := python + " -m pytest"
	if !pytest && len(tests) > 0 {
		// Its search enters only packages.
		if runner = python + " -m unittest discover"; path.Dir(tests[0]) == "tests" && !t.has("tests/__init__.py") {
			runner += " -s tests"
		}
	}
	if p.proof = runner + " -k test_feature"; len(tests) > 0 {
		p.Guards = []string{runner}
	}
	return p
}

func nodeProject(t Tree) Project {
	var manifest struct {
		Scripts, Dependencies, DevDependencies map[string]json.RawMessage
		Workspaces                             json.RawMessage
	}
	_ = json.Unmarshal([]byte(strings.TrimPrefix(t.Read("package.json"), "\ufeff")), &manifest) // a broken one has nothing to offer
	tool, install := "npm", "npm install --no-package-lock"
	switch {
	case t.has("pnpm-lock.yaml"):
		tool, install = "pnpm", "pnpm install --frozen-lockfile"
	case t.has("yarn.lock") && t.has(".yarnrc.yml"):
		tool, install = "yarn", "yarn install --immutable"
	case t.has("yarn.lock"):
		tool, install = "yarn", "yarn install --frozen-lockfile"
	case t.has("bun.lock", "bun.lockb"):
		tool, install = "bun", "bun install --frozen-lockfile"
	case t.has("package-lock.json", "npm-shrinkwrap.json"):
		install = "npm ci"
	}
	p := Project{proof: "node --test test/feature.test.js"}
	if len(manifest.Dependencies)+len(manifest.DevDependencies)+len(manifest.Workspaces) > 0 || t.has("pnpm-workspace.yaml") {
		p.Setup = []string{install}
	}
	if test := string(manifest.Scripts["test"]); test != "" && !strings.Contains(test, "no test specified") {
		p.Guards, p.proof = []string{tool + " run test"}, tool+" run test -- feature.test.js"
	} else if manifest.Scripts["build"] != nil {
		p.Guards = []string{tool + " run build"}
	}
	return p
}
