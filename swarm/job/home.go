package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/rmtree"
	"github.com/muster/muster/internal/sandbox"
)

// The names are short because the path of a socket may have only 107 bytes.
func (r *run) home() string { return filepath.Join(r.temp.path, "h") }
func (r *run) tmp() string  { return filepath.Join(r.temp.path, "t") }

// inHome reports whether Setup left a slash path in the home folder.
func (r *run) inHome(name string) bool { return r.kept != "" && exists(filepath.Join(r.kept, name)) }

// freshTemp gives the job an empty temporary folder, and a home folder that has
// only what toolchains look for there.
func (r *run) freshTemp() error {
	for _, dir := range []string{r.home(), r.tmp()} {
		if err := errors.Join(rmtree.Remove(dir), os.Mkdir(dir, 0o700)); err != nil {
			return fmt.Errorf("making a temporary folder: %w", err)
		}
	}
	return r.furnishHome()
}

func (r *run) keptMount() sandbox.Mount {
	return sandbox.Mount{Path: r.kept, At: "/muster/setup", Write: true}
}

// linkKept makes what Setup left in its home folder appear in this job's.
func (r *run) linkKept(kept string) error {
	root, err := os.OpenRoot(r.home())
	if err != nil {
		return err
	}
	defer root.Close()
	r.kept = kept
	return r.linkEntries(root, ".")
}

// linkEntries links into a folder of the home folder each entry that Setup left
// there, but for those that it already has.
func (r *run) linkEntries(home *os.Root, dir string) error {
	if info, err := os.Lstat(filepath.Join(r.kept, dir)); err != nil || !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(filepath.Join(r.kept, dir))
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if info, err := home.Lstat(name); err == nil && info.IsDir() {
			if err := r.linkEntries(home, name); err != nil {
				return err
			}
		} else if err != nil {
			if err := home.Symlink(filepath.Join(r.box.Inside(r.keptMount()), name), name); err != nil {
				return err
			}
		}
	}
	return err
}

// putInHome writes files, by slash path, into the home folder. None lands in
// what Setup left, which outlasts the job.
func (r *run) putInHome(files map[string][]byte) error {
	if len(files) == 0 {
		return nil
	}
	root, err := os.OpenRoot(r.home())
	if err != nil {
		return err
	}
	defer root.Close()
	for name, data := range files {
		if !filepath.IsLocal(name) || filepath.Clean(name) != strings.TrimPrefix(name, "./") {
			return fmt.Errorf("%q is not a plain path in the home folder", name)
		}
		for link := linkOnTheWay(root, name); link != "" && err == nil; link = linkOnTheWay(root, name) {
			if err = errors.Join(root.Remove(link), root.Mkdir(link, 0o700)); err == nil && r.kept != "" {
				err = r.linkEntries(root, link)
			}
		}
		if err = errors.Join(err, writeNew(root, name, data)); err != nil {
			return fmt.Errorf("putting %s in the home folder: %w", name, err)
		}
	}
	return nil
}
