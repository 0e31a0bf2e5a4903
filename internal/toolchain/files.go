package toolchain

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// partial is the folder of the cache in which an entry is made whole.
const partial = "partial"

// maxSettings bounds a file that is read into memory.
const maxSettings = 4 << 20

func has(root *os.Root, name string) bool {
	_, err := root.Lstat(name)
	return err == nil
}

func writeFile(root *os.Root, name string, data []byte, mode fs.FileMode) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return root.WriteFile(name, data, mode)
}

func symlink(root *os.Root, name, target string) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return root.Symlink(target, name)
}

// openFile does not wait for a writer, should a command have left a pipe at name.
func openFile(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// readJSON returns what it can decode of a file. What is missing stays empty.
func readJSON[T yarnMetadata | wheelOrigin](root *os.Root, name string) (value T) {
	_ = json.Unmarshal([]byte(readText(root, name)), &value)
	return value
}

// readText returns the start of a file, or "" if it cannot be read.
func readText(root *os.Root, name string) string {
	f, err := openFile(root, name)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxSettings))
	return string(data)
}

// list returns the entries of a folder, or none if it cannot be read.
func list(root *os.Root, dir string) []fs.DirEntry {
	f, err := openFile(root, dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(-1)
	return entries
}

// walk visits what is below dir and can be read, and enters each folder for
// which visit returns true. It follows no link.
func walk(root *os.Root, dir string, visit func(name string, entry fs.DirEntry) bool) {
	for _, entry := range list(root, dir) {
		name := path.Join(dir, entry.Name())
		if visit(name, entry) && entry.IsDir() {
			walk(root, name, visit)
		}
	}
}

// removeAll also removes read-only folders, such as those of Go's modules.
func removeAll(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	_ = root.Chmod(name, 0o700) // a failure shows in the second removal
	walk(root, name, func(name string, entry fs.DirEntry) bool {
		return entry.IsDir() && root.Chmod(name, 0o700) == nil
	})
	return root.RemoveAll(name)
}

// publish has create make an entry of the cache under a temporary name, so that
// other jobs find it whole or not at all. An entry that is there is left alone.
func publish(cache *os.Root, name string, create func(temporary string) error) error {
	if has(cache, name) {
		return nil
	}
	if err := errors.Join(cache.MkdirAll(partial, 0o700), cache.MkdirAll(path.Dir(name), 0o700)); err != nil {
		return err
	}
	temporary := path.Join(partial, rand.Text())
	err := create(temporary)
	if err == nil && !has(cache, name) {
		err = cache.Rename(temporary, name)
	}
	if has(cache, name) {
		err = nil // another job may have been first
	}
	return errors.Join(err, removeAll(cache, temporary))
}

// copyTree copies a file or a folder. A hard link would let a job change the original.
func copyTree(from *os.Root, source string, to *os.Root, dest string) error {
	info, err := from.Lstat(source)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		if err := to.Mkdir(dest, 0o700); err != nil {
			return err
		}
		entries, err := fs.ReadDir(from.FS(), source)
		for _, entry := range entries {
			err = errors.Join(err, copyTree(from, path.Join(source, entry.Name()), to, path.Join(dest, entry.Name())))
		}
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := from.Readlink(source)
		if err != nil {
			return err
		}
		return to.Symlink(target, dest)
	}
	src, err := openFile(from, source)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := to.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}
