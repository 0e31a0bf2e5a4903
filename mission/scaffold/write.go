package scaffold

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// WritePlan writes a YAML plan, with the line by which editors find its schema,
// and that schema beside it. Unless replace is set, a plan that is there is
// kept, and the error is [fs.ErrExist].
func WritePlan(path string, plan []byte, replace bool) (err error) {
	text := append([]byte(schemaHint), plan...)
	if replace {
		err = os.WriteFile(path, text, 0o666)
	} else {
		err = create(path, text)
	}
	if err != nil {
		return err
	}
	file, err := schema()
	if err != nil {
		return err
	}
	return write(filepath.Dir(path), []File{file})
}

// write creates the files under dir, and marks those that it left as they were.
// It adds nothing to a folder that was there, whose code a go.mod could break.
func write(dir string, files []File) error {
	made := map[string]bool{".": true}
	for i, f := range files {
		folder := filepath.Dir(f.Path)
		if _, tried := made[folder]; !tried {
			err := os.Mkdir(filepath.Join(dir, folder), 0o777)
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			made[folder] = err == nil
		}
		err := fs.ErrExist
		if made[folder] {
			err = create(filepath.Join(dir, f.Path), f.text)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		files[i].Kept = err != nil
	}
	return nil
}

// create writes a new file. Its error is [fs.ErrExist] if anything has that name.
func create(path string, text []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
