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

	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

const (
	maxFileMap      = 8 << 10
	maxInstructions = 32 << 10
)

// Project is what an agent is told about a repository.
type Project struct {
	DefaultBranch string `json:"default_branch"` // as of the last Fetch
	// FileMap is a sorted list of paths, one a line, in about 8 KiB. A folder
	// whose content does not fit has its number of entries instead.
	FileMap string `json:"file_map"`
	// Instructions is the first 32 KiB of AGENTS.md, or else of CLAUDE.md.
	Instructions string `json:"instructions"`
}

// Context describes the project at commit, without the network.
func (s *Store) Context(ctx context.Context, commit ids.Commit) (Project, error) {
	trees, err := s.trees(ctx, commit)
	if err != nil {
		return Project{}, err
	}
	p := Project{DefaultBranch: s.DefaultBranch()}
	p.FileMap, err = s.fileMap(ctx, trees[0])
	if err != nil {
		return Project{}, err
	}
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		p.Instructions, err = s.instructions(ctx, trees[0], name)
		if err != nil || p.Instructions != "" {
			break
		}
	}
	return p, err
}

// instructions reads a file, following symlinks inside the tree.
func (s *Store) instructions(ctx context.Context, tree odb.ID, name string) (string, error) {
	for range 8 {
		e, _, err := s.DB.Lookup(ctx, tree, name)
		if err != nil || e.Mode == 0 || e.Mode == odb.Dir || e.Mode == odb.Submodule {
			return "", err
		}
		data, err := s.DB.Blob(ctx, e.ID, maxInstructions+1)
		if err != nil {
			return "", err
		}
		if e.Mode == odb.Symlink {
			name = path.Join(path.Dir(name), string(data))
			continue
		}
		if len(data) > maxInstructions {
			data = append(data[:maxInstructions], "\n[cut short: read the rest in "+name+"]\n"...)
		}
		return strings.ToValidUTF8(string(data), "\uFFFD"), nil
	}
	return "", nil
}

// fileMap opens folders from the top down, each if all of its entries still fit.
func (s *Store) fileMap(ctx context.Context, root odb.ID) (string, error) {
	var lines []string
	room := maxFileMap
	for queue := []odb.Entry{{ID: root}}; len(queue) > 0; queue = queue[1:] {
		prefix := queue[0].Name
		entries, err := s.DB.Entries(ctx, queue[0].ID)
		if err != nil {
			return "", err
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
		for _, e := range entries[:fit] {
			if e.Mode == odb.Dir {
				queue = append(queue, odb.Entry{Name: prefix + e.Name + "/", ID: e.ID})
			} else {
				lines = append(lines, printable(prefix+e.Name))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n"), nil
}

// printable quotes a path that would not stay on its line.
func printable(path string) string {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}
