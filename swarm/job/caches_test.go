package job_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/swarm/job"
)

// registry serves files, and counts the requests for each.
type registry struct {
	*httptest.Server
	mu    sync.Mutex
	files map[string]string
	asked map[string]int
}

func newRegistry(t *testing.T) *registry {
	r := &registry{files: map[string]string{}, asked: map[string]int{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		text, ok := r.files[req.URL.Path]
		if !ok {
			http.NotFound(w, req)
			return
		}
		r.asked[req.URL.Path]++
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		fmt.Fprint(w, text)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *registry) put(path, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[path] = text
}

func (r *registry) requests(path string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.asked[path]
}

func tarballOf(t *testing.T, files map[string]string) string {
	var b bytes.Buffer
	zipped := gzip.NewWriter(&b)
	archive := tar.NewWriter(zipped)
	for name, text := range files {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		_, err := archive.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())
	return b.String()
}

func warmCaches(t *testing.T) func(*job.Config) {
	return func(c *job.Config) { c.CacheDir = testenv.BuildCache(t) }
}

// cachedWith returns the files of the shared caches that hold text.
func (f *fixture) cachedWith(text string) (paths []string) {
	dirs, _ := filepath.Glob(filepath.Join(f.cfg.Dir, "caches*"))
	require.Len(f.t, dirs, 1)
	require.NoError(f.t, filepath.WalkDir(dirs[0], func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
				paths = append(paths, path)
			}
		}
		return err
	}))
	return paths
}

func TestOnlyCachesKeyedByContentAreShared(t *testing.T) {
	const folders = `for d in "$XDG_CACHE_HOME" "$CARGO_HOME" "$npm_config_cache"/{_npx,_logs} "$UV_CACHE_DIR" "$PIP_CACHE_DIR"/wheels ` +
		`"$POETRY_CACHE_DIR"/virtualenvs "$YARN_GLOBAL_FOLDER" "$GRADLE_USER_HOME"/caches ~/.m2/repository ~/.cache/node/corepack; do `
	atAllLevels(t, func(t *testing.T, level func(*job.Config)) {
		f := newFixture(t, nil, level)
		for _, s := range []job.Setup{{}, setup("true")} {
			f.pass(cleanProof(s, folders+`mkdir -p "$d" && touch "$d/left" || exit; done`))
			assert.Empty(t, f.pass(cleanProof(s, folders+`ls "$d/left" 2>/dev/null || true; done`)))
		}
	})
}

func TestCachesOfAnEarlierLayoutAreDropped(t *testing.T) {
	f := newFixture(t, nil)
	f.pass(proof("true"))
	caches, _ := filepath.Glob(filepath.Join(f.cfg.Dir, "caches*", "*", "data"))
	require.Len(t, caches, 1)
	old := filepath.Join(caches[0], "go-mod", "module")
	require.NoError(t, os.MkdirAll(old, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(old, "file"), []byte("left over"), 0o400))
	require.NoError(t, os.Chmod(old, 0o500))
	f.pass(proof("true"))
	assert.Empty(t, f.cachedWith("left over"))
}

func TestACleanJobTakesNoGoTestResultFromTheCache(t *testing.T) {
	// Go's cache does not see what a test's child process reads.
	f := newFixture(t, map[string]string{"go.mod": "module p\n\ngo 1.21\n", "check": "exit 0", "p_test.go": `package p

import (
	"os/exec"
	"testing"
)

func TestCheck(t *testing.T) {
	if exec.Command("sh", "./check").Run() != nil {
		t.Fail()
	}
}
`}, userEnv, warmCaches(t))
	// With a -exec of its own, go test does not get the one that collects results, under which it caches nothing.
	const test = "GODEBUG= GOFLAGS=-mod=mod go test -exec= ./..."
	advice := job.Job{Kind: job.KindProof, Setup: setup("true"), Command: test}
	f.pass(advice)
	f.commit(map[string]string{"other": ""})
	f.pass(advice)
	assert.Contains(t, f.pass(advice), "(cached)", "a job that is not clean keeps the cache")

	f.commit(map[string]string{"check": "exit 1"})
	assert.Contains(t, f.run(cleanProof(advice.Setup, test)).Output, "FAIL: TestCheck")
	assert.Contains(t, f.run(proof(test)).Output, "FAIL: TestCheck")
}

func TestMakefilesDoNotSeeFlagsThatTheUserDidNotSet(t *testing.T) {
	assert.Equal(t, "unset\n", newFixture(t, nil).pass(proof(`echo "${GOFLAGS-unset}"`)))
}

