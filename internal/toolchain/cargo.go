package toolchain

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

// borrowedCargoHome, in the home folder, has the user's crates. It serves a job
// that can download none.
const borrowedCargoHome = ".muster/cargo"

var cargo = ecosystem{
	links:   map[string]string{".cargo/registry": "cargo/registry", ".cargo/git": "cargo/git"},
	furnish: Job.furnishCargo,
	env:     Job.cargoEnv,
}

func (j Job) borrowsCrates() bool { return j.Host.crates != "" && j.Setup == "" }

func (j Job) furnishCargo(home *os.Root) (err error) {
	if j.downloads() {
		// Every Cargo that shares the downloads must take the same locks.
		for _, lock := range []string{".package-cache", ".package-cache-mutate"} {
			err = errors.Join(err, symlink(home, ".cargo/"+lock, j.shared("cargo/"+lock)))
		}
	}
	if j.borrowsCrates() {
		err = errors.Join(err, symlink(home, borrowedCargoHome+"/registry", j.Host.crates))
	}
	return err
}

func (j Job) cargoEnv(env sandbox.Environ, c Command) {
	env.Set("CARGO_HOME="+j.inHome(".cargo"), "CARGO_INSTALL_ROOT="+j.inHome(".cargo"), "CARGO_CACHE_AUTO_CLEAN_FREQUENCY=never")
	if !c.Secrets { // Cargo keeps what build scripts print, and the variables that they read
		env["CARGO_BUILD_BUILD_DIR"] = j.shared(j.cargoBuild())
	}
	if c.Network {
		return
	}
	env["CARGO_NET_OFFLINE"] = "true"
	if j.borrowsCrates() {
		env["CARGO_HOME"] = j.inHome(borrowedCargoHome)
	}
}

// cargoBuild is the checkout's build folder in the cache.
func (j Job) cargoBuild() string { return "cargo/build/" + j.Slot }

// openCargoBuild clears the project's own build away. Cargo trusts modification
// times, so even a job that is not clean keeps it only within one life of a checkout.
func (j Job) openCargoBuild(cache *os.Root) error {
	build := j.cargoBuild()
	if !has(cache, build) && existing(j.Checkout.Path, "Cargo.toml") == "" {
		return nil
	}
	life := build + ".life"
	if j.Clean || readText(cache, life) != j.Life {
		if err := j.keepDownloadedCrates(cache, build); err != nil {
			return err
		}
	}
	return errors.Join(writeFile(cache, life, []byte(j.Life), 0o600), j.linkCargoPrograms(cache, build))
}

var (
	// cargoUnit matches the name of what one step of a build made: NAME-HASH[.EXT].
	cargoUnit = regexp.MustCompile(`^(.+)-([0-9a-f]{16})(\.|$)`)
	// downloadedSource matches a dep-info file whose crate's root is a download.
	downloadedSource = regexp.MustCompile(`\A[^\n]*?: /(\\ |[^ \n])*/\.?cargo/(registry/src|git/checkouts)/`)
)

// keepDownloadedCrates removes from dir all that it cannot show to be the build of
// a downloaded crate. The folder of a profile may be below that of a target.
func (j Job) keepDownloadedCrates(cache *os.Root, dir string) (err error) {
	if has(cache, dir+"/.fingerprint") {
		return j.pruneProfile(cache, dir)
	}
	for _, entry := range list(cache, dir) {
		name := path.Join(dir, entry.Name())
		isTop := dir == j.cargoBuild()
		if entry.IsDir() && entry.Name() != "tmp" && (isTop || has(cache, name+"/.fingerprint")) {
			err = errors.Join(err, j.keepDownloadedCrates(cache, name))
		} else {
			err = errors.Join(err, removeAll(cache, name))
		}
	}
	return err
}

func (j Job) pruneProfile(cache *os.Root, profile string) (err error) {
	kept := j.downloadedUnits(cache, profile)
	walk(cache, profile, func(name string, entry fs.DirEntry) bool {
		if path.Dir(name) == profile {
			if base := entry.Name(); entry.IsDir() && (base == ".fingerprint" || base == "build" || base == "deps") {
				return true
			}
		} else if m := cargoUnit.FindStringSubmatch(entry.Name()); m != nil && kept[m[2]] {
			return false
		}
		err = errors.Join(err, removeAll(cache, name))
		return false
	})
	return err
}

// downloadedUnits returns the hashes of the steps of each package that was only
// ever compiled from a download, and whose build script did not look at the checkout.
func (j Job) downloadedUnits(cache *os.Root, profile string) map[string]bool {
	downloaded := map[string]bool{} // by hash, for the steps that say
	walk(cache, profile, func(name string, entry fs.DirEntry) bool {
		rel := strings.TrimPrefix(name, profile+"/")
		if m := cargoUnit.FindStringSubmatch(entry.Name()); m != nil && path.Ext(name) == ".d" {
			text := readText(cache, name)
			downloaded[m[2]] = downloadedSource.MatchString(text) && !strings.Contains(text, j.Checkout.Inside+"/")
		}
		if m := cargoUnit.FindStringSubmatch(path.Base(path.Dir(name))); m != nil && entry.Name() == "output" {
			if strings.Contains(readText(cache, name), j.Checkout.Inside+"/") {
				downloaded[m[2]] = false
			}
		}
		return rel == "deps" || rel == "build" || path.Dir(rel) == "build"
	})
	units := map[string][]string{} // by package
	for _, entry := range list(cache, profile+"/.fingerprint") {
		if m := cargoUnit.FindStringSubmatch(entry.Name()); m != nil {
			units[m[1]] = append(units[m[1]], m[2])
		}
	}
	kept := map[string]bool{}
	for _, hashes := range units {
		var fromDownload, fromProject bool
		for _, hash := range hashes {
			is, known := downloaded[hash]
			fromDownload = fromDownload || is
			fromProject = fromProject || known && !is
		}
		for _, hash := range hashes {
			kept[hash] = fromDownload && !fromProject
		}
	}
	return kept
}

// cargoName matches the name of a package or a target in Cargo.toml.
var cargoName = regexp.MustCompile(`(?m)^\s*name\s*=\s*["']([\w-]+)["']`)

// linkCargoPrograms serves tests that look for the project's programs in the
// folder above their own, which is target/debug unless the build has been moved.
func (j Job) linkCargoPrograms(cache *os.Root, build string) (err error) {
	var names []string
	for manifest, text := range j.searchCheckout(func(base string) bool { return base == "Cargo.toml" }) {
		for _, m := range cargoName.FindAllStringSubmatch(text, -1) {
			names = append(names, m[1])
		}
		for _, source := range glob(path.Join(j.Checkout.Path, path.Dir(manifest)), "src/bin/*") {
			names = append(names, strings.TrimSuffix(path.Base(source), ".rs"))
		}
	}
	for _, name := range names {
		if name == "build" || name == "deps" || name == "examples" || name == "incremental" {
			continue // Cargo's own folders, whose names no program may have
		}
		for _, profile := range []string{"debug", "release"} {
			if link := path.Join(build, profile, name); !has(cache, link) {
				err = errors.Join(err, symlink(cache, link, path.Join(j.Checkout.Inside, "target", profile, name)))
			}
		}
	}
	return err
}
