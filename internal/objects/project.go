package objects

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/guidance"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

// maxFileMap is small, as every request carries the map. [Store.Near] adds to it.
const maxFileMap = 2 << 10

// Project is what an agent is told about a repository.
type Project struct {
	DefaultBranch string `json:"default_branch"` // as of the last Fetch
	// FileMap is a sorted list of paths, one a line, in about 2 KiB. A folder
	// whose content does not fit has its number of entries instead.
	FileMap string `json:"file_map"`
	// Instructions is AGENTS.md, or else CLAUDE.md, and what it imports, in about 32 KiB.
	Instructions string `json:"instructions"`
}

// Context describes the project at commit, without the network.
func (s *Store) Context(ctx context.Context, commit ids.Commit) (Project, error) {
	trees, err := s.trees(ctx, commit)
	if err != nil {
		return Project{}, err
	}
	p := Project{DefaultBranch: s.DefaultBranch()}
	p.FileMap, _, err = s.fileMap(ctx, trees[0])
	if err != nil {
		return Project{}, err
	}
	p.Instructions, err = guidance.NewReader(s.textsOf(ctx, trees[0]), "").Root()
	return p, err
}

func (s *Store) textsOf(ctx context.Context, tree odb.ID) guidance.Read {
	return func(name string) (string, error) { return s.text(ctx, tree, name) }
}

// text reads the start of a text file, following symlinks inside the tree.
func (s *Store) text(ctx context.Context, tree odb.ID, name string) (string, error) {
	for range 8 {
		e, _, err := s.DB.Lookup(ctx, tree, name)
		if err != nil || e.Mode == 0 || e.Mode == odb.Dir || e.Mode == odb.Submodule {
			return "", err
		}
		data, err := s.DB.Blob(ctx, e.ID, guidance.MaxBytes+1)
		if err != nil {
			return "", err
		}
		if e.Mode == odb.Symlink {
			name = path.Join(path.Dir(name), string(data))
			continue
		}
		if slices.Contains(data, 0) {
			return "", nil
		}
		return string(data), nil
	}
	return "", nil
}

// fileMap opens folders from the top down, each if all of its entries still fit.
func (s *Store) fileMap(ctx context.Context, root odb.ID) (_ string, opened map[string]bool, _ error) {
	opened = map[string]bool{}
	var lines []string
	room := maxFileMap
	for queue := []odb.Entry{{ID: root}}; len(queue) > 0; queue = queue[1:] {
		prefix := queue[0].Name
		entries, err := s.DB.Entries(ctx, queue[0].ID)
		if err != nil {
			return "", nil, err
		}
		fit := 0
		size := 0
		for ; fit < len(entries) && size <= room; fit++ {
			size += len(prefix) + len(entries[fit].Name) + 1
			if entries[fit].Mode == odb.Dir {
				size += len("/ (100 entries)")
			}
		}
		switch {
		case size > room && prefix != "":
			lines = append(lines, fmt.Sprintf("%s (%d entries)", printable(prefix), len(entries)))
			continue
		case fit < len(entries):
			lines = append(lines, fmt.Sprintf("(%d more entries at the top are not listed)", len(entries)-fit))
		}
		room -= size
		opened[prefix] = true
		for _, e := range entries[:fit] {
			if e.Mode == odb.Dir {
				queue = append(queue, odb.Entry{Name: prefix + e.Name + "/", ID: e.ID})
			} else {
				lines = append(lines, printable(prefix+e.Name))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), opened, nil
}

// printable quotes a path that would not stay on its line.
func printable(path string) string {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}
