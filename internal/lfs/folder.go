package lfs

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/disk"
)

// ErrObject is an object that is missing, or is not what its pointer says.
var ErrObject = errors.New("a Git LFS object is missing or corrupt")

// transfers is how many objects are copied at once.
const transfers = 8

// Folder is a path such as .git/lfs, which need not exist. Any number of processes may use it.
type Folder string

// Objects returns the folder that a reader of the objects needs.
func (f Folder) Objects() string { return filepath.Join(string(f), "objects") }

func (f Folder) temp() string { return filepath.Join(string(f), "tmp") }

func (f Folder) path(p Pointer) string {
	return filepath.Join(f.Objects(), p.OID[:2], p.OID[2:4], p.OID)
}

// Exists reports whether the folder has ever been given an object.
func (f Folder) Exists() bool {
	_, err := os.Stat(f.Objects())
	return err == nil
}

// Has reports whether there is an object of the right name and size.
func (f Folder) Has(p Pointer) bool {
	info, err := os.Stat(f.path(p))
	return p.Size == 0 || err == nil && info.Size() == p.Size
}

// Lacking returns one file for each object that the folder does not have.
func (f Folder) Lacking(files []File) (lacking []File) {
	for _, file := range distinct(files) {
		if !f.Has(file.Pointer) {
			lacking = append(lacking, file)
		}
	}
	return lacking
}

func distinct(files []File) (first []File) {
	seen := map[Pointer]bool{}
	for _, file := range files {
		if !seen[file.Pointer] && file.Size > 0 {
			first = append(first, file)
		}
		seen[file.Pointer] = true
	}
	return first
}

func (f File) bad(format string, args ...any) error {
	return fmt.Errorf("%w: that of %q (%.12s) %s", ErrObject, f.Path, f.OID, fmt.Sprintf(format, args...))
}

// measure copies r to w, and returns the pointer of what it read.
func measure(ctx context.Context, w io.Writer, r io.Reader) (p Pointer, err error) {
	h := sha256.New()
	p.Size, err = io.Copy(io.MultiWriter(h, w), untilDone{ctx, r})
	p.OID = hex.EncodeToString(h.Sum(nil))
	return p, err
}

// untilDone lets a long copy be stopped.
type untilDone struct {
	ctx context.Context
	r   io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.r.Read(p)
}

func (f Folder) open(file File) (*os.File, error) {
	object, err := os.Open(f.path(file.Pointer))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, file.bad("is not in %s", f)
	}
	return object, err
}

// Read writes a file's content to w. After [ErrObject], what it wrote is not that content.
func (f Folder) Read(ctx context.Context, w io.Writer, file File) error {
	if file.Size == 0 {
		return nil
	}
	object, err := f.open(file)
	if err != nil {
		return err
	}
	defer object.Close()
	got, err := measure(ctx, w, object)
	if err == nil && got != file.Pointer {
		return file.bad("is corrupt in %s", f)
	}
	return err
}

// Write durably stores content as an object.
func (f Folder) Write(ctx context.Context, content io.Reader) (Pointer, error) {
	return f.write(ctx, content, func(Pointer) error { return nil })
}

// receive durably stores a file's content, which comes from source, unless it is not that.
func (f Folder) receive(ctx context.Context, file File, content io.Reader, source string) error {
	_, err := f.write(ctx, io.LimitReader(content, file.Size+1), func(got Pointer) error {
		if got != file.Pointer {
			return file.bad("is corrupt in %s", source)
		}
		return nil
	})
	return err
}

func (f Folder) write(ctx context.Context, content io.Reader, check func(Pointer) error) (Pointer, error) {
	if err := os.MkdirAll(f.temp(), 0o777); err != nil {
		return Pointer{}, err
	}
	temp, err := os.OpenFile(filepath.Join(f.temp(), "muster-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Pointer{}, err
	}
	defer os.Remove(temp.Name()) //nolint:errcheck // gone, unless this failed
	p, err := measure(ctx, temp, content)
	if err == nil {
		err = check(p)
	}
	if err == nil {
		err = temp.Sync()
	}
	if err := errors.Join(err, temp.Close()); err != nil || p.Size == 0 {
		return p, err
	}
	return p, f.install(temp.Name(), p)
}

// install syncs every folder on the way, since another writer may have just made one.
func (f Folder) install(temp string, p Pointer) error {
	path := f.path(p)
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.Rename(temp, path)
	}
	for range 5 {
		path = filepath.Dir(path)
		if err == nil {
			err = disk.Sync(path)
		}
	}
	return err
}

// CopyFrom takes from source the objects of files that the folder lacks.
func (f Folder) CopyFrom(ctx context.Context, source Folder, files []File) error {
	return each(ctx, f.Lacking(files), func(ctx context.Context, file File) error {
		object, err := source.open(file)
		if err != nil {
			return err
		}
		defer object.Close()
		return f.receive(ctx, file, object, string(source))
	})
}

func each(ctx context.Context, files []File, do func(context.Context, File) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(transfers)
	for _, file := range files {
		g.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, file)
		})
	}
	return g.Wait()
}

// List returns the pointer of each object.
func (f Folder) List() (all []Pointer, err error) {
	if !f.Exists() {
		return nil, nil
	}
	err = filepath.WalkDir(f.Objects(), func(_ string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || len(e.Name()) != 2*sha256.Size {
			return err
		}
		info, err := e.Info()
		if err == nil {
			all = append(all, Pointer{OID: e.Name(), Size: info.Size()})
		}
		return err
	})
	return all, err
}

// Prune removes objects, and what killed writers left. Nobody else may be using the folder.
func (f Folder) Prune(unwanted []Pointer) error {
	err := os.RemoveAll(f.temp())
	for _, p := range unwanted {
		err = errors.Join(err, os.Remove(f.path(p)))
	}
	return err
}