func TestACleanJobCompilesChangedCHeaders(t *testing.T) {
	testenv.Program(t, "gcc")
	f := newFixture(t, map[string]string{
		"go.mod": "module p\n\ngo 1.21\n", "include/n.h": "#define N 1\n",
		"main.go": "package main\n\n// #include \"include/n.h\"\nimport \"C\"\n\nfunc main() { println(C.N) }\n",
	}, userEnv, env("CGO_ENABLED=1"), warmCaches(t))
	assert.Equal(t, "1\n", f.pass(proof("go run .")))
	f.commit(map[string]string{"include/n.h": "#define N 2\n"})
	assert.Equal(t, "2\n", f.pass(proof("go run .")))
}

func TestTestOutputOfAJobWithSecretsIsNotCached(t *testing.T) {
	const secret = "s3cret-for-the-tests"
	f := newFixture(t, map[string]string{
		"go.mod":    "module p\n\ngo 1.21\n",
		"p_test.go": "package p\n\nimport (\n\t\"os\"\n\t\"testing\"\n)\n\nfunc TestLog(t *testing.T) { t.Log(os.Getenv(\"TOKEN\")) }\n",
	}, userEnv, env("TOKEN="+secret))
	j := proof("go test -v ./...")
	j.Access.Env = []string{"TOKEN"}
	j.Constants = map[string]string{"GOFLAGS": "-mod=mod"}
	assert.Contains(t, f.pass(j), "[redacted]")
	assert.Empty(t, f.cachedWith(secret))

	const private = `[[ $GOCACHE == ~/* && -z $CARGO_BUILD_BUILD_DIR ]]`
	f.commit(map[string]string{"Makefile": "export GOFLAGS = -tags=x\n"})
	j.Command = private
	f.pass(j)
}

func TestCargoKeepsNothingOfTheProject(t *testing.T) {
	testenv.Program(t, "cargo")
	f := newFixture(t, map[string]string{
		".gitignore":  "target\nCargo.lock\n",
		"Cargo.toml":  "[package]\nname = \"p\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"word":        "good",
		"src/main.rs": `fn main() { print!(env!("WORD")) }`,
		// It reads a file that it does not tell Cargo of.
		"build.rs": `fn main() { println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=WORD={}", std::fs::read_to_string("word").unwrap()) }`,
		"tests/t.rs": `#[test]
fn word() {
    std::fs::File::create_new(concat!(env!("CARGO_TARGET_TMPDIR"), "/left")).unwrap();
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("p");
    assert_eq!(std::process::Command::new(program).output().unwrap().stdout, b"good");
}`,
	}, userEnv)
	test := proof("cargo test --test t")
	f.pass(test)
	f.pass(test)
	f.commit(map[string]string{"word": "bad"})
	assert.Contains(t, f.run(test).Output, "assertion `left == right` failed")
}

func wheelOf(t *testing.T, name, code string) string {
	info := name + "-1.dist-info/"
	return string(zipOf(t, map[string]string{
		name + ".py": code, info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1\n", info + "RECORD": "",
		info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	}))
}

// pythonSource is a project whose build needs no download.
func pythonSource(dir, name, code string) map[string]string {
	return map[string]string{
		dir + name + ".py":     code,
		dir + "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
		dir + "backend.py": strings.ReplaceAll(`import zipfile
def build_wheel(directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(directory + "/NAME-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("NAME.py", open("NAME.py").read())
        wheel.writestr("NAME-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: NAME\nVersion: 1\n")
        wheel.writestr("NAME-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("NAME-1.dist-info/RECORD", "")
    return "NAME-1-py3-none-any.whl"
`, "NAME", name),
	}
}

func TestUvKeepsDownloadsAndNotTheProject(t *testing.T) {
	testenv.Program(t, "uv")
	const wheel = "/dep-1-py3-none-any.whl"
	for _, sandbox := range []string{"", "none"} {
		index := newRegistry(t)
		index.put("/simple/dep/", `<!DOCTYPE html><a href="`+wheel+`">`+wheel[1:]+`</a>`)
		index.put(wheel, wheelOf(t, "dep", "WORD = 'downloaded'"))
		f := newFixture(t, pythonSource("", "own", "WORD = 'own-first'"), userEnv, level(sandbox))
		s := setup("uv venv -q ~/venv && uv pip install -q -p ~/venv --default-index " + index.URL + "/simple dep .")
		j := cleanProof(s, `~/venv/bin/python -c 'import dep, own; print(dep.WORD, own.WORD)' && echo WORD = 0 >>"$(echo ~/venv/lib/*/site-packages/dep.py)"`)
		assert.Equal(t, "downloaded own-first\n", f.pass(j))
		downloads := index.requests(wheel)
		f.commit(map[string]string{"own.py": "WORD = 'own-second'"})
		assert.Equal(t, "downloaded own-second\n", f.pass(j))
		assert.Equal(t, downloads, index.requests(wheel))
		assert.Empty(t, f.cachedWith("WORD = 'own-"))
		if sandbox == "" {
			f.pass(cleanProof(setup("rm -r ~/.cache/uv/wheels-*; uv pip install -q --target ~/lib --default-index "+index.URL+"/simple dep"), "true"))
			require.Greater(t, index.requests(wheel), downloads)
			assert.Len(t, f.cachedWith("WORD = 'downloaded'"), 1, "a second download is not kept beside the first")
		}
	}
}

