package job_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/swarm/job"
)

// atEachLevel runs test at each level that the machine must have, with the
// user's toolchains and one build cache.
func atEachLevel(t *testing.T, files map[string]string, test func(t *testing.T, f *fixture)) {
	caches := t.TempDir()
	t.Cleanup(func() {
		_, err := job.GC(context.Background(), caches, 0)
		assert.NoError(t, err)
	})
	for _, name := range linuxLevels {
		t.Run(name, func(t *testing.T) {
			test(t, newFixture(t, files, userEnv, level(name), func(c *job.Config) { c.CacheDir = caches }))
		})
	}
}

var goProject = map[string]string{
	"go.mod":   "module example.com/p\n\ngo 1.21\n",
	"p.go":     "package p\n\nfunc Two() int { return 2 }\n",
	"data/two": "2",
	"p_test.go": `package p

import (
	"os"
	"testing"
)

func TestTwo(t *testing.T) {
	t.TempDir()
	listed, _ := os.ReadDir("data")
	if text, _ := os.ReadFile("data/two"); Two() != 2 || string(text) != "2" || len(listed) != 1 {
		t.Fail()
	}
}
`,
}

func TestGo(t *testing.T) {
	atEachLevel(t, goProject, func(t *testing.T, f *fixture) {
		assert.Contains(t, f.pass(proof("go test ./... && go build ./...")), "ok")
		again := func() {
			assert.Empty(t, f.pass(proof("go build -v ./...")), "it was compiled again")
			assert.NotContains(t, f.pass(proof("go test ./...")), "(cached)")
		}
		if f.Level() != "bwrap" {
			again()
			return
		}
		// While one proof holds the first checkout, the next gets another.
		log := writerFunc(func(p []byte) (int, error) { again(); return len(p), nil })
		_, err := f.Run(t.Context(), job.Job{Kind: job.KindProof, Commit: f.base, Command: "echo"}, job.Hooks{Log: log})
		require.NoError(t, err)
		edited := f.run(job.Job{Kind: job.KindWork, Command: "printf 3 >data/two"})
		stale := proof("go test ./...")
		stale.Commit = edited.Commit
		assert.NotEmpty(t, f.run(stale).Failure, "a pass was taken from the cache for changed data")
		assert.Equal(t, "no test ran (go test)", f.run(proof("go test -run TestTypo ./...")).Failure)
	})
}

func TestGoCacheStartsWithTheStandardLibraryAlone(t *testing.T) {
	host := t.TempDir()
	f := newFixture(t, goProject, userEnv, env("GOCACHE="+host))
	f.repo.Write(map[string]string{"private/p.go": "package private\n\nconst Name = \"not-for-workers\"\n"})
	build := exec.Command("go", "build", "unicode/utf8", "./private")
	build.Dir, build.Env = f.repo.Dir, f.cfg.Env
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	res, err := f.try(job.Job{}, bashAgent(agent.Command{}, `go build -v unicode/utf8 unicode/utf16; grep -Rl not-for-workers "$GOCACHE"`, nil))
	require.NoError(t, err)
	assert.Equal(t, "unicode/utf16\n", res.Answer)
}

