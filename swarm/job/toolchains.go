package job

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/sandbox"
)

// toolchains is what jobs may borrow from the user's home folder. A path is
// empty if there is nothing there, or it is not theirs to read.
type toolchains struct {
	modules      string            // Go's downloads, in the layout of a module proxy
	crates       string            // Cargo's registry
	pythonUser   string            // where `pip install --user` puts its lib folder
	editable     []string          // see editableDirs
	versionFiles map[string][]byte // the default versions of asdf and mise

	seeding sync.Mutex
}

// miseTools is the one section of mise's settings that cannot hold a secret.
var miseTools = regexp.MustCompile(`(?m)^\[tools\]\r?\n(?:(?:[^\[\n].*)?(?:\n|\z))*`)

func findToolchains(host sandbox.Environ, shareDownloads bool) *toolchains {
	t := &toolchains{versionFiles: map[string][]byte{}}
	existing := func(dir, rel string) string {
		if path := filepath.Join(dir, rel); filepath.IsAbs(path) && exists(path) {
			return path
		}
		return ""
	}
	if shareDownloads {
		gopath, _, _ := strings.Cut(cmp.Or(host["GOPATH"], host.Home("go")), ":")
		t.modules = existing(cmp.Or(host["GOMODCACHE"], filepath.Join(gopath, "pkg", "mod")), "cache/download")
		t.crates = existing(cmp.Or(host["CARGO_HOME"], host.Home(".cargo")), "registry")
	}
	if base := cmp.Or(host["PYTHONUSERBASE"], host.Home(".local")); existing(base, "lib") != "" {
		t.pythonUser = base
	}
	if data, err := os.ReadFile(host.Home(".tool-versions")); err == nil {
		t.versionFiles[".tool-versions"] = data
	}
	if data, err := os.ReadFile(host.Home(".config/mise/config.toml")); err == nil {
		t.versionFiles[".config/mise/config.toml"] = miseTools.Find(data)
	}
	return t
}

func (t *toolchains) readable() []string {
	paths := []string{t.modules, t.crates}
	if t.pythonUser != "" {
		paths = append(paths, filepath.Join(t.pythonUser, "lib"))
	}
	return slices.DeleteFunc(paths, func(p string) bool { return p == "" })
}

// furnishHome puts in a new, empty home folder what toolchains look for there.
func (r *run) furnishHome() error {
	if r.tools.crates != "" && len(r.job.Setup.Commands) == 0 {
		cargo := filepath.Join(r.home(), ".cargo")
		if err := errors.Join(os.Mkdir(cargo, 0o700), os.Symlink(r.tools.crates, filepath.Join(cargo, "registry"))); err != nil {
			return err
		}
	}
	return r.putInHome(r.tools.versionFiles)
}

// openCaches readies the shared caches, once for each job and before its first command.
func (r *run) openCaches(ctx context.Context) error {
	r.warmGoCache(ctx)
	return nil
}

// saveDownloads is called after a Setup that succeeded, once its secrets are
// removed and before the checkout is sealed.
func (r *run) saveDownloads(_ context.Context) error {
	return nil
}

// toolchainEnv completes the environment of a command. Its paths are as the
// command sees them.
func (r *run) toolchainEnv(env sandbox.Environ, checkout, cache string, g grant) {
	maps.Copy(env, r.job.Constants)
	r.pointAtCaches(env, cache, g)
	if len(r.tools.editable) > 0 {
		env["PYTHONPATH"] = r.tools.pythonPath(checkout, env["PYTHONPATH"])
	}
}

// pointAtCaches tells each toolchain to keep its downloads and builds under
// cache, and to fail at once rather than wait for a network that is not there.
func (r *run) pointAtCaches(env sandbox.Environ, cache string, g grant) {
	home, hasSetup := env["HOME"], len(r.job.Setup.Commands) > 0
	env.Set(
		"PATH="+home+"/.local/bin:"+home+"/go/bin:"+home+"/.cargo/bin:"+env["PATH"],
		"XDG_CACHE_HOME="+cache,
		"GOCACHE="+cache+"/"+goBuild,
		"GOMODCACHE="+cache+"/go-mod",
		"npm_config_cache="+cache+"/npm",
		"npm_config_update_notifier=false",
		"YARN_GLOBAL_FOLDER="+cache+"/yarn-berry",
		"PIP_CACHE_DIR="+cache+"/pip",
		"UV_CACHE_DIR="+cache+"/uv",
		"PYTHONDONTWRITEBYTECODE=1", // or __pycache__ becomes part of the change
		"CARGO_HOME="+cache+"/cargo",
		"CARGO_INSTALL_ROOT="+home+"/.cargo",
		// Cargo trusts modification times, which mean something only within one life of a checkout.
		"CARGO_BUILD_BUILD_DIR="+cache+"/cargo-build/"+r.checkout.Life,
	)
	if r.tools.pythonUser != "" && !g.setup && !r.inHome(".local/lib") {
		env["PYTHONUSERBASE"] = r.tools.pythonUser
	}
	if env["PYENV_ROOT"] != "" {
		// After an install, pyenv's pip fails if it cannot rewrite its shims.
		env["BASH_FUNC_pyenv-rehash%%"] = "() { :; }"
	}
	modules := ""
	if r.tools.modules != "" {
		modules = strings.ReplaceAll((&url.URL{Scheme: "file", Path: r.tools.modules}).String(), ",", "%2C")
	}
	if g.network {
		// The registry comes first, since it knows the latest versions.
		if first, rest, more := strings.Cut(cmp.Or(env["GOPROXY"], r.goDefault("GOPROXY")), ","); modules != "" && strings.Contains(first, "://") {
			if env["GOPROXY"] = first + "|" + modules; more {
				env["GOPROXY"] += "," + rest
			}
		}
		return
	}
	// The user's modules were checked when they were downloaded, and go.sum still applies.
	env.Set("GOPROXY="+cmp.Or(modules, "off"), "GONOSUMDB=*",
		"npm_config_offline=true", "PIP_RETRIES=0", "UV_OFFLINE=1", "CARGO_NET_OFFLINE=true")
	if r.tools.crates != "" && !hasSetup {
		env["CARGO_HOME"] = home + "/.cargo"
	}
}

var (
	pipInstall = regexp.MustCompile(`(?m)^\s*(python3? -m )?pip3? install `)
	pipTarget  = regexp.MustCompile(`venv|virtualenv|activate|--target|--prefix|--root`)
)

// needsPipUser reports whether script would have pip install into a Python that
// is read-only. Only under bubblewrap can pip tell, and turn to the home folder
// by itself. It refuses to be told so in a virtual environment.
func (r *run) needsPipUser(script string) bool {
	level := r.box.Level()
	return level != sandbox.Bwrap && level != sandbox.None && pipInstall.MatchString(script) && !pipTarget.MatchString(script)
}

// goDefault returns a setting from the go.env file of the user's Go, or "".
func (l *Local) goDefault(name string) string {
	program, _ := filepath.EvalSymlinks(l.box.Host().Find("go"))
	if !filepath.IsAbs(program) {
		return ""
	}
	data, _ := os.ReadFile(filepath.Join(program, "..", "..", "go.env"))
	return sandbox.ParseEnv(strings.Split(string(data), "\n"))[name]
}
