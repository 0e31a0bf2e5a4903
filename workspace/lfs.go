package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/internal/text"
)

// ErrLFSObject is the content of a file in Git LFS that is missing, or is not what its pointer says.
var ErrLFSObject = lfs.ErrObject

const (
	// lfsFolder is beside the store's objects, where git-lfs looks for those of an alternate.
	lfsFolder = "lfs"
	lfsLock   = "lfs.lock"
)

// lfsState is what a workspace knows of Git LFS.
type lfsState struct {
	// pointersOnly says that the user wants pointers in place of contents.
	pointersOnly bool
	store        lfs.Store
	// The commits whose objects this process has fetched or sent.
	fetched, sent odb.Cache[string, bool]
}

func (s store) lfs() lfs.Folder { return lfs.Folder(s.path(lfsFolder)) }

// openLFS returns the store of LFS objects, or nil if LFS is to be like any filter that does not run.
func (w *Workspace) openLFS(skippedFilters []string) *lfs.Store {
	w.lfs.pointersOnly = text.Getenv(w.cfg.Env, "GIT_LFS_SKIP_SMUDGE") == "1" || slices.Contains(skippedFilters, lfs.Filter)
	w.lfs.fetched.Limit = 1 << 10
	w.lfs.sent.Limit = 1 << 16
	w.lfs.store.Folder = w.store.lfs()
	w.lfs.store.Fetch = func(ctx context.Context, tree odb.ID, files []lfs.File) error {
		return w.fetchObjects(ctx, w.origin, nil, tree, files)
	}
	w.lfs.store.HasDriver = sync.OnceValue(func() bool {
		_, err := exec.LookPath("git-lfs")
		return err == nil
	})
	if w.lfs.pointersOnly || w.origin.scheme == "ssh" {
		return nil
	}
	return &w.lfs.store
}

// fetchLFS copies the LFS objects of a commit from its repository, through conn if that is not nil.
func (w *Workspace) fetchLFS(ctx context.Context, from address, conn *connection, commit string) error {
	if done, _ := w.lfs.fetched.Get(commit); done || w.lfs.pointersOnly {
		return nil
	}
	tree, err := w.db.ParseTree(ctx, commit)
	if err != nil {
		return err
	}
	files, err := w.attributes.AllPointers(ctx, tree)
	if err == nil && len(files) > 0 && w.attributes.LFS == nil {
		err = overSSH(files)
	}
	if err == nil {
		err = w.fetchObjects(ctx, from, conn, tree, files)
	}
	if err != nil {
		return fmt.Errorf("%w (GIT_LFS_SKIP_SMUDGE=1 works with the pointers in place of the files)", err)
	}
	w.lfs.fetched.Put(commit, true, 1)
	return nil
}

func overSSH(files []lfs.File) error {
	return fmt.Errorf("%q is in Git LFS, which is not used over SSH: name the repository by its https URL, or name a clone of it", files[0].Path)
}

// fetchObjects waits for other fetches, since checkouts that start together want the same objects.
func (w *Workspace) fetchObjects(ctx context.Context, from address, conn *connection, tree odb.ID, files []lfs.File) error {
	own := w.store.lfs()
	if len(own.Lacking(files)) == 0 {
		return nil
	}
	lock, err := w.store.lock(ctx, lfsLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	files = own.Lacking(files)
	switch {
	case len(files) == 0:
		return nil
	case from.local():
		theirs, err := w.lfsFolderOf(ctx, from)
		if err == nil {
			err = own.CopyFrom(ctx, theirs, files)
		}
		if errors.Is(err, lfs.ErrObject) {
			return fmt.Errorf("%w: run `git lfs fetch` in %s for that commit, after `git lfs fsck` if it is corrupt", err, from.clean)
		}
		return err
	case conn == nil:
		fresh, err := w.connect(ctx, from, false)
		if err != nil {
			return err
		}
		conn = &fresh
	}
	return conn.withLFS(ctx, tree, files, func(c *lfs.Client) error { return c.Download(ctx, own, files) })
}

// lfsFolderOf returns where git-lfs keeps the objects of a local repository.
func (w *Workspace) lfsFolderOf(ctx context.Context, at address) (_ lfs.Folder, err error) {
	r := w.local
	if at.clean != r.dir {
		r, err = findLocal(ctx, w.user, at.clean)
		if err != nil {
			return "", err
		}
	}
	out, _ := r.git.Output(ctx, "config", "--get", "lfs.storage") // it fails if that is not set
	folder := cmp.Or(strings.TrimSpace(out), lfsFolder)
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(r.common, folder)
	}
	return lfs.Folder(folder), nil
}

