package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/redact"
)

// maxAccessFile bounds a file that is handed to a job, and searched for secrets.
const maxAccessFile = 16 << 20

// accessValues is an [Access] with its values.
type accessValues struct {
	setup     bool // it is for Setup, not for the work
	network   bool
	env       []string
	files     map[string][]byte // by path in the checkout
	homeFiles map[string][]byte // by path in the home folder
}

// CheckAccess returns an error that names each variable and file of a that this
// runner cannot hand over.
func (l *Local) CheckAccess(a Access) error {
	_, err := l.valuesOf(a)
	return err
}

func (l *Local) valuesOf(a Access) (accessValues, error) {
	access := accessValues{network: a.Network, files: map[string][]byte{}, homeFiles: map[string][]byte{}}
	var errs []error
	for _, name := range a.Env {
		value, ok := l.box.Host()[name]
		if !ok {
			name, _, _ = strings.Cut(name, "=") // a value given by mistake must not be printed
			errs = append(errs, fmt.Errorf("the variable %s is named in Access.Env and is not set; export it, and give only its name", name))
		}
		access.env = append(access.env, name+"="+value)
	}
	for _, name := range a.Files {
		dir := l.cfg.FilesDir
		into := access.files
		rel, inHome := strings.CutPrefix(name, "~/")
		if inHome {
			dir = l.box.Host().Home("")
			into = access.homeFiles
		}
		data, err := readAccessFile(dir, rel)
		if err != nil {
			errs = append(errs, fmt.Errorf("the file %s is named in Access.Files and %w", name, err))
		}
		into[path.Clean(rel)] = data
	}
	return access, fault.Wrap(fault.Infra, errors.Join(errs...))
}

func readAccessFile(dir, rel string) ([]byte, error) {
	if !filepath.IsLocal(rel) || slices.Contains(strings.Split(strings.ToLower(rel), "/"), ".git") {
		return nil, errors.New("is outside the project's files; give a path from the project's root, or one that starts with ~/")
	}
	if dir == "" {
		return nil, errors.New("there is no folder to take it from; run in a local checkout that has it")
	}
	file := filepath.Join(dir, rel)
	switch info, err := os.Stat(file); {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("is not in %s; create it there", dir)
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxAccessFile):
		return nil, fmt.Errorf("is not a plain file of at most %d MiB; name each file that is needed", maxAccessFile>>20)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return data, nil
}

func (access accessValues) secrets() (all []redact.Secret) {
	for _, pair := range access.env {
		name, value, _ := strings.Cut(pair, "=")
		all = append(all, redact.Variable(name, value)...)
	}
	for _, name := range access.inCheckout() {
		all = append(all, redact.File(name, access.files[name])...)
	}
	for name, data := range access.homeFiles {
		all = append(all, redact.File("~/"+name, data)...)
	}
	return all
}

// isSecret reports whether access hands over any variable or file.
func (access accessValues) isSecret() bool {
	return len(access.env)+len(access.files)+len(access.homeFiles) > 0
}

func (access accessValues) inCheckout() []string { return slices.Sorted(maps.Keys(access.files)) }

// withAccess calls do while the files of access are in place. A file that one of them
// stood in for is put back.
func (r *run) withAccess(access accessValues, do func() (Result, error)) (res Result, err error) {
	done, err := r.expose(access)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, done()) }()
	if err := r.putInHome(access.homeFiles); err != nil {
		return Result{}, err
	}
	if len(access.files) == 0 {
		return do()
	}
	// The commit may hold links, and the command may make more. None is followed out.
	root, err := os.OpenRoot(r.dir)
	if err != nil {
		return Result{}, err
	}
	defer root.Close()
	for _, name := range access.inCheckout() {
		if link := linkOnTheWay(root, name); link != "" {
			return Result{Failure: fmt.Sprintf("%s of Access.Files cannot be put in the checkout: %s is not a folder", name, link), Origin: fault.Code}, nil
		}
		aside := filepath.Join(r.temp.path, digest(name))
		displaced := os.Rename(filepath.Join(r.dir, name), aside) == nil
		defer func() {
			if linkOnTheWay(root, name) == "" && root.RemoveAll(name) == nil && displaced {
				_ = os.Rename(aside, filepath.Join(r.dir, name)) // the snapshot leaves this path out anyway
			}
		}()
		if err := writeNew(root, name, access.files[name]); err != nil {
			return Result{}, fmt.Errorf("handing over %s: %w", name, err)
		}
	}
	return do()
}

// linkOnTheWay returns the first parent of name that exists and is no folder.
func linkOnTheWay(root *os.Root, name string) string {
	for i, c := range name {
		if c == '/' {
			if info, err := root.Lstat(name[:i]); err == nil && !info.IsDir() {
				return name[:i]
			}
		}
	}
	return ""
}

// writeNew puts a private file in place of whatever is at name.
func writeNew(root *os.Root, name string, data []byte) error {
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.RemoveAll(name)); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// refuseSecrets returns a policy error if a changed file gained a secret. One
// that the file held before the change is not the job's doing.
func (r *run) refuseSecrets(ctx context.Context, path string, content io.Reader) error {
	inName, _ := r.secrets.Find(strings.NewReader(path)) // a string can always be read
	found, _, err := r.secrets.FindUnpacking(content)
	found = append(found, inName...)
	if err != nil || len(found) == 0 {
		return err
	}
	found = r.notCommitted(ctx, path, found)
	if len(found) > 0 {
		return fault.Errorf(fault.Policy, "the change contains the value of %s in %s", found[0].Name, path)
	}
	return nil
}
