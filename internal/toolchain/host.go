package toolchain

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/muster/muster/internal/sandbox"
)

// Host is what jobs may borrow from the user's machine. A path is empty if
// there is nothing there, or it is not theirs to read.
type Host struct {
	box   *sandbox.Sandbox
	trees sandbox.Trees
	// redirects says that some variable of the user leads into trees.
	redirects bool

	modules      string            // Go's downloads, in the layout of a module proxy
	crates       string            // Cargo's registry
	pythonUser   string            // where `pip install --user` puts its lib folder
	javaHome     string            // the JDK of the java on PATH
	editable     []string          // see editableDirs
	linked       map[string]string // see linkedPrograms
	versionFiles map[string][]byte // the default versions of asdf and mise

	seeding sync.Mutex

	mu sync.Mutex
	// firstBuilds has the Go build caches that this process made, by their paths.
	firstBuilds map[string]*firstBuild
}

// Find looks at the user's toolchains. With shareDownloads, jobs can read the
// Go modules and Rust crates that the user has downloaded. Of folders, those that
// are working trees are the user's own copies of the project.
func Find(box *sandbox.Sandbox, shareDownloads bool, folders ...string) *Host {
	env := box.Host()
	trees := sandbox.FindTrees(env, folders...)
	h := &Host{box: box, trees: trees, javaHome: javaHome(env, trees), linked: linkedPrograms(env, trees), versionFiles: versionFiles(env)}
	h.firstBuilds = map[string]*firstBuild{}
	redirected := box.Env(true)
	trees.Redirect(redirected, "/checkout")
	h.redirects = !maps.Equal(redirected, box.Env(true))
	if shareDownloads {
		h.modules = userModules(env)
		h.crates = existing(cmp.Or(env["CARGO_HOME"], env.Home(".cargo")), "registry")
	}
	if base := cmp.Or(env["PYTHONUSERBASE"], env.Home(".local")); existing(base, "lib") != "" {
		h.pythonUser = base
	}
	h.editable = editableDirs(trees, h.pythonEnvironments())
	return h
}

// Readable returns the folders that commands must be allowed to read.
func (h *Host) Readable() []string {
	paths := []string{h.modules, h.crates}
	if h.pythonUser != "" {
		paths = append(paths, filepath.Join(h.pythonUser, "lib"))
	}
	return slices.DeleteFunc(paths, func(p string) bool { return p == "" })
}

// miseTools is the one section of mise's settings that cannot hold a secret.
var miseTools = regexp.MustCompile(`(?m)^\[tools\]\r?\n(?:(?:[^\[\n].*)?(?:\n|\z))*`)

func versionFiles(env sandbox.Environ) map[string][]byte {
	files := map[string][]byte{}
	if data, err := os.ReadFile(env.Home(".tool-versions")); err == nil {
		files[".tool-versions"] = data
	}
	if data, err := os.ReadFile(env.Home(".config/mise/config.toml")); err == nil {
		files[".config/mise/config.toml"] = miseTools.Find(data)
	}
	return files
}

// existing returns the path of name in an absolute dir, or "" if nothing is there.
func existing(dir, name string) string {
	path := filepath.Join(dir, name)
	if _, err := os.Lstat(path); err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
}
