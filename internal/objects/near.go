package objects

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/guidance"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

const (
	maxNearList = 2 << 10
	// maxNearFolders bounds the folders that are listed.
	maxNearFolders = 16
	// maxPathWords bounds the words of a task that are looked up.
	maxPathWords = 200
)

var pathWord = regexp.MustCompile(`[\pL\pN_.@+-]*/[\pL\pN_./@+-]*`)

// Near tells an agent what [Store.Context] does not of the places where its task
// lies: the files there, and the instructions that hold there. Those places are
// the globs that it may change, and the paths that the task's text names.
func (s *Store) Near(ctx context.Context, commit ids.Commit, globs []string, task string) (string, error) {
	trees, err := s.trees(ctx, commit)
	if err != nil {
		return "", err
	}
	root := trees[0]
	var places []string
	for _, glob := range globs {
		// The pattern makes all of a plain path its base.
		base, _ := doublestar.SplitPattern(glob + "/*")
		places = append(places, base)
	}
	for _, word := range pathWord.FindAllString(task, maxPathWords) {
		places = append(places, strings.TrimRight(word, "."))
	}
	folders, err := s.foldersOf(ctx, root, places)
	if err != nil {
		return "", err
	}
	files, err := s.filesIn(ctx, root, folders[:min(len(folders), maxNearFolders)])
	if err != nil {
		return "", err
	}
	reader := guidance.NewReader(s.textsOf(ctx, root), "")
	// The root's are read only so that what they import is not given again.
	if _, err := reader.Root(); err != nil {
		return "", err
	}
	var names []string
	for _, folder := range folders {
		names = append(names, folder.Name)
	}
	instructions, err := reader.Above(names...)
	return strings.TrimSpace(files + "\n" + instructions), err
}

// foldersOf returns, once each, the deepest folder below the root that is or would hold each place.
func (s *Store) foldersOf(ctx context.Context, root odb.ID, places []string) (folders []odb.Entry, err error) {
	for _, place := range places {
		for dir := path.Clean(place); dir != "." && !path.IsAbs(dir); dir = path.Dir(dir) {
			e, _, err := s.DB.Lookup(ctx, root, dir)
			if err != nil {
				return nil, err
			}
			if e.Mode != odb.Dir {
				continue
			}
			if !slices.ContainsFunc(folders, func(f odb.Entry) bool { return f.Name == dir }) {
				folders = append(folders, odb.Entry{Name: dir, ID: e.ID})
			}
			break
		}
	}
	return folders, nil
}

// filesIn lists, a line for each, the folders that the project's file map leaves closed.
func (s *Store) filesIn(ctx context.Context, root odb.ID, folders []odb.Entry) (string, error) {
	if len(folders) == 0 {
		return "", nil
	}
	_, opened, err := s.fileMap(ctx, root)
	if err != nil {
		return "", err
	}
	closed := slices.DeleteFunc(slices.Clone(folders), func(f odb.Entry) bool { return opened[f.Name+"/"] })
	var out strings.Builder
	for i, folder := range closed {
		entries, err := s.DB.Entries(ctx, folder.ID)
		if err != nil {
			return "", err
		}
		end := out.Len() + (maxNearList-out.Len())/(len(closed)-i)
		out.WriteString(printable(folder.Name+"/") + " has:")
		for n, e := range entries {
			if out.Len() >= end {
				fmt.Fprintf(&out, " (%d more)", len(entries)-n)
				break
			}
			if e.Mode == odb.Dir {
				e.Name += "/"
			}
			out.WriteString(" " + printable(e.Name))
		}
		out.WriteString("\n")
	}
	return out.String(), nil
}
