package toolchain

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

var node = ecosystem{
	links: map[string]string{
		".npm/_cacache":           "npm", // beside it are logs, and what npx installed
		".yarn/berry/cache":       "yarn-berry",
		".cache/node/corepack/v1": "corepack", // beside it is the version that was made the default
		".cache/node-gyp":         "node-gyp",
		".cache/ms-playwright":    "playwright",
	},
	stores:  []store{yarnPackages, bunPackages},
	furnish: Job.furnishPnpm,
	env:     Job.nodeEnv,
}

// yarnMetadata says where Yarn got a package.
type yarnMetadata struct{ Remote struct{ Reference string } }

// yarnPackages is the cache of Yarn 1, which has a folder for each package.
var yarnPackages = store{
	dir:  ".cache/yarn/v6",
	name: "yarn",
	downloads: func(_ Job, dir *os.Root) (names []string) {
		walk(dir, ".", func(name string, entry fs.DirEntry) bool {
			// Yarn writes this last, in ENTRY/node_modules/[@SCOPE/]PACKAGE.
			if entry.Name() == ".yarn-metadata.json" && isWeb(readJSON[yarnMetadata](dir, name).Remote.Reference) {
				folder, _, _ := strings.Cut(name, "/")
				names = append(names, folder)
			}
			return strings.Count(name, "/") < 4
		})
		return names
	},
	linked: func(string, fs.DirEntry) bool { return true },
}

// bunPackages is Bun's cache. A package of a registry is [@SCOPE/]NAME@VERSION@@@N,
// with a suffix if the project has patched it.
var bunPackages = store{
	dir:  ".bun/install/cache",
	name: "bun",
	downloads: func(_ Job, dir *os.Root) (names []string) {
		walk(dir, ".", func(name string, entry fs.DirEntry) bool {
			_, version, isPackage := strings.Cut(entry.Name(), "@@@")
			if _, err := strconv.Atoi(version); err == nil && entry.IsDir() {
				names = append(names, name)
			}
			return !isPackage && name[0] == '@' && strings.Count(name, "@") == 1
		})
		return names
	},
	// Bun installs by hard links, unless the cache is on a mount of its own.
	wanted: func(j Job) bool { return j.Host.box.Level() == sandbox.Bwrap },
	linked: func(name string, _ fs.DirEntry) bool { return strings.Contains(name, "@@@") },
}

func isWeb(url string) bool {
	return strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://")
}

// furnishPnpm is for pnpm before 11, whose variables npm would warn of. What an
// install script builds is not stored, since it may have read the project.
func (j Job) furnishPnpm(home *os.Root) error {
	if existing(j.Checkout.Path, "package.json") == "" && !strings.Contains(j.Setup, "pnpm") {
		return nil
	}
	dir := ".config/pnpm"
	if runtime.GOOS == "darwin" {
		dir = "Library/Preferences/pnpm"
	}
	settings := "store-dir=" + strconv.Quote(j.shared("pnpm")) + "\npackage-import-method=clone-or-copy\nside-effects-cache=false\n"
	return writeFile(home, path.Join(dir, "rc"), []byte(settings), 0o600)
}

func (j Job) nodeEnv(env sandbox.Environ, c Command) {
	env.Set(
		"npm_config_cache="+j.inHome(".npm"),
		"npm_config_update_notifier=false",
		"pnpm_config_store_dir="+j.shared("pnpm"),
		"pnpm_config_package_import_method=clone-or-copy",
		"pnpm_config_side_effects_cache=false",
		"YARN_GLOBAL_FOLDER="+j.inHome(".yarn/berry"),
		"BUN_INSTALL_CACHE_DIR="+j.inHome(bunPackages.dir),
		"PLAYWRIGHT_SKIP_BROWSER_GC=1", // another job may be using another version
		"CYPRESS_CACHE_FOLDER="+j.shared("cypress"),
	)
	if j.Clean {
		env.Set("TURBO_FORCE=true", "NX_SKIP_NX_CACHE=true")
	}
	if !c.Network {
		env["npm_config_offline"] = "true"
	}
}
