package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Environ is an environment, by name.
type Environ map[string]string

// ParseEnv reads NAME=value pairs. The last of a name wins.
func ParseEnv(pairs []string) Environ {
	e := Environ{}
	e.Set(pairs...)
	return e
}

// Set adds NAME=value pairs.
func (e Environ) Set(pairs ...string) {
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			e[name] = value
		}
	}
}

// List returns the pairs, sorted.
func (e Environ) List() []string {
	pairs := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		pairs = append(pairs, name+"="+e[name])
	}
	return pairs
}

// Home returns a path in the home folder, or "" if there is none.
func (e Environ) Home(rel string) string {
	if !filepath.IsAbs(e["HOME"]) {
		return ""
	}
	return filepath.Join(e["HOME"], rel)
}

func (e Environ) path() string { return cmp.Or(e["PATH"], "/usr/local/bin:/usr/bin:/bin") }

// Find returns the path of a program in the absolute folders of PATH, or "".
func (e Environ) Find(program string) string {
	for _, dir := range filepath.SplitList(e.path()) {
		if path := filepath.Join(dir, program); filepath.IsAbs(path) && executable(path) {
			return path
		}
	}
	return ""
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// addGoSettings adds what `go env -w` has stored, which a command with a home
// folder of its own would not find.
func (e Environ) addGoSettings() {
	dir := cmp.Or(e["XDG_CONFIG_HOME"], e.Home(".config"))
	if runtime.GOOS == "darwin" {
		dir = e.Home("Library/Application Support")
	}
	file := cmp.Or(e["GOENV"], filepath.Join(dir, "go", "env"))
	if !filepath.IsAbs(file) {
		return
	}
	data, _ := os.ReadFile(file) // most users have none
	for name, value := range ParseEnv(strings.Split(string(data), "\n")) {
		e[name] = cmp.Or(e[name], value)
	}
}

var (
	// settings choose a toolchain or say how it builds.
	settings = regexp.MustCompile(`^(USER|LOGNAME|LANG|LANGUAGE|LC_[A-Z]+|TZ|CC|CXX|AR|(CGO_)?(C|CXX|CPP|LD)FLAGS|CGO_ENABLED|` +
		`GO(FLAGS|TOOLCHAIN|EXPERIMENT|AMD64|ARM64|FIPS140|MAXPROCS)|RUST(FLAGS|_BACKTRACE|UP_TOOLCHAIN|UP_AUTO_INSTALL)|` +
		`(PYENV|RBENV|NODENV|ASDF_[A-Z]+|MISE_[A-Z]+)_VERSION|MACOSX_DEPLOYMENT_TARGET|` +
		`COREPACK_ENABLE_(AUTO_PIN|STRICT|PROJECT_SPEC|DOWNLOAD_PROMPT)|PIP_DISABLE_PIP_VERSION_CHECK|UV_PYTHON(_PREFERENCE|_DOWNLOADS)?)$`)
	// locations list folders of a toolchain, which a command must be able to read.
	locations = regexp.MustCompile(`^(GOROOT|JAVA_HOME(_\d+_[A-Z0-9]+)?|DOTNET_ROOT|VIRTUAL_ENV|CONDA_PREFIX|NODE_PATH|SDKROOT|DEVELOPER_DIR|` +
		`PKG_CONFIG_PATH|(LD_)?LIBRARY_PATH|LOCALE_ARCHIVE|TZDIR|PIP_FIND_LINKS)$`)
	// authorities name the certificates that the user trusts.
	authorities = regexp.MustCompile(`^((NIX_)?SSL_CERT_(FILE|DIR)|(CURL|REQUESTS|AWS)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CA(INFO|PATH)|` +
		`PIP_CERT|CARGO_HTTP_CAINFO|YARN_(HTTPS_CA_FILE_PATH|CAFILE)|(?i:npm_config_cafile))$`)
	// routes say how to reach the network and the package registries.
	routes = regexp.MustCompile(`^((?i:(http|https|all|no)_proxy|npm_config_registry)|GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE|VCS)|` +
		`PIP_((EXTRA_)?INDEX_URL|TRUSTED_HOST|DEFAULT_TIMEOUT)|UV_(DEFAULT_INDEX|INDEX|(EXTRA_)?INDEX_URL|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT|PYTHON_INSTALL_MIRROR)|` +
		`COREPACK_(NPM_REGISTRY|DEFAULT_TO_LATEST)|YARN_(NPM_REGISTRY_SERVER|REGISTRY)|(?i:pnpm_config_registry|npm_config_disturl)|BUN_CONFIG_REGISTRY|` +
		`NODE_USE_(ENV_PROXY|SYSTEM_CA)|NODEJS_ORG_MIRROR|PLAYWRIGHT_DOWNLOAD_HOST|MVNW_REPOURL|RUSTUP_DIST_SERVER|` +
		`CARGO_(REGISTRIES_[A-Z_]+_(INDEX|PROTOCOL)|HTTP_(PROXY|TIMEOUT|MULTIPLEXING)|NET_GIT_FETCH_WITH_CLI))$`)
	// verification says which public keys sign a registry's packages. Empty means none.
	verification = regexp.MustCompile(`^COREPACK_INTEGRITY_KEYS$`)

	userinfo = regexp.MustCompile(`(://)[^/\s]*@|^[^/\s]*:[^/\s]*@`)
)

// Env returns the variables of the user that a command may see: those that
// choose a toolchain and, with the network, proxies and registries. User names
// and passwords are taken out of URLs. The caller adds HOME and TMPDIR.
func (s *Sandbox) Env(network bool) Environ {
	e := Environ{"PATH": s.env.path(), "SHELL": s.bash, "TERM": "xterm"}
	maps.Copy(e, s.view.env)
	if network {
		maps.Copy(e, s.view.online)
	}
	return e
}

// allow sorts the user's variables into those for every command, those for one
// with the network, and the rest.
func (v *view) allow(e Environ) {
	for name, value := range e {
		clean := userinfo.ReplaceAllString(value, "$1")
		switch {
		case verification.MatchString(name):
			v.online[name] = value
		case value == "":
		case settings.MatchString(name), authorities.MatchString(name):
			v.env[name] = clean
		case locations.MatchString(name):
			v.env[name] = clean
			v.offerList(value)
		case routes.MatchString(name):
			v.online[name] = clean
		}
	}
}
