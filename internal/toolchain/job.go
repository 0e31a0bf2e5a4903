package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/muster/muster/internal/sandbox"
)

// layout is the one folder in a cache, and is named for the version of what it holds.
const layout = "v2"

// Folder is a folder of a job.
type Folder struct {
	// Path is where it is on this machine, and Inside where commands find it.
	Path, Inside string
}

// Job is the toolchains of one job.
type Job struct {
	Host *Host
	// Checkout and Home are the job's alone while it runs. Cache is shared.
	Checkout, Home, Cache Folder
	// Temp is a folder of this machine for scratch files.
	Temp string
	// Slot names the checkout's place, and Life the span in which the
	// modification times of its files only go forward.
	Slot, Life string
	// Setup and Command are the job's scripts, if it has them.
	Setup, Command string
	// Network says that more than its Setup may have the network.
	Network bool
	// Constants are variables that the plan sets.
	Constants map[string]string
	// Clean says that nothing but downloads and caches keyed by content may
	// reach the job from another.
	Clean bool
}

// Command is what sets one command of a job apart.
type Command struct {
	Setup, Network bool
	// Secrets says that it is handed variables or files, which its output may hold.
	Secrets bool
}

// ecosystem is what the tools of one language need. Only env is required.
type ecosystem struct {
	// links lead from the home folder to folders of the cache.
	links  map[string]string
	stores []store
	// furnish puts settings in a new home folder.
	furnish func(j Job, home *os.Root) error
	env     func(Job, sandbox.Environ, Command)
}

var ecosystems = []ecosystem{golang, node, python, cargo, java}

// shared returns the path at which commands find a folder of the cache.
func (j Job) shared(name string) string { return path.Join(j.Cache.Inside, layout, name) }

// inHome returns the path at which commands find an entry of the home folder.
func (j Job) inHome(name string) string { return path.Join(j.Home.Inside, name) }

// downloads reports whether any command of the job can download.
func (j Job) downloads() bool { return j.Setup != "" || j.Network }

func (j Job) openCache() (*os.Root, error) {
	root, err := os.OpenRoot(j.Cache.Path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.MkdirAll(layout, 0o700); err != nil {
		return nil, err
	}
	return root.OpenRoot(layout)
}

// OpenCaches readies the cache. It is called once, before the job's first command.
func (j Job) OpenCaches(ctx context.Context) error {
	if err := j.dropOtherLayouts(); err != nil {
		return err
	}
	cache, err := j.openCache()
	if err != nil {
		return err
	}
	defer cache.Close()
	folders := []string{goModules, mavenDownloads.name, gradleFiles}
	for _, e := range ecosystems {
		folders = slices.AppendSeq(folders, maps.Values(e.links))
	}
	for _, name := range folders {
		if err := cache.MkdirAll(name, 0o700); err != nil {
			return err
		}
	}
	return errors.Join(j.openGoCache(ctx, cache), j.openCargoBuild(cache))
}

// dropOtherLayouts removes what was kept under other rules, which may be anything.
func (j Job) dropOtherLayouts() error {
	root, err := os.OpenRoot(j.Cache.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if entry.Name() != layout {
			err = errors.Join(err, removeAll(root, entry.Name()))
		}
	}
	return err
}

// FurnishHome puts in a new, empty home folder what toolchains look for there,
// and the given files, by slash path.
func (j Job) FurnishHome(files map[string][]byte) error {
	home, err := os.OpenRoot(j.Home.Path)
	if err != nil {
		return err
	}
	defer home.Close()
	files = maps.Clone(files)
	maps.Copy(files, j.Host.versionFiles)
	err = home.Mkdir(".cache", 0o700)
	for name, data := range files {
		err = errors.Join(err, writeFile(home, name, data, 0o600))
	}
	for _, e := range ecosystems {
		if e.furnish != nil {
			err = errors.Join(err, e.furnish(j, home))
		}
		if j.downloads() {
			for name, target := range e.links {
				err = errors.Join(err, symlink(home, name, j.shared(target)))
			}
		}
	}
	err = errors.Join(err, j.shadowLinkedPrograms(home), j.eachStore(home, store.offer))
	if err != nil {
		return fmt.Errorf("furnishing the home folder: %w", err)
	}
	return nil
}

// SaveDownloads copies what Setup downloaded into the home folder to the cache.
func (j Job) SaveDownloads() error {
	home, err := os.OpenRoot(j.Home.Path)
	if err != nil {
		return err
	}
	defer home.Close()
	return j.eachStore(home, store.save)
}

// eachStore calls do for each store. Only Setup has the network that they are for.
func (j Job) eachStore(home *os.Root, do func(s store, j Job, home, cache *os.Root) error) error {
	if j.Setup == "" {
		return nil
	}
	cache, err := j.openCache()
	if err != nil {
		return err
	}
	defer cache.Close()
	for _, e := range ecosystems {
		for _, s := range e.stores {
			if s.wanted == nil || s.wanted(j) {
				err = errors.Join(err, do(s, j, home, cache))
			}
		}
	}
	return err
}

// Env completes the environment of a command, which has HOME and TMPDIR.
func (j Job) Env(env sandbox.Environ, c Command) {
	if j.Host.redirects {
		j.Host.trees.Redirect(env, j.Checkout.Inside)
	}
	env["CI"] = "true"
	maps.Copy(env, j.Constants)
	if len(j.Host.linked) > 0 {
		prepend(env, "PATH", j.inHome(shadowPrograms))
	}
	prepend(env, "PATH", j.inHome(".local/bin"), j.inHome("go/bin"), j.inHome(".cargo/bin"))
	env["XDG_CACHE_HOME"] = j.inHome(".cache")
	env["CCACHE_DIR"] = j.shared("ccache")
	if c.Secrets {
		env["CCACHE_DIR"] = j.inHome(".cache/ccache") // it keeps what the compiler printed
	}
	for _, e := range ecosystems {
		e.env(j, env, c)
	}
}

// prepend puts folders at the front of a list such as PATH.
func prepend(env sandbox.Environ, name string, dirs ...string) {
	for _, dir := range slices.Backward(dirs) {
		if env[name] != "" {
			dir += ":" + env[name]
		}
		env[name] = dir
	}
}