func zipOf(t *testing.T, files map[string]string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for name, text := range files {
		f, err := w.Create(name)
		require.NoError(t, err)
		_, err = f.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return b.Bytes()
}

func TestGoModules(t *testing.T) {
	modules := t.TempDir()
	versions := filepath.Join(modules, "cache/download/example.com/dep/@v")
	require.NoError(t, os.MkdirAll(versions, 0o700))
	for ext, data := range map[string][]byte{
		"info": []byte(`{"Version":"v1.0.0"}`), "mod": []byte("module example.com/dep\n"),
		"zip": zipOf(t, map[string]string{"example.com/dep@v1.0.0/dep.go": "package dep\n"}),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(versions, "v1.0.0."+ext), data, 0o600))
	}
	proxy := httptest.NewServer(http.FileServer(http.Dir(modules + "/cache/download")))
	defer proxy.Close()
	files := map[string]string{"go.mod": "module p\n\ngo 1.21\n\nrequire example.com/dep v1.0.0\n", "p.go": "package p\n\nimport _ \"example.com/dep\"\n"}
	user := env("GOMODCACHE="+modules, "GOPROXY="+proxy.URL, "GOSUMDB=off", "GOCACHE=off", "GOFLAGS=-mod=mod -buildvcs=false")
	build := proof("go build ./...")

	newFixture(t, files, userEnv, user).pass(build)

	f := newFixture(t, files, userEnv, user, func(c *job.Config) { c.Owner = "tenant" })
	assert.Contains(t, f.run(build).Failure, "download in Setup")
	build.Setup.Commands = []string{"go mod download"}
	f.pass(build)
}

func TestNode(t *testing.T) {
	testenv.Program(t, "npm")
	atEachLevel(t, map[string]string{
		".gitignore":       "node_modules\npackage-lock.json\n",
		"package.json":     `{"scripts": {"test": "node --test"}, "dependencies": {"dep": "file:dep"}}`,
		"dep/package.json": `{"name": "dep", "version": "1.0.0"}`,
		"dep/index.js":     "module.exports = 2",
		"a.test.js":        `require("node:test")("two", () => require("node:assert").equal(require("dep"), 2))`,
	}, func(t *testing.T, f *fixture) {
		j := proof("npm test")
		j.Setup.Commands = []string{"npm install --offline --no-audit --no-fund --no-update-notifier"}
		assert.Contains(t, f.pass(j), "pass 1")
	})
}

func TestPython(t *testing.T) {
	testenv.Program(t, "python3")
	atEachLevel(t, map[string]string{
		".gitignore": ".venv\n",
		"dep.txt":    "TWO = 2\n",
		"test_a.py":  "import unittest, dep\nclass T(unittest.TestCase):\n  def test_two(self): self.assertEqual(dep.TWO, 2)\n",
	}, func(t *testing.T, f *fixture) {
		res := f.run(job.Job{Command: ".venv/bin/python -m unittest", Setup: job.Setup{Commands: []string{
			`python3 -m venv --without-pip .venv && cp dep.txt "$(echo .venv/lib/python3*/site-packages)/dep.py"`,
		}}})
		require.Empty(t, res.Failure, res.Output)
		assert.Contains(t, res.Output, "Ran 1 test")
		assert.Equal(t, f.base, res.Commit)
	})
}

func TestEditableInstallIsImportedFromTheCheckout(t *testing.T) {
	testenv.Program(t, "python3")
	for _, sandbox := range []string{"", "none"} {
		f := newFixture(t, map[string]string{"src/nested.py": "N = 1\n", "lib/flat/__init__.py": "N = 1\n"}, userEnv, level(sandbox), func(c *job.Config) {
			venv := t.TempDir()
			site := venv + "/lib/python3.12/site-packages"
			require.NoError(t, os.MkdirAll(site, 0o700))
			require.NoError(t, os.WriteFile(site+"/__editable__.a-1.pth", []byte("/usr/lib\n"+c.FilesDir+"/src\n"), 0o600))
			require.NoError(t, os.WriteFile(site+"/__editable___b_1_finder.py", []byte("MAPPING = {'flat': '"+c.FilesDir+"/lib/flat'}\n"), 0o600))
			c.Env = append(c.Env, "VIRTUAL_ENV="+venv)
		})
		change := "echo N = 2 | tee src/nested.py >lib/flat/__init__.py; "
		assert.Equal(t, "2 2\n", f.pass(job.Job{Command: change + "python3 -c 'import nested, flat; print(nested.N, flat.N)'"}))
	}
}

