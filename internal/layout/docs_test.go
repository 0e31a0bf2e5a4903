package layout

import (
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/tier"
)

const root = "../.."

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(text)
}

func pages(t *testing.T) []string {
	names, err := filepath.Glob(root + "/docs/*.md")
	require.NoError(t, err)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, root+"/")
	}
	return append(names, "README.md")
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, page, language string) (list []string) {
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(read(t, page), -1) {
		list = append(list, m[1])
	}
	return list
}

// commands returns the words of each simple command in a page's shell blocks.
func commands(t *testing.T, page string) (list [][]string) {
	for _, block := range blocks(t, page, "sh") {
		file, err := syntax.NewParser().Parse(strings.NewReader(block), page)
		require.NoError(t, err)
		syntax.Walk(file, func(n syntax.Node) bool {
			if call, ok := n.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				var words []string
				for _, arg := range call.Args {
					words = append(words, block[arg.Pos().Offset():arg.End().Offset()])
				}
				list = append(list, words)
			}
			return true
		})
	}
	return list
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^)#: ]+)(#[^)]*)?\)`).FindAllStringSubmatch(read(t, page), -1) {
			_, err := os.Stat(filepath.Join(root, filepath.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
		if page != "README.md" {
			assert.Contains(t, read(t, "README.md"), "]("+page+")", "the README's table lacks a page")
		}
	}
}

func TestYAMLBlocksAreValid(t *testing.T) {
	for _, page := range pages(t) {
		for _, block := range blocks(t, page, "yaml") {
			if strings.Contains(block, "provider:") {
				path := filepath.Join(t.TempDir(), "models.yaml")
				require.NoError(t, os.WriteFile(path, []byte(block), 0o600))
				_, err := planfile.ReadModels(path)
				assert.NoError(t, err, page)
				continue
			}
			if strings.HasPrefix(block, "- ") {
				block = "units:\n" + block
			}
			plan, err := planfile.ParsePlan(page, block)
			require.NoError(t, err)
			_, err = mission.Compile("m", plan.Options, tier.Builtin())
			assert.NoError(t, err, page)
		}
	}
}

func TestGoBlocksCompile(t *testing.T) {
	for _, page := range pages(t) {
		for _, block := range blocks(t, page, "go") {
			if !strings.HasPrefix(block, "package ") { // a fragment can only be parsed
				_, asBody := parser.ParseFile(token.NewFileSet(), page, "package p; func _() {\n"+block+"}", 0)
				_, asFile := parser.ParseFile(token.NewFileSet(), page, "package p\n"+block, 0)
				assert.True(t, asBody == nil || asFile == nil, "%s: %v", page, asBody)
				continue
			}
			path := filepath.Join(t.TempDir(), "main.go")
			require.NoError(t, os.WriteFile(path, []byte(block), 0o600))
			out, err := exec.Command("go", "vet", path).CombinedOutput()
			assert.NoError(t, err, "%s: %s", page, out)
		}
	}
}

func TestCommandsAndFlagsExist(t *testing.T) {
	for _, page := range pages(t) {
		for _, words := range commands(t, page) {
			if words[0] != "muster" {
				continue
			}
			cmd, rest, err := cli.New(cli.Config{}).Find(words[1:])
			if assert.NoError(t, err, "%s: %s", page, words) {
				assert.NoError(t, cmd.ParseFlags(rest), "%s: %s", page, words)
			}
		}
	}
}

// The script of that name runs each command of the walk-through.
func TestWalkThroughIsScripted(t *testing.T) {
	script := read(t, "cmd/muster/testdata/script/getting_started.txtar")
	for _, words := range commands(t, "docs/getting-started.md") {
		assert.Contains(t, script, "exits 0 "+strings.Join(words, " "))
	}
}

// The examples' tests run the quickstart, and compare its output with the README's.
func TestREADME(t *testing.T) {
	assert.Equal(t, read(t, "examples/quickstart/plan.yaml"), blocks(t, "README.md", "yaml")[0])

	programs := slices.DeleteFunc(blocks(t, "README.md", "go"), func(block string) bool { return !strings.HasPrefix(block, "package main") })
	require.Len(t, programs, 1)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/main.go", []byte(programs[0]), 0o600))
	out, err := exec.Command("go", "build", "-o", dir+"/program", dir+"/main.go").CombinedOutput()
	require.NoError(t, err, "%s", out)
	repo := gittest.New(t, map[string]string{"a.go": "package   a\n"})
	program := exec.Command(dir + "/program")
	program.Dir, program.Env = repo.Dir, append(os.Environ(), "MUSTER_STATE_DIR="+dir+"/state")
	out, err = program.Output()
	require.NoError(t, err)
	assert.Equal(t, "package a\n", repo.Read(strings.TrimSpace(string(out)), "a.go"))
}
