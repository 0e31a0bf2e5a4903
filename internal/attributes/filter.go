package attributes

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
)

// Unfiltered is a file that belongs to a filter, with content that did not pass through it.
type Unfiltered struct{ Path, Filter string }

// FilterError lists the files that keep a change from being committed. It has at least one.
type FilterError []Unfiltered

func (e FilterError) Error() string {
	more := ""
	if len(e) > 1 {
		more = fmt.Sprintf(" (%d such files)", len(e))
	}
	return fmt.Sprintf("%q is under the git filter %q, which does not run here, so its raw content would be committed%s: "+
		"leave that file and its attributes as they are, or commit it from a clone that has the filter", e[0].Path, e[0].Filter, more)
}

// CheckFilters returns a [FilterError] if the tree to holds content under a
// filter that the tree from does not hold under it. No filter runs here, so
// only such content can have passed through one. A new or changed file counts
// as under a filter if either tree says so: to drop the attribute is no way
// round it. LFS is the exception, where it is applied: a pointer has passed
// through it, and a file may leave it.
func (r Reader) CheckFilters(ctx context.Context, from, to odb.ID) error {
	written, affected, err := r.touched(ctx, from, to)
	if err != nil {
		return err
	}
	now, err := r.filters(ctx, to, affected)
	if err != nil {
		return err
	}
	before, err := r.filters(ctx, from, affected)
	if err != nil {
		return err
	}
	suspects := map[string]string{}
	for p := range affected {
		stillBinds := before[p] != "" && written[p] && (before[p] != lfs.Filter || r.LFS == nil)
		switch {
		case stillBinds && (now[p] == "" || now[p] == lfs.Filter):
			suspects[p] = before[p]
		case now[p] != "" && (written[p] || now[p] != before[p]):
			suspects[p] = now[p]
		}
	}
	if err := r.dropCleaned(ctx, suspects, affected); err != nil || len(suspects) == 0 {
		return err
	}
	filtered, err := r.filteredBlobs(ctx, from)
	if err != nil {
		return err
	}
	var found FilterError
	for _, p := range slices.Sorted(maps.Keys(suspects)) {
		if !filtered[filteredBlob{suspects[p], affected[p]}] {
			found = append(found, Unfiltered{p, suspects[p]})
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}

// touched returns the files of to that are new or have new content. Affected
// holds those, and all the others if an attributes file has changed.
func (r Reader) touched(ctx context.Context, from, to odb.ID) (written map[string]bool, affected map[string]odb.ID, err error) {
	written = map[string]bool{}
	affected = map[string]odb.ID{}
	newRules := false
	err = r.DB.Diff(ctx, from, to, func(c odb.Change) {
		newRules = newRules || path.Base(c.Path) == fileName
		if isFile(c.New) && (!isFile(c.Old) || c.New.ID != c.Old.ID) {
			written[c.Path] = true
			affected[c.Path] = c.New.ID
		}
	})
	if err == nil && newRules {
		affected, err = r.allFiles(ctx, to)
	}
	return written, affected, err
}

func (r Reader) allFiles(ctx context.Context, tree odb.ID) (map[string]odb.ID, error) {
	all := map[string]odb.ID{}
	err := r.DB.Diff(ctx, "", tree, func(c odb.Change) {
		if isFile(c.New) {
			all[c.Path] = c.New.ID
		}
	})
	return all, err
}

type filteredBlob struct {
	filter string
	id     odb.ID
}

// filteredBlobs returns the contents that tree holds under each filter.
func (r Reader) filteredBlobs(ctx context.Context, tree odb.ID) (map[filteredBlob]bool, error) {
	all, err := r.allFiles(ctx, tree)
	if err != nil {
		return nil, err
	}
	filters, err := r.filters(ctx, tree, all)
	blobs := map[filteredBlob]bool{}
	for p, filter := range filters {
		blobs[filteredBlob{filter, all[p]}] = true
	}
	return blobs, err
}

// filters returns the filter of each of the files that has one by the attributes of tree.
func (r Reader) filters(ctx context.Context, tree odb.ID, of map[string]odb.ID) (map[string]string, error) {
	paths := slices.Collect(maps.Keys(of))
	fs, err := r.governing(ctx, tree, paths)
	if err != nil {
		return nil, err
	}
	// Git takes the user's files from a repository, so this question gets an empty one.
	fs[".git/info/attributes"] = []byte(r.User.Info)
	fs[".git/global"] = []byte(r.User.Global)
	if !fs.mention("filter=") {
		return nil, nil
	}
	fs[".git/HEAD"] = []byte("ref: refs/heads/none\n")
	fs[".git/objects/none"] = nil
	fs[".git/refs/none.lock"] = nil
	filters := map[string]string{}
	err = r.within(fs, func(cmd git.Cmd) error {
		cmd = cmd.Setenv("GIT_DIR=" + cmd.Dir + "/.git").Config("core.attributesFile=" + cmd.Dir + "/.git/global")
		out, err := cmd.Input(strings.Join(paths, "\x00")+"\x00").Output(ctx, "check-attr", "--stdin", "-z", "filter")
		for f := range slices.Chunk(git.Fields(out), 3) { // path, attribute, value
			if len(f) == 3 && r.counts(f[2]) {
				filters[f[0]] = f[2]
			}
		}
		return err
	})
	return filters, err
}

// counts reports whether a value of the attribute names a filter that has to run.
func (r Reader) counts(value string) bool {
	return !slices.Contains([]string{"unspecified", "unset", "set", ""}, value) && !slices.Contains(r.SkippedFilters, value)
}

func (fs files) mention(text string) bool {
	for _, content := range fs {
		if bytes.Contains(content, []byte(text)) {
			return true
		}
	}
	return false
}

// Withhold returns to without what a [FilterError] of CheckFilters objects to:
// those files, and all attributes files, are as in from.
func (r Reader) Withhold(ctx context.Context, from, to odb.ID, found FilterError) (odb.ID, error) {
	undo := map[string]bool{}
	for _, u := range found {
		undo[u.Path] = true
	}
	var edits []odb.Entry
	err := r.DB.Diff(ctx, from, to, func(c odb.Change) {
		if undo[c.Path] || path.Base(c.Path) == fileName {
			edits = append(edits, odb.Entry{Name: c.Path, Mode: c.Old.Mode, ID: c.Old.ID})
		}
	})
	if err != nil {
		return "", err
	}
	return r.DB.Edit(ctx, to, edits)
}
