package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/rmtree"
)

// home is the checkout's own home folder if the job has a Setup, and else a temporary one.
func (r *run) home() string {
	return cmp.Or(r.ownHome, filepath.Join(r.temp.path, "h"))
}

// tmp has a short name because the path of a socket may have only 107 bytes.
func (r *run) tmp() string { return filepath.Join(r.temp.path, "t") }

// openFolders gives the job an empty temporary folder and a home folder. Unless
// Setup has left one, that has only what toolchains look for there.
func (r *run) openFolders() error {
	if err := emptyFolder(r.tmp()); err != nil {
		return err
	}
	if r.checkout.Home != "" && !r.checkout.NeedsSetup() {
		return nil
	}
	if err := emptyFolder(r.home()); err != nil {
		return err
	}
	return r.furnishHome()
}

func emptyFolder(dir string) error {
	if err := errors.Join(rmtree.Remove(dir), os.Mkdir(dir, 0o700)); err != nil {
		return fmt.Errorf("making a temporary folder: %w", err)
	}
	return nil
}

// putInHome writes files, by slash path, into the home folder. None follows a link.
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
		if link := linkOnTheWay(root, name); link != "" {
			err = root.Remove(link)
		}
		err = errors.Join(err, writeNew(root, name, data))
		if err != nil {
			return fmt.Errorf("putting %s in the home folder: %w", name, err)
		}
	}
	return nil
}

// removeFromHome removes slash paths from the home folder. One behind a link is not there.
func (r *run) removeFromHome(names ...string) error {
	root, err := os.OpenRoot(r.home())
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		if linkOnTheWay(root, name) == "" {
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	return err
}

// removeCounters removes the files that every go command counts its use in.
// Sealed with the rest, they would have Setup run again after each job.
func (r *run) removeCounters() error {
	return r.removeFromHome(".config/go/telemetry/local", "Library/Application Support/go/telemetry/local")
}
