package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/internal/git"
)

// What a workspace's folder holds. Lock files are never removed.
const (
	storeFolder     = "store.v1"     // a bare repository
	checkoutsFolder = "checkouts.v2" // <pool>/<n>, each beside <n>.lock
	unmarkedFolder  = "checkouts.v1" // the same, but any of them may hold a secret
	useLock         = "use.lock"
	fetchLock       = "fetch.lock"
	packLock        = "pack.lock"
)

// What the bare repository holds beyond git's own files.
const (
	keptFolder        = "kept" // for each run, a list of commits
	tempFolder        = "tmp"
	defaultBranchFile = "default-branch"
)

// storeSettings win over the user's, where those are read for their credentials.
const storeSettings = `[core]
	bare = true
	hooksPath = /dev/null
	attributesFile = /dev/null
	excludesFile = /dev/null
	fsmonitor = false
	logAllRefUpdates = false
	quotePath = false
	fsync = objects,derived-metadata
	fsyncMethod = fsync
[gc]
	auto = 0
[maintenance]
	auto = false
[fetch]
	unpackLimit = 1
	prune = false
	writeCommitGraph = false
[push]
	followTags = false
	gpgSign = false
	recurseSubmodules = no
[merge]
	directoryRenames = false
[http]
	lowSpeedLimit = 1
	lowSpeedTime = 300
`

// store is a workspace's folder.
type store struct {
	root string
	git  git.Cmd // on the bare repository, with none of the user's settings
}

func storeAt(program string, env []string, root string) store {
	repo := filepath.Join(root, storeFolder)
	return store{root, git.Cmd{Path: program, Dir: root, Env: append(git.Only(env, "PATH"),
		"GIT_DIR="+repo, "HOME="+filepath.Join(repo, "no-home"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")}}
}

// openStore makes the store if need be, and holds it against collection.
func openStore(ctx context.Context, program string, env []string, root, format string) (store, *flock.Flock, error) {
	root, err := filepath.Abs(root)
	if err == nil {
		err = os.MkdirAll(root, 0o700)
	}
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return store{}, nil, err
	}
	s := storeAt(program, env, root)
	inUse := flock.New(filepath.Join(root, useLock))
	if _, err := inUse.TryRLockContext(ctx, 20*time.Millisecond); err != nil {
		return store{}, nil, err
	}
	if !s.exists() {
		// Of several that make it at once, one wins.
		if err := s.create(format); err != nil && !s.exists() {
			return store{}, nil, errors.Join(err, inUse.Unlock())
		}
	}
	return s, inUse, nil
}

func (s store) exists() bool {
	_, err := os.Stat(s.path("HEAD"))
	return err == nil
}

// path returns a path in the bare repository.
func (s store) path(elem ...string) string {
	return filepath.Join(s.root, storeFolder, filepath.Join(elem...))
}

// formatSettings are the settings that say how a repository names its objects.
func formatSettings(format string) string {
	if format == "" || format == "sha1" {
		return "[core]\n\trepositoryFormatVersion = 0\n"
	}
	return "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = " + format + "\n"
}

func (s store) create(format string) error {
	tmp, err := os.MkdirTemp(s.root, "new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp) //nolint:errcheck // gone, unless this failed
	names := []string{"objects", "objects/pack", "refs", "refs/fetched", keptFolder, tempFolder}
	for _, name := range names {
		err = errors.Join(err, os.Mkdir(filepath.Join(tmp, name), 0o755))
	}
	err = errors.Join(err,
		os.WriteFile(filepath.Join(tmp, "HEAD"), []byte("ref: refs/heads/none\n"), 0o644),
		os.WriteFile(filepath.Join(tmp, "config"), []byte(formatSettings(format)+storeSettings), 0o644))
	for _, name := range slices.Concat(names, []string{"HEAD", "config", "."}) {
		err = errors.Join(err, disk.Sync(filepath.Join(tmp, name)))
	}
	if err != nil {
		return err
	}
	if err := os.Rename(tmp, s.path()); err != nil {
		return err
	}
	return errors.Join(disk.Sync(s.root), disk.Sync(filepath.Dir(s.root)))
}

// lock waits for one of the folder's locks.
func (s store) lock(ctx context.Context, name string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(s.root, name))
	_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	return lock, err
}

// ifFree runs use with the lock at path, unless someone holds that.
func ifFree(path string, use func() error) error {
	lock := flock.New(path)
	if ok, err := lock.TryLock(); !ok {
		return err
	}
	return errors.Join(use(), lock.Unlock())
}

// get returns a text file of the repository, trimmed, or "".
func (s store) get(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return strings.TrimSpace(string(data))
}

// put replaces a text file. Refs are written this way, and so never have a lock file to go stale.
func (s store) put(name, value string) error {
	if s.get(name) == strings.TrimSpace(value) {
		return nil
	}
	return disk.ReplaceDurably(s.path(name), s.path(tempFolder, "put-"+rand.Text()), []byte(value+"\n"), 0o600)
}

// fetchedRef names the ref that marks what was last fetched for some purpose.
func fetchedRef(purpose ...string) string { return "refs/fetched/" + digest(purpose...) }

// remove is [os.Remove] for a file that may be gone.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// names lists a folder that may be gone.
func names(dir string) []string {
	entries, _ := os.ReadDir(dir)
	list := make([]string, len(entries))
	for i, e := range entries {
		list[i] = e.Name()
	}
	return list
}