func TestPipKeepsWheelsThatItBuiltFromDownloadsOnly(t *testing.T) {
	testenv.Program(t, "pip3")
	index := newRegistry(t)
	index.put("/dep-1.tar.gz", tarballOf(t, pythonSource("dep-1/", "dep", "WORD = 'downloaded'")))
	own := func(word string) map[string]string {
		return map[string]string{"own-1.tar.gz": tarballOf(t, pythonSource("own-1/", "own", "WORD = '"+word+"'"))}
	}
	f := newFixture(t, own("first"), userEnv)
	s := setup("pip3 install --no-build-isolation --no-index --target ~/lib -f . 'dep @ " + index.URL + "/dep-1.tar.gz' own")
	j := cleanProof(s, `PYTHONPATH=~/lib python3 -c 'import dep, own; print(dep.WORD, own.WORD)'`)
	assert.Equal(t, "downloaded first\n", f.pass(j))
	f.commit(own("second"))
	assert.Equal(t, "downloaded second\n", f.pass(j))
	assert.Equal(t, 1, strings.Count(f.log.String(), "Created wheel for dep"), f.log.String())
}

func TestNodePackageManagersKeepDownloadsThatNoJobCanChange(t *testing.T) {
	const archive = "/dep/-/dep-1.0.0.tgz"
	tarball := tarballOf(t, map[string]string{"package/package.json": `{"name":"dep","version":"1.0.0"}`, "package/index.js": "console.log('downloaded')"})
	for tool, install := range map[string]string{
		"npm":  "npm install --no-audit --no-package-lock",
		"pnpm": "pnpm install --no-lockfile",
		"yarn": "yarn install --no-lockfile",
	} {
		t.Run(tool, func(t *testing.T) {
			testenv.Program(t, tool)
			r := newRegistry(t)
			r.put(archive, tarball)
			r.put("/dep", fmt.Sprintf(`{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"dep","version":"1.0.0",`+
				`"dist":{"tarball":%q,"shasum":"%x"}}}}`, r.URL+archive, sha1.Sum([]byte(tarball))))
			// Without a sandbox, nothing else would stop a hard link.
			f := newFixture(t, map[string]string{"package.json": `{"dependencies": {"dep": "1.0.0"}}`}, userEnv, level("none"))
			j := cleanProof(setup(install+" --registry "+r.URL), `node node_modules/dep && echo ';console.log("changed")' >>node_modules/dep/index.js`)
			assert.Equal(t, "downloaded\n", f.pass(j))
			assert.Empty(t, f.cachedWith(`log("changed")`))
			assert.Equal(t, "downloaded\n", f.pass(j))
			assert.Equal(t, 2, f.setups())
			assert.Equal(t, 1, r.requests(archive))
		})
	}
}

func TestMavenKeepsDownloadsAndNotTheProject(t *testing.T) {
	testenv.Program(t, "mvn")
	pom := func(name, rest string) string {
		return "<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>" + name + "</artifactId>" +
			"<version>1</version><packaging>pom</packaging>" + rest + "</project>"
	}
	parent := func(name string) string {
		return "<parent><groupId>g</groupId><artifactId>" + name + "</artifactId><version>1</version><relativePath/></parent>"
	}
	sum := func(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }
	const download = "/g/remote/1/remote-1.pom"
	r := newRegistry(t)
	r.put(download, pom("remote", ""))
	r.put(download+".sha1", sum(pom("remote", "")))
	inTree := pom("in-tree", parent("remote"))
	f := newFixture(t, map[string]string{
		"repo/g/in-tree/1/in-tree-1.pom": inTree, "repo/g/in-tree/1/in-tree-1.pom.sha1": sum(inTree),
		"pom.xml": pom("own", parent("in-tree")+"<repositories><repository><id>tree</id><url>file:repo</url></repository>"+
			"<repository><id>central</id><url>"+r.URL+"</url></repository></repositories>"),
	}, userEnv)
	// The plugin of `mvn install` is in no registry here. These are the files that it writes.
	const install = `d=~/.m2/repository/g/own/1; test ! -e $d && mkdir -p $d && cp pom.xml $d/own-1.pom && echo 'own-1.pom>=' >$d/_remote.repositories`
	j := cleanProof(setup("mvn -B validate && "+install), "mvn -B -o validate")
	f.pass(j)
	f.commit(map[string]string{"other": ""})
	f.pass(j)
	assert.Equal(t, 1, r.requests(download))
	assert.Len(t, f.cachedWith("<modelVersion>"), 1)
}
