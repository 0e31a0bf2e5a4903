// Package rmtree removes folders that a toolchain has written to.
package rmtree

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Remove is [os.RemoveAll] that also removes read-only folders, such as those
// of Go's modules.
func Remove(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
