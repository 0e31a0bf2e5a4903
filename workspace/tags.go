package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
)

// tagsFile holds the repository's tags as a packed-refs file, so a checkout gets
// them all by one copy. The store's own packed-refs is a link to it, which keeps
// their objects. It lies among the marks of other downloads so that GC ages it
// with them, and its dot hides it from git there.
const (
	tagsFile   = "refs/fetched/.tags"
	packedRefs = "packed-refs"
)

// defaultMark names the commit of the default branch.
var defaultMark = fetchedRef("default")

// FetchTags brings the tags and the default branch that checkouts show up to
// date. [Workspace.Fetch] does so too.
func (w *Workspace) FetchTags(ctx context.Context) error {
	conn, err := w.connect(ctx, w.origin, false)
	if err != nil {
		return err
	}
	refs, err := conn.listTips(ctx)
	if err != nil {
		return err
	}
	name := remoteDefault(refs)
	if w.origin.local() {
		local, err := w.local.branches(ctx)
		if err != nil {
			return err
		}
		name = local.byDefault
	}
	return conn.copyTags(ctx, refs, name, "")
}

// listTips lists the branches and tags, and the refs that match more patterns.
func (conn connection) listTips(ctx context.Context, more ...string) (git.Refs, error) {
	return conn.list(ctx, append([]string{"HEAD", "refs/heads/*", "refs/tags/*", "refs/remotes/origin/*"}, more...)...)
}

// tag is an object with a name. Its target is what an annotated one stands for, and else the same.
type tag struct{ name, id, target string }

func tagsOf(refs git.Refs) []tag {
	var tags []tag
	for _, name := range slices.Sorted(maps.Keys(refs.IDs)) {
		if strings.HasPrefix(name, "refs/tags/") && checkBranch(name) == nil {
			tags = append(tags, tag{name, refs.IDs[name], cmp.Or(refs.IDs[name+"^{}"], refs.IDs[name])})
		}
	}
	return tags
}

// copyTags makes the store's tags and default branch those of refs. The store
// has the commit fetched already, if one is given.
func (conn connection) copyTags(ctx context.Context, refs git.Refs, defaultBranch, fetched string) error {
	s := conn.w.store
	have := map[string]bool{fetched: true, s.get(defaultMark): true}
	for line := range strings.Lines(s.get(tagsFile)) {
		id, _, _ := strings.Cut(line, " ")
		have[id] = true
	}
	tags := tagsOf(refs)
	err := conn.downloadTags(ctx, tags, have)
	// A partial clone cannot give what it never checked out. The tags of the history that it gave are enough.
	if errors.Is(err, errNoObject) {
		tags = slices.DeleteFunc(tags, func(t tag) bool { return errors.Is(conn.w.checkCommits(ctx, t.target), odb.ErrMissing) })
		err = conn.downloadTags(ctx, tags, have)
	}
	if err != nil {
		return err
	}
	if err := s.putTags(tags); err != nil {
		return err
	}
	tip := refs.IDs[refs.First("refs/heads/"+defaultBranch, "refs/remotes/origin/"+defaultBranch)]
	switch {
	case tip == "":
		err = remove(s.path(defaultMark))
	case have[tip]:
		err = s.putFetched(defaultMark, tip)
	default:
		err = conn.download(ctx, defaultMark, tip)
		if errors.Is(err, errNoObject) {
			err = remove(s.path(defaultMark))
		}
	}
	return errors.Join(err, s.put(defaultBranchFile, defaultBranch))
}

func (conn connection) downloadTags(ctx context.Context, tags []tag, have map[string]bool) error {
	wanted := map[string]bool{}
	for _, t := range tags {
		if !have[t.id] {
			wanted[t.id] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return conn.download(ctx, fetchedRef("tags"), slices.Sorted(maps.Keys(wanted))...)
}

// putTags replaces the store's tags with sorted ones.
func (s store) putTags(tags []tag) error {
	err := os.Symlink(tagsFile, s.path(packedRefs))
	if err == nil {
		err = disk.Sync(s.path())
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	lines := []string{"# pack-refs with: peeled fully-peeled sorted "}
	for _, t := range tags {
		lines = append(lines, t.id+" "+t.name)
		if t.target != t.id {
			lines = append(lines, "^"+t.target)
		}
	}
	return s.putFetched(tagsFile, strings.Join(lines, "\n"))
}

// putFetched is put for a file whose age tells GC when it was last fetched.
func (s store) putFetched(name, value string) error {
	if err := s.put(name, value); err != nil {
		return err
	}
	return os.Chtimes(s.path(name), time.Time{}, time.Now())
}

// fetchTagsFor calls FetchTags once for a run, unless Fetch has been called.
func (w *Workspace) fetchTagsFor(ctx context.Context, run string) error {
	if _, done := w.taggedRuns.Get(run); done || w.fetched.Load() {
		return nil
	}
	if err := w.FetchTags(ctx); err != nil {
		return err
	}
	w.taggedRuns.Put(run, true, 1)
	return nil
}
