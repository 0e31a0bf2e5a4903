package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/internal/text"
)

// fetchSubmodules copies the commits of commit's submodules, and of theirs, to
// the store, which is all that a checkout needs to fill them in.
func (w *Workspace) fetchSubmodules(ctx context.Context, parent address, commit, prefix string) error {
	if text.Getenv(w.cfg.Env, "MUSTER_SKIP_SUBMODULES") == "1" {
		return nil
	}
	root, err := w.db.ParseTree(ctx, commit)
	if err != nil {
		return err
	}
	list, _, err := w.db.Lookup(ctx, root, ".gitmodules")
	if err != nil || list.Mode != odb.File && list.Mode != odb.Exec {
		return err
	}
	out, err := w.store.git.Output(ctx, "config", "-z", "--list", "--no-includes", "--blob", list.ID.String())
	if err != nil {
		return fmt.Errorf("read %s.gitmodules: %w", prefix, err)
	}
	settings := git.ParseConfig(out)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		section, ok := strings.CutSuffix(key, ".path")
		if !ok || settings[section+".update"] == "none" {
			continue
		}
		path := strings.TrimSuffix(settings[key], "/")
		e, _, err := w.db.Lookup(ctx, root, path)
		if err != nil {
			return err
		}
		if e.Mode != odb.Submodule || !filepath.IsLocal(path) {
			continue
		}
		from, ok, err := submoduleAddress(parent, path, settings[section+".url"])
		if ok {
			err = w.fetchSubmodule(ctx, from, e.ID.String())
		}
		if ok && err == nil {
			err = w.fetchLFS(ctx, from, nil, e.ID.String())
		}
		if err != nil {
			return fmt.Errorf("the submodule %q cannot be fetched (set MUSTER_SKIP_SUBMODULES=1 to leave submodules empty): %w", prefix+path, err)
		}
		if ok {
			if err := w.fetchSubmodules(ctx, from, e.ID.String(), prefix+path+"/"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Workspace) fetchSubmodule(ctx context.Context, from address, commit string) error {
	mark := fetchedRef("submodule", commit)
	if w.store.get(mark) == commit {
		return nil
	}
	conn, err := w.connect(ctx, from, false)
	if err != nil {
		return err
	}
	return conn.downloadAny(ctx, mark, "refs/heads/*", commit)
}

// submoduleAddress says where a submodule comes from. That of a local
// repository comes from the user's own copy, and is left empty if theirs is.
func submoduleAddress(parent address, path, url string) (from address, ok bool, err error) {
	if parent.local() {
		dir := filepath.Join(parent.clean, path)
		_, err := os.Lstat(filepath.Join(dir, ".git"))
		return address{clean: dir}, err == nil, nil
	}
	if strings.HasPrefix(url, "./") || strings.HasPrefix(url, "../") {
		url = resolveRelative(parent.clean, url)
	}
	from, err = parseAddress(url)
	if err != nil {
		return address{}, false, err
	}
	// A remote's files may not steer a fetch to this machine's files, or to plain HTTP elsewhere.
	if from.local() || from.scheme == "http" && !parent.sameServer(from) {
		return address{}, false, errors.New("its URL is neither https nor ssh")
	}
	return from, true, nil
}

// resolveRelative applies a relative URL as git does, but never climbs past the host.
func resolveRelative(base, relative string) string {
	start := strings.Index(base, ":") + 1
	if scheme, rest, ok := strings.Cut(base, "://"); ok {
		host, _, _ := strings.Cut(rest, "/")
		start = len(scheme) + len("://") + len(host)
	}
	path := filepath.Join("/", base[start:], relative)
	if start < len(base) && base[start] != '/' {
		path = path[1:]
	}
	return base[:start] + path
}
