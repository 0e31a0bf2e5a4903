package toolchain

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

var python = ecosystem{
	links: map[string]string{
		".cache/pip/http":           "pip/http",
		".cache/pip/http-v2":        "pip/http-v2",
		".cache/pypoetry/artifacts": "poetry", // beside it are virtual environments
	},
	stores:  []store{pipWheels, uvPackages},
	furnish: Job.furnishHook,
	env:     Job.pythonEnv,
}

type wheelOrigin struct{ URL string }

// pipWheels are the wheels that pip built from source archives, each in a folder
// with a note of where its archive came from.
var pipWheels = store{
	dir:  ".cache/pip/wheels",
	name: "pip/wheels",
	downloads: func(_ Job, dir *os.Root) (names []string) {
		walk(dir, ".", func(name string, entry fs.DirEntry) bool {
			origin := path.Join(path.Dir(name), "origin.json")
			if isWheel(name, entry) && isWeb(readJSON[wheelOrigin](dir, origin).URL) {
				names = append(names, name)
			}
			return true
		})
		return names
	},
	linked: isWheel,
}

func isWheel(name string, entry fs.DirEntry) bool {
	return entry.Type().IsRegular() && path.Ext(name) == ".whl"
}

var (
	runsUv = regexp.MustCompile(`\buvx?\b`)
	// uvRegistry matches the folders of uv's cache that are for package indexes.
	uvRegistry = regexp.MustCompile(`^(simple|wheels|sdists)-v\d+(/(pypi|index)(/|$)|$)`)
	// uvArchive matches the folder of an unpacked wheel, wherever it came from.
	uvArchive = regexp.MustCompile(`\barchive-v\d+/[^/]+$`)
)

const uvStore = "uv"

var uvPackages = store{
	dir:       ".cache/uv",
	name:      uvStore,
	downloads: uvDownloads,
	// uv does not follow a link to a folder, so there is one for each file.
	wanted: func(j Job) bool { return existing(j.Checkout.Path, "uv.lock") != "" || runsUv.MatchString(j.Setup) },
	linked: func(_ string, entry fs.DirEntry) bool { return entry.Type().IsRegular() },
}

func uvDownloads(j Job, dir *os.Root) []string {
	// uv gives each download a new folder, and the cache keeps its first note of where a wheel is.
	isNew := func(note string) bool {
		return has(dir, note) && existing(j.Cache.Path, path.Join(layout, uvStore, note)) == ""
	}
	var archives, files []string
	// An index may be a local folder. uv notes such a file's time in a .rev file.
	isLocal := func(entry fs.DirEntry) bool { return path.Ext(entry.Name()) == ".rev" }
	walk(dir, ".", func(name string, entry fs.DirEntry) bool {
		switch {
		case !uvRegistry.MatchString(name):
		case entry.IsDir():
			isSource := entry.Name() == "src" && strings.HasPrefix(name, "sdists")
			return !isSource && !slices.ContainsFunc(list(dir, name), isLocal)
		case !entry.Type().IsRegular():
			target, _ := dir.Readlink(name)
			if archive := uvArchive.FindString(target); archive != "" && isNew(name+".http") && has(dir, archive) {
				archives = append(archives, archive)
			}
		case slices.Contains([]string{".http", ".msgpack", ".rkyv", ".whl"}, path.Ext(name)):
			files = append(files, name)
		}
		return false
	})
	return append(archives, files...)
}

func (j Job) pythonEnv(env sandbox.Environ, c Command) {
	env.Set(
		"PIP_CACHE_DIR="+j.inHome(".cache/pip"),
		"POETRY_CACHE_DIR="+j.inHome(".cache/pypoetry"),
		"UV_CACHE_DIR="+j.inHome(uvPackages.dir),
		"UV_PYTHON_CACHE_DIR="+j.shared("uv-python"),
		"UV_LINK_MODE=copy",         // through a hard link, a job would change the cache
		"PYTHONDONTWRITEBYTECODE=1", // or __pycache__ becomes part of the change
	)
	if j.Host.pythonUser != "" && !c.Setup && existing(j.Home.Path, ".local/lib") == "" {
		env["PYTHONUSERBASE"] = j.Host.pythonUser
	}
	if env["PYENV_ROOT"] != "" {
		// After an install, pyenv's pip fails if it cannot rewrite its shims.
		env["BASH_FUNC_pyenv-rehash%%"] = "() { :; }"
	}
	if !c.Network {
		env.Set("PIP_RETRIES=0", "UV_OFFLINE=1")
	}
	j.importFromCheckout(env)
}

var (
	pipInstall = regexp.MustCompile(`(?m)^\s*(python3? -m )?pip3? install `)
	pipTarget  = regexp.MustCompile(`venv|virtualenv|activate|--target|--prefix|--root`)
)

// NeedsPipUser reports whether script would have pip install into a Python that
// is read-only. Only under bubblewrap can pip tell, and turn to the home folder
// by itself. It refuses to be told so in a virtual environment.
func (h *Host) NeedsPipUser(script string) bool {
	level := h.box.Level()
	return level != sandbox.Bwrap && level != sandbox.None && pipInstall.MatchString(script) && !pipTarget.MatchString(script)
}