func TestPipInstallInSetup(t *testing.T) {
	testenv.Program(t, "pip3")
	wheel := zipOf(t, map[string]string{
		"dep.py": "print('imported')", "dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n", "dep-1.dist-info/RECORD": "",
		"dep-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	})
	atEachLevel(t, map[string]string{"dep-1-py3-none-any.whl": string(wheel)}, func(t *testing.T, f *fixture) {
		if f.Level() == "landlock+ns" {
			assert.Contains(t, f.run(proof("python3 -c 'import multiprocessing as m; m.Lock()'")).Failure, "install bubblewrap")
			return
		}
		j := proof("python3 -c 'import dep'")
		j.Env = []string{"PIP_BREAK_SYSTEM_PACKAGES=1"}
		j.Setup.Commands = []string{"pip3 install --disable-pip-version-check --no-index *.whl"}
		assert.Equal(t, "imported\n", f.pass(j))
	})
}

func TestRust(t *testing.T) {
	testenv.Program(t, "cargo")
	atEachLevel(t, map[string]string{
		".gitignore": "target\nCargo.lock\n",
		"Cargo.toml": "[package]\nname = \"p\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/lib.rs": "#[test]\nfn two() { assert_eq!(1 + 1, 2) }\n",
	}, func(t *testing.T, f *fixture) {
		assert.Contains(t, f.pass(proof("cargo test --lib")), "1 passed")
		if f.Level() == "bwrap" {
			f.commit(map[string]string{"src/lib.rs": strings.Replace(f.repo.Read("HEAD", "src/lib.rs"), "2)", "3)", 1)})
			assert.Equal(t, "exited with status 101", f.run(proof("cargo test --lib")).Failure, "a stale build must not pass")
		}
	})
}

func TestRustCrates(t *testing.T) {
	testenv.Program(t, "cargo")
	const manifest = "[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n"
	var crate bytes.Buffer
	zipped := gzip.NewWriter(&crate)
	archive := tar.NewWriter(zipped)
	require.NoError(t, errors.Join(archive.AddFS(fstest.MapFS{
		"dep-1.0.0/Cargo.toml": {Data: fmt.Appendf(nil, manifest, "dep"), Mode: 0o644}, "dep-1.0.0/src/lib.rs": {Mode: 0o644},
		"dep-1.0.0": {Mode: fs.ModeDir | 0o755}, "dep-1.0.0/src": {Mode: fs.ModeDir | 0o755},
	}), archive.Close(), zipped.Close()))
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/config.json":
			fmt.Fprintf(w, `{"dl": "http://%s/dl"}`, r.Host)
		case "/3/d/dep":
			w.Header().Set("ETag", `"1"`)
			fmt.Fprintf(w, `{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256(crate.Bytes()))
		default:
			fmt.Fprint(w, crate.String())
		}
	}))
	defer registry.Close()
	home := t.TempDir()
	f := newFixture(t, map[string]string{
		".gitignore": "target\nCargo.lock\n", "src/lib.rs": "pub use dep;\n",
		"Cargo.toml":         fmt.Sprintf(manifest, "p") + "[dependencies]\ndep = { version = \"1\", registry = \"own\" }\n",
		".cargo/config.toml": "[registries.own]\nindex = \"sparse+" + registry.URL + "/\"\n",
	}, userEnv, env("CARGO_HOME="+home))
	check := proof("cargo check")
	assert.Contains(t, f.run(check).Failure, "download in Setup")

	fetch := exec.Command("cargo", "fetch")
	fetch.Dir, fetch.Env = f.repo.Dir, f.cfg.Env
	out, err := fetch.CombinedOutput()
	require.NoError(t, err, "%s", out)
	f.Local, err = job.NewLocal(t.Context(), f.cfg)
	require.NoError(t, err)
	f.pass(check)

	check.Setup.Commands = []string{"cargo fetch"}
	f.pass(check)

	check.Clean = true
	again := f.pass(check)
	assert.Contains(t, again, "Checking p ")
	assert.NotContains(t, again, "Checking dep ", "the build of a download is kept")
}
