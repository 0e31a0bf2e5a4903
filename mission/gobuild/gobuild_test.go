package gobuild

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"

	"github.com/muster/muster/fault"
)

func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func find(t *testing.T, files map[string]string) Source {
	t.Helper()
	s, err := Find(filepath.Join(tree(t, files), "plan.go"))
	require.NoError(t, err)
	return s
}

func TestDigestCoversWhatThePlanIsMadeFrom(t *testing.T) {
	files := map[string]string{
		"go.mod":        "module example.com/p\n",
		"plan.go":       "package main\n\nimport _ \"example.com/p/lib\"\n\nfunc main() {}\n",
		"helper.go":     "package main\n\nimport _ \"embed\"\n\n//go:embed prompts/*.md\nvar prompt string\n",
		"prompts/a.md":  "Do it.\n",
		"lib/lib.go":    "package lib\n",
		"plan_test.go":  "package main\n",
		"unused/x.go":   "package unused\n",
		"prompts/a.txt": "",
	}
	digest := func(name, text string) string {
		edited := maps.Clone(files)
		edited[name] = text
		d, err := find(t, edited).Digest()
		require.NoError(t, err)
		return d
	}
	want := digest("plan.go", files["plan.go"])
	assert.Equal(t, want, digest("plan.go", "\ufeff"+strings.ReplaceAll(files["plan.go"], "\n", "\r\n")))
	for name, covered := range map[string]bool{
		"plan.go": true, "helper.go": true, "prompts/a.md": true, "lib/lib.go": true,
		"go.mod": false, "plan_test.go": false, "unused/x.go": false, "prompts/a.txt": false,
	} {
		assert.Equal(t, covered, want != digest(name, files[name]+"// more\n"), name)
	}
}

func TestAnotherProgramInTheFolderIsLeftOut(t *testing.T) {
	const program = "package main\n\nfunc main() {}\n"
	for other, want := range map[string]int{program: 1, "package lib\n": 1, "package main\n": 2} {
		assert.Len(t, find(t, map[string]string{"plan.go": program, "other.go": other}).files, want, other)
	}
}

// fakeSDK stands in for the SDK, so that these builds link almost nothing.
func fakeSDK(t *testing.T) string {
	return tree(t, map[string]string{"go.mod": "module " + SDKPath + "\n\ngo 1.26.0\n", "go.sum": "", "sdk/sdk.go": "package sdk\n"})
}

const importsSDK = "package main\n\nimport _ \"" + SDKPath + "/sdk\"\n\nfunc main() {}\n"

func TestBuildWhereverThePlanLies(t *testing.T) {
	sdk := fakeSDK(t)
	b := Builder{StateDir: t.TempDir(), SDK: SDK{Dir: sdk}, Env: append(os.Environ(), "GOPROXY=off")}
	for name, mod := range map[string]string{
		"no module":     "",
		"other module":  "module example.com/p\n\ngo 1.20\n",
		"own module":    "module example.com/p\n\ngo 1.26.0\n\nrequire " + SDKPath + " v0.0.0\n\nreplace " + SDKPath + " => " + sdk + "\n",
		"untidy module": "module example.com/p\n\nrequire " + SDKPath + " v0.0.0\n\nreplace " + SDKPath + " => " + sdk + "\n",
	} {
		files := map[string]string{"plan.go": importsSDK}
		if mod != "" {
			files["go.mod"] = mod
		}
		s := find(t, files)
		program, err := b.Build(t.Context(), s)
		require.NoError(t, err, name)
		assert.FileExists(t, program.Path)
		assert.True(t, program.Standalone)
		after, _ := os.ReadFile(filepath.Join(filepath.Dir(s.File), "go.mod"))
		assert.Equal(t, mod, string(after), name)
	}

	require.NoError(t, os.WriteFile(filepath.Join(sdk, "plan.go"), []byte(importsSDK), 0o600))
	inSDK, err := Find(filepath.Join(sdk, "plan.go"))
	require.NoError(t, err)
	program, err := b.Build(t.Context(), inSDK)
	require.NoError(t, err)
	cold, err := os.Stat(program.Path)
	require.NoError(t, err)
	_, err = b.Build(t.Context(), inSDK)
	require.NoError(t, err)
	warm, err := os.Stat(program.Path)
	require.NoError(t, err)
	assert.True(t, os.SameFile(cold, warm), "it was linked again")

	_, err = b.Build(t.Context(), find(t, map[string]string{"plan.go": "package main\n\nfunc main() { x }\n"}))
	assert.Equal(t, fault.Code, fault.OriginOf(err))

	require.NoError(t, os.Chtimes(filepath.Dir(program.Path), time.Time{}, time.Now().Add(-time.Hour)))
	freed, err := b.Trim(0, 0)
	require.NoError(t, err)
	assert.Equal(t, warm.Size(), freed, "only the one that is not fresh")
	assert.NoFileExists(t, program.Path)
}

func TestSDK(t *testing.T) {
	assert.FileExists(t, filepath.Join(OwnSDK().Dir, "mission", "options.go"))

	mod := new(modfile.File)
	require.NoError(t, mod.AddModuleStmt("plan"))
	_, err := SDK{}.addTo(mod)
	assert.ErrorContains(t, err, "MUSTER_SDK")
	_, err = SDK{Version: "v1.2.3"}.addTo(mod)
	require.NoError(t, err)
	text, err := mod.Format()
	require.NoError(t, err)
	assert.Contains(t, string(text), "require "+SDKPath+" v1.2.3")
}
