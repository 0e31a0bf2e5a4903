package odb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Mode is the kind of a tree's entry. Zero means that there is none.
type Mode uint32

// The modes that git has.
const (
	Dir       Mode = 0o40000
	File      Mode = 0o100644
	Exec      Mode = 0o100755
	Symlink   Mode = 0o120000
	Submodule Mode = 0o160000
)

func (m Mode) String() string {
	switch m {
	case 0:
		return ""
	case File:
		return "100644"
	}
	return strconv.FormatUint(uint64(m), 8)
}

// ModeOf returns git's mode for a Unix one, or zero for a special file.
func ModeOf(unix uint32) Mode {
	switch kind := Mode(unix & 0o170000); {
	case kind == Dir || kind == Symlink || kind == Submodule:
		return kind
	case kind != 0o100000:
		return 0
	case unix&0o100 != 0:
		return Exec
	}
	return File
}

// Entry is one name in a tree.
type Entry struct {
	Name string
	Mode Mode
	ID   ID
}

// Compare orders entries as git does: a folder sorts as if its name ended in a slash.
func Compare(a, b Entry) int {
	n := min(len(a.Name), len(b.Name))
	if c := strings.Compare(a.Name[:n], b.Name[:n]); c != 0 {
		return c
	}
	return cmp.Compare(a.byteAt(n), b.byteAt(n))
}

func (e Entry) byteAt(i int) byte {
	switch {
	case i < len(e.Name):
		return e.Name[i]
	case e.Mode == Dir:
		return '/'
	}
	return 0
}

func parseTree(data string, idSize int) ([]Entry, error) {
	entries := make([]Entry, 0, len(data)/(idSize+20))
	for data != "" {
		head, rest, _ := strings.Cut(data, "\x00")
		octal, name, _ := strings.Cut(head, " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || ModeOf(uint32(mode)) == 0 || name == "" || len(rest) < idSize {
			return nil, errors.New("a tree in the repository is malformed: check it with `git fsck`")
		}
		entries = append(entries, Entry{name, ModeOf(uint32(mode)), ID(rest[:idSize])})
		data = rest[idSize:]
	}
	if !slices.IsSortedFunc(entries, Compare) {
		slices.SortFunc(entries, Compare)
	}
	return entries, nil
}

// writeTree stores sorted entries, which it keeps.
func (db *DB) writeTree(entries []Entry) (ID, error) {
	var b strings.Builder
	b.Grow(len(entries) * (db.size + 24))
	for _, e := range entries {
		b.WriteString(e.Mode.String())
		b.WriteByte(' ')
		b.WriteString(e.Name)
		b.WriteByte(0)
		b.WriteString(string(e.ID))
	}
	id, err := db.Write("tree", int64(b.Len()), strings.NewReader(b.String()))
	if err == nil {
		db.remember(id, parsed{entries: entries})
	}
	return id, err
}

func find(entries []Entry, name string) (int, bool) {
	if i, ok := slices.BinarySearchFunc(entries, Entry{Name: name}, Compare); ok {
		return i, true
	}
	return slices.BinarySearchFunc(entries, Entry{Name: name, Mode: Dir}, Compare)
}

// Lookup returns the entry at a slash path, or the zero Entry. It is blocked
// when something other than a folder stands at one of the path's parents.
func (db *DB) Lookup(ctx context.Context, tree ID, path string) (e Entry, blocked bool, err error) {
	e = Entry{Mode: Dir, ID: tree}
	for name := range strings.SplitSeq(path, "/") {
		if e.Mode != Dir {
			return Entry{}, true, nil
		}
		entries, err := db.Entries(ctx, e.ID)
		i, ok := find(entries, name)
		if !ok {
			return Entry{}, false, err
		}
		e = entries[i]
	}
	return e, false, nil
}

// Change is a path that differs between two trees. Neither side is a folder.
type Change struct {
	Path     string
	Old, New Entry
}

// Diff calls visit for each change, in git's order. The empty ID is an empty tree.
func (db *DB) Diff(ctx context.Context, from, to ID, visit func(Change)) error {
	return db.diff(ctx, "", from, to, visit)
}

func (db *DB) diff(ctx context.Context, prefix string, from, to ID, visit func(Change)) error {
	if from == to {
		return nil
	}
	a, err := db.Entries(ctx, from)
	if err != nil {
		return err
	}
	b, err := db.Entries(ctx, to)
	for err == nil && len(a)+len(b) > 0 {
		var old, now Entry
		switch {
		case len(a) > 0 && len(b) > 0 && a[0] == b[0]:
			a = a[1:]
			b = b[1:]
			continue
		case len(b) == 0 || len(a) > 0 && Compare(a[0], b[0]) < 0:
			old = a[0]
			a = a[1:]
		case len(a) == 0 || Compare(a[0], b[0]) > 0:
			now = b[0]
			b = b[1:]
		default:
			old = a[0]
			now = b[0]
			a = a[1:]
			b = b[1:]
		}
		path := prefix + cmp.Or(old.Name, now.Name)
		if old.Mode == Dir || now.Mode == Dir {
			err = db.diff(ctx, path+"/", old.ID, now.ID, visit)
		} else {
			visit(Change{path, old, now})
		}
	}
	return err
}

// Edit stores tree with each entry put at the slash path that is its Name, in
// place of whatever is in the way. An entry with no mode removes its path.
func (db *DB) Edit(ctx context.Context, tree ID, edits []Entry) (ID, error) {
	if len(edits) == 0 {
		return tree, nil
	}
	id, err := db.edit(ctx, tree, edits)
	if id == "" && err == nil {
		return db.writeTree(nil)
	}
	return id, err
}

// edit returns the empty ID when nothing is left.
func (db *DB) edit(ctx context.Context, tree ID, edits []Entry) (ID, error) {
	old, err := db.Entries(ctx, tree)
	if err != nil {
		return "", err
	}
	set := map[string]Entry{}
	below := map[string][]Entry{}
	for _, e := range edits {
		if name, rest, nested := strings.Cut(e.Name, "/"); nested {
			below[name] = append(below[name], Entry{rest, e.Mode, e.ID})
		} else {
			set[name] = e
		}
	}
	for name, edits := range below {
		e, replaced := set[name]
		if i, ok := find(old, name); ok && !replaced {
			e = old[i]
		}
		var sub ID
		if e.Mode == Dir {
			sub = e.ID
		}
		sub, err = db.edit(ctx, sub, edits)
		if err != nil {
			return "", err
		}
		if sub != "" {
			set[name] = Entry{name, Dir, sub}
		} else if e.Mode == Dir {
			set[name] = Entry{}
		}
	}
	entries := splice(old, set)
	if len(entries) == 0 {
		return "", nil
	}
	return db.writeTree(entries)
}

// splice returns a copy of old with the names in set replaced, added or removed.
func splice(old []Entry, set map[string]Entry) []Entry {
	var added []Entry
	for _, e := range set {
		if e.Mode != 0 {
			added = append(added, e)
		}
	}
	slices.SortFunc(added, Compare)
	entries := make([]Entry, 0, len(old)+len(added))
	for _, e := range old {
		if _, replaced := set[e.Name]; replaced {
			continue
		}
		for len(added) > 0 && Compare(added[0], e) < 0 {
			entries = append(entries, added[0])
			added = added[1:]
		}
		entries = append(entries, e)
	}
	return append(entries, added...)
}
