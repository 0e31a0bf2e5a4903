package scaffold

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// pyproject is what says how to install a project and what its tests need.
type pyproject struct {
	Project struct {
		Name         string
		Dependencies []string
		Dynamic      []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	// Groups hold names of packages, and tables that include other groups.
	Groups map[string][]any `toml:"dependency-groups"`
}

const (
	// versionFromTags matches the build plugins that ask git for the version. Such
	// a project has one, and often a module that holds it, only once it is installed.
	versionFromTags  = `setuptools[-_]scm|use_scm_version|hatch-vcs|flit[-_]scm|versioningit|dynamic-versioning|setuptools-git-versioning|source\s*=\s*["']scm["']`
	requirementFiles = `^(requirements([-_](dev|tests?))?|(dev|test)[-_]requirements|requirements/(base|tests?|testing)|tests?/requirements)\.txt$`
)

// testGroups are the usual names of what tests need, narrowest first.
var testGroups = []string{"test", "tests", "testing", "dev"}

// forTests returns the name of the extra or group that tests need, or "".
func forTests(names []string) string {
	for _, name := range testGroups {
		if slices.Contains(names, name) {
			return name
		}
	}
	return ""
}

func pythonProject(t tree) Project {
	var manifest pyproject
	_ = toml.Unmarshal([]byte(t.Read("pyproject.toml")), &manifest) // a broken one has nothing to offer
	tests := t.matching(`(^|/)(test_[^/]*|[^/]*_test)\.py$`)
	settings := append([]string{"pyproject.toml", "setup.cfg", "tox.ini"}, t.matching(requirementFiles)...)
	pytest := t.has("pytest.ini", "conftest.py") || t.mention(`\bpytest\b`, settings...) ||
		t.mention(`(?m)^(import pytest|from pytest|(async )?def test_)`, tests...)

	var p Project
	python := ".venv/bin/python"
	setup := pythonSetup(t, manifest, pytest)
	switch {
	case setup != "":
		p.Setup = []string{setup}
	case len(t.matching(`^src/.*\.py$`)) > 0:
		python = "PYTHONPATH=src python3"
	default:
		python = "python3"
	}
	runner := python + " -m pytest"
	if !pytest && len(tests) > 0 {
		runner = python + " -m unittest discover"
		// Its search enters only packages.
		if path.Dir(tests[0]) == "tests" && !t.has("tests/__init__.py") {
			runner += " -s tests"
		}
	}
	p.proof = runner + " -k test_feature"
	if len(tests) > 0 {
		p.Guards = []string{runner}
	}
	return p
}

// pythonSetup returns the command that makes .venv, or "" if the project needs none.
func pythonSetup(t tree, manifest pyproject, pytest bool) string {
	group := forTests(slices.Collect(maps.Keys(manifest.Groups)))
	switch {
	case t.has("uv.lock") && group != "" && group != "dev":
		return "uv sync --frozen --all-extras --group " + group
	case t.has("uv.lock"):
		return "uv sync --frozen --all-extras"
	case t.has("poetry.lock"):
		return "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
	}
	var install []string
	for _, name := range t.matching(requirementFiles) {
		if t.mention(`(?m)^\s*[^#\s]`, name) {
			install = append(install, "-r "+name)
		}
	}
	if own := ownPackage(t, manifest); own != "" {
		install = append(install, "-e "+own)
	}
	pip := ".venv/bin/pip install -q "
	setup := "python3 -m venv .venv && "
	if group != "" {
		setup += pip + `"pip>=25.1" && `
		install = append(install, "--group "+group)
	}
	if len(install) == 0 {
		return ""
	}
	if pytest {
		install = append(install, "pytest")
	}
	return setup + pip + strings.Join(install, " ")
}

// ownPackage returns how to name the project to pip, or "" if it runs without being installed.
func ownPackage(t tree, manifest pyproject) string {
	extras := slices.Collect(maps.Keys(manifest.Project.Extras))
	for _, name := range testGroups {
		if t.mention(`extras_require(?s:.*)(["']`+name+`["']\s*:|\b`+name+`\s*=)`, "setup.py", "setup.cfg") {
			extras = append(extras, name)
		}
	}
	if extra := forTests(extras); extra != "" {
		return `".[` + extra + `]"`
	}
	if len(manifest.Project.Dependencies) > 0 || slices.Contains(manifest.Project.Dynamic, "dependencies") ||
		t.mention(`install_requires|\[tool\.poetry\.dependencies\]|`+versionFromTags, "pyproject.toml", "setup.py", "setup.cfg") {
		return "."
	}
	// The package of a project that has an environment anyway may look up its own metadata.
	if manifest.Project.Name != "" && len(manifest.Groups) > 0 && t.mention(`(?m)^\[build-system\]`, "pyproject.toml") {
		return "."
	}
	return ""
}