// sendLFS gives the repository the LFS objects that a push of refspecs will name.
func (conn connection) sendLFS(ctx context.Context, specs []string) error {
	w := conn.w
	if w.attributes.LFS == nil || !w.store.lfs().Exists() {
		return nil
	}
	var tips []string
	var ref string
	for _, spec := range specs {
		if commit, to, _ := strings.Cut(strings.TrimPrefix(spec, "+"), ":"); commit != "" {
			tips = append(tips, commit)
			ref = to
		}
	}
	if len(tips) == 0 {
		return nil
	}
	commits, files, err := w.unsent(ctx, tips)
	if err == nil && len(files) > 0 {
		err = conn.sendObjects(ctx, tips[0], ref, files)
	}
	if err != nil {
		return err
	}
	for _, commit := range commits {
		w.lfs.sent.Put(commit, true, 1)
	}
	return nil
}

// unsent returns the commits up to tips that neither came from the repository nor
// were sent to it, and the pointers that they add.
func (w *Workspace) unsent(ctx context.Context, tips []string) (commits []string, files []lfs.File, err error) {
	out, err := w.store.git.Input(strings.Join(tips, "\n")+"\n").Output(ctx, "rev-list", "--parents", "--stdin", "--not", "--glob=refs/fetched/*")
	if err != nil {
		return nil, nil, err
	}
	for line := range strings.Lines(out) {
		names := strings.Fields(line)
		if sent, _ := w.lfs.sent.Get(names[0]); sent {
			continue
		}
		var trees [2]odb.ID // its own, and its first parent's if it has one
		for i, name := range names[:min(len(names), len(trees))] {
			trees[i], err = w.db.ParseTree(ctx, name)
			if err != nil {
				return nil, nil, err
			}
		}
		added, err := w.attributes.NewPointers(ctx, trees[1], trees[0])
		if err != nil {
			return nil, nil, err
		}
		commits = append(commits, names[0])
		files = append(files, added...)
	}
	return commits, files, nil
}

func (conn connection) sendObjects(ctx context.Context, commit, ref string, files []lfs.File) error {
	own := conn.w.store.lfs()
	if conn.to.local() {
		theirs, err := conn.w.lfsFolderOf(ctx, conn.to)
		if err != nil {
			return err
		}
		return theirs.CopyFrom(ctx, own, files)
	}
	tree, err := conn.w.db.ParseTree(ctx, commit)
	if err != nil {
		return err
	}
	return conn.withLFS(ctx, tree, files, func(c *lfs.Client) error { return c.Upload(ctx, own, ref, files) })
}

// lfsSettings lets git in a checkout use the machine's git-lfs, which reads the store's objects.
func (w *Workspace) lfsSettings() string {
	if w.attributes.LFS == nil || !w.lfs.store.HasDriver() {
		return ""
	}
	return "[filter \"lfs\"]\n\tprocess = git-lfs filter-process\n"
}

// lfsReadable returns the folder of the LFS objects, if there are any.
func (w *Workspace) lfsReadable() []string {
	if w.attributes.LFS == nil || !w.store.lfs().Exists() {
		return nil
	}
	return []string{w.store.lfs().Objects()}
}

// collectLFS removes the LFS objects whose pointers are no longer in the store. Nobody may have it open.
func (s store) collectLFS(ctx context.Context) error {
	all, err := s.lfs().List()
	if err != nil || len(all) == 0 {
		return cmp.Or(err, s.lfs().Prune(nil))
	}
	format, err := s.git.Output(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	db := odb.Open(s.path("objects"), strings.TrimSpace(format), s.git)
	defer db.Close()
	var unwanted []lfs.Pointer
	for _, p := range all {
		id, err := db.Hash("blob", int64(len(p.Text())), strings.NewReader(p.Text()))
		if err == nil {
			_, err = db.Blob(ctx, id, 0)
		}
		if errors.Is(err, odb.ErrMissing) {
			unwanted = append(unwanted, p)
		} else if err != nil {
			return err
		}
	}
	return s.lfs().Prune(unwanted)
}

// lfsConfig returns the settings in a tree's .lfsconfig.
func (w *Workspace) lfsConfig(ctx context.Context, tree odb.ID) (map[string]string, error) {
	e, _, err := w.db.Lookup(ctx, tree, lfs.ConfigFile)
	if err != nil || e.Mode != odb.File && e.Mode != odb.Exec {
		return nil, err
	}
	out, err := w.store.git.Output(ctx, "config", "-z", "--list", "--no-includes", "--blob", e.ID.String())
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", lfs.ConfigFile, err)
	}
	return git.ParseConfig(out), nil
}
