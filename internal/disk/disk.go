// Package disk has the few things that several packages do to files: replace
// one whole, make one durable, and measure a folder.
package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace gives the file at path new content. A reader sees all of the old or
// all of the new, but a power cut may leave neither.
//
// The content is first written to temp, which must be on the same file system
// and in no other writer's use. What a killed writer left there is removed. A
// missing folder of path is made, private to the user.
func Replace(path, temp string, data []byte, mode fs.FileMode) error {
	return replace(path, temp, data, mode, func(*os.File) error { return nil })
}

// ReplaceDurably is [Replace], and after it the new content outlasts a power cut.
func ReplaceDurably(path, temp string, data []byte, mode fs.FileMode) error {
	if err := replace(path, temp, data, mode, (*os.File).Sync); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

func replace(path, temp string, data []byte, mode fs.FileMode, sync func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, sync(file), file.Close())
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return nil
}

// Sync makes a file's content, or a folder's list of names, durable.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// Size adds up the sizes of the files under dir that it can see before ctx ends.
func Size(ctx context.Context, dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return ctx.Err()
	})
	return size
}
