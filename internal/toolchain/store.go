package toolchain

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
)

// store is a tool's folder in the home folder, in which it keeps both downloads
// and what it built from the project. The downloads are copied to the cache,
// where they never change again.
type store struct {
	// dir is in the home folder, and name in the cache.
	dir, name string
	// wanted, if set, reports whether a job gains by the store.
	wanted func(Job) bool
	// downloads returns the files and folders of dir that came from a registry.
	// What one refers to comes before it.
	downloads func(j Job, dir *os.Root) []string
	// linked reports whether a new home folder gets a link to an entry that was
	// saved. If not, it is asked about what the entry holds. The tool must replace
	// such an entry and never write to it. A nil linked is for a tool that can be
	// told to look in the cache.
	linked func(name string, entry fs.DirEntry) bool
}

func (s store) save(j Job, home, cache *os.Root) error {
	dir, err := home.OpenRoot(s.dir)
	if err != nil {
		return nil // the tool did not run
	}
	defer dir.Close()
	for _, name := range s.downloads(j, dir) {
		err := publish(cache, path.Join(s.name, name), func(temporary string) error {
			return copyTree(dir, name, cache, temporary)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s store) offer(j Job, home, cache *os.Root) (err error) {
	if s.linked == nil {
		return nil
	}
	walk(cache, s.name, func(saved string, entry fs.DirEntry) bool {
		name := strings.TrimPrefix(saved, s.name+"/")
		if !s.linked(name, entry) {
			return true
		}
		err = errors.Join(err, symlink(home, path.Join(s.dir, name), j.shared(saved)))
		return false
	})
	return err
}
