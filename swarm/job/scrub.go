package job

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/redact"
)

// maxSettings is the size of the largest file that counts as settings.
const maxSettings = 1 << 20

// scrubber finds and masks secrets in files. A value that may occur by chance is
// looked for only in settings, so that no dependency is damaged.
type scrubber struct {
	anywhere   redact.Redactor
	inSettings redact.Redactor
}

func newScrubber(secrets []redact.Secret) *scrubber {
	var sure, all []redact.Secret
	for _, s := range secrets {
		if s.Class == redact.Credential {
			sure = append(sure, s)
		}
		if s.Class != redact.Ordinary {
			all = append(all, s)
		}
	}
	s := &scrubber{}
	s.anywhere.Add(sure...)
	s.inSettings.Add(all...)
	return s
}

// written is an entry of a folder that a command may have written.
type written struct {
	root *os.Root
	name string // a slash path in root
	info fs.FileInfo
	// mayBeSettings says that it lies where programs keep their settings.
	mayBeSettings bool
}

// eachWritten visits what has changed in dir at or after since. Other jobs may
// be changing the folder, so what vanishes is no error.
func eachWritten(ctx context.Context, dir string, since time.Time, mayBeSettings func(name string) bool, visit func(written) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return filepath.WalkDir(dir, func(full string, entry fs.DirEntry, err error) error {
		var changed time.Time
		if err == nil && full != dir {
			changed, err = changeTime(full)
		}
		if err == nil && !changed.Before(since) {
			f := written{root: root, name: full[len(dir)+1:]}
			f.mayBeSettings = mayBeSettings(f.name)
			f.info, err = entry.Info()
			if err == nil {
				err = errors.Join(f.makeReadable(), visit(f))
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return errors.Join(err, ctx.Err())
	})
}

// changeTime returns when a file last changed, which no command can set.
func changeTime(path string) (time.Time, error) {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return time.Time{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	return time.Unix(st.Ctim.Unix()), nil
}

func (f written) makeReadable() error {
	mode := f.info.Mode()
	switch {
	case mode.IsDir() && mode&0o500 != 0o500:
		return f.root.Chmod(f.name, mode|0o500)
	case mode.IsRegular() && mode&0o400 == 0:
		return f.root.Chmod(f.name, mode|0o400)
	}
	return nil
}

func (f written) open() (*os.File, error) {
	return f.root.OpenFile(f.name, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// finding is the secrets in one entry.
type finding struct {
	secrets []redact.Secret
	// mask is what can mask them. It is nil unless they are all in the content of a text file.
	mask *redact.Redactor
}

func (s *scrubber) find(f written) (found finding, err error) {
	if s.inSettings.Empty() {
		return finding{}, nil
	}
	label := path.Base(f.name)
	if f.info.Mode()&fs.ModeSymlink != 0 {
		target, err := f.root.Readlink(f.name)
		if err != nil {
			return finding{}, err
		}
		label += "\x00" + target
	}
	found.secrets, err = s.anywhere.Find(bytes.NewBufferString(label))
	if err != nil || len(found.secrets) > 0 || !f.info.Mode().IsRegular() {
		return found, err
	}
	file, err := f.open()
	if err != nil {
		return finding{}, err
	}
	defer file.Close()
	var binary nulFinder
	content := io.TeeReader(file, &binary)
	found.mask = &s.anywhere
	if f.mayBeSettings && f.info.Size() <= maxSettings {
		data, err := io.ReadAll(io.LimitReader(content, maxSettings))
		if err != nil {
			return finding{}, err
		}
		content = bytes.NewReader(data)
		if !binary {
			found.mask = &s.inSettings
		}
	}
	var packed bool
	found.secrets, packed, err = found.mask.FindUnpacking(content)
	if packed || bool(binary) {
		found.mask = nil
	}
	return found, err
}

// nulFinder becomes true when a NUL is written to it.
type nulFinder bool

func (f *nulFinder) Write(p []byte) (int, error) {
	*f = *f || bytes.IndexByte(p, 0) >= 0
	return len(p), nil
}

// clear masks what was found in a text file, and removes any other entry.
func (f written) clear(found finding) (err error) {
	// Go makes the folders of its modules read-only.
	parent := path.Dir(f.name)
	if info, statErr := f.root.Lstat(parent); statErr == nil && info.Mode()&0o200 == 0 {
		if err := f.root.Chmod(parent, info.Mode()|0o200); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, f.root.Chmod(parent, info.Mode())) }()
	}
	if found.mask == nil {
		return f.root.RemoveAll(f.name)
	}
	old, err := f.open()
	if err != nil {
		return err
	}
	defer old.Close()
	// A new file, since the old one may have another name outside the folder.
	if err := f.root.Remove(f.name); err != nil {
		return err
	}
	file, err := f.root.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.info.Mode().Perm())
	if err != nil {
		return err
	}
	masked := found.mask.Writer(file)
	_, err = io.Copy(masked, old)
	// With its old time, nothing that was built from it looks out of date.
	return errors.Join(err, masked.Flush(), file.Close(), f.root.Chtimes(f.name, time.Time{}, f.info.ModTime()))
}
