package toolchain

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

const goModules = "go-mod"

var golang = ecosystem{env: Job.goEnv}

func userModules(env sandbox.Environ) string {
	gopath, _, _ := strings.Cut(cmp.Or(env["GOPATH"], env.Home("go")), ":")
	return existing(cmp.Or(env["GOMODCACHE"], filepath.Join(gopath, "pkg", "mod")), "cache/download")
}

func (j Job) goEnv(env sandbox.Environ, c Command) {
	env["GOMODCACHE"] = j.shared(goModules)
	env["GOCACHE"] = j.shared(goWithResults)
	if j.Clean {
		env["GOCACHE"] = j.shared(goWithoutResults)
		j.keyByCSources(env)
	}
	if c.Secrets {
		j.storeNoTestOutput(env)
	}
	modules := ""
	if j.Host.modules != "" {
		modules = strings.ReplaceAll(fileURL(j.Host.modules), ",", "%2C")
	}
	if !c.Network {
		// The user's modules were checked when they were downloaded, and go.sum still applies.
		env.Set("GOPROXY="+cmp.Or(modules, "off"), "GONOSUMDB=*")
		return
	}
	// The registry comes first, since it knows the latest versions.
	first, rest, more := strings.Cut(cmp.Or(env["GOPROXY"], j.Host.goDefault("GOPROXY")), ",")
	if modules != "" && strings.Contains(first, "://") {
		env["GOPROXY"] = first + "|" + modules
		if more {
			env["GOPROXY"] += "," + rest
		}
	}
}

var (
	cSource  = regexp.MustCompile(`\.(h|hh|hpp|hxx|inc|c|cc|cpp|cxx|a|so|dylib)$`)
	importsC = regexp.MustCompile(`(?m)^(import)?\s+"C"\s*$`)
)

// keyByCSources adds the project's C files to the keys of what cgo builds. Go
// looks only at those in a package's own folder, whatever they include.
func (j Job) keyByCSources(env sandbox.Environ) {
	if existing(j.Checkout.Path, "go.mod") == "" {
		return
	}
	sources := j.searchCheckout(cSource.MatchString)
	if len(sources) == 0 || !j.checkoutMentions(func(base string) bool { return filepath.Ext(base) == ".go" }, importsC) {
		return
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		fmt.Fprintf(sum, "%q %d %s", name, len(sources[name]), sources[name])
	}
	env["CGO_CPPFLAGS"] = strings.TrimSpace(fmt.Sprintf("%s -DMUSTER_C_SOURCES_%x", env["CGO_CPPFLAGS"], sum.Sum(nil)))
}

var goFlags = regexp.MustCompile(`\bGOFLAGS\b`)

// buildScript matches the names of the files that tests are started from.
var buildScript = regexp.MustCompile(`(?i)^((gnu)?makefile|\.?justfile|taskfile\.ya?ml|magefile\.go|package\.json)$|\.(mk|sh|bash)$`)

// storeNoTestOutput keeps what tests print out of the shared cache. The flag
// that does so is lost on a project that sets GOFLAGS, and breaks one that hands
// them to `go build`. Such a project compiles in its home folder.
func (j Job) storeNoTestOutput(env sandbox.Environ) {
	if goFlags.MatchString(j.Command) || j.checkoutMentions(buildScript.MatchString, goFlags) {
		env["GOCACHE"] = j.inHome(".cache/go-build")
		return
	}
	env["GOFLAGS"] = strings.TrimSpace("-count=1 " + env["GOFLAGS"])
}

// goDefault returns a setting from the go.env file of the user's Go, or "".
func (h *Host) goDefault(name string) string {
	program, _ := filepath.EvalSymlinks(h.box.Host().Find("go"))
	if !filepath.IsAbs(program) {
		return ""
	}
	data, _ := os.ReadFile(filepath.Join(program, "..", "..", "go.env"))
	return sandbox.ParseEnv(strings.Split(string(data), "\n"))[name]
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }
