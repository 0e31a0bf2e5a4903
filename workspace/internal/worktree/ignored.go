package worktree

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/git"
)

const (
	maxIgnored = 20
	// maxSetupFolders bounds the search for new files among those of Setup, as in node_modules.
	maxSetupFolders = 200
)

// Ignored names up to 20 of the files that were made since Setup and that an
// ignore rule keeps out of a snapshot, each with its rule. A new folder of which
// nothing is taken counts once. Git reads the rules in settled, which is t, or
// its [Tree.CopyChanges] while t is in use.
func (t *Tree) Ignored(ctx context.Context, settled *Tree, exclude []string) ([]string, error) {
	s, err := settled.scanPast(ctx, newPathSet(exclude, settled.state.kept), newPathSet(exclude))
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(t.Dir())
	if err != nil {
		return nil, err
	}
	defer root.Close()
	changed := make([]string, len(s.changes))
	for i, c := range s.changes {
		changed[i] = c.Name
	}
	l := &leftOut{t: t, root: root, taken: newPathSet(changed, exclude), kept: newPathSet(t.state.kept), sample: map[string]string{}}
	slices.Sort(s.ignored)
	for _, p := range s.ignored {
		l.add(p, l.topmost(p))
	}
	l.addAmongSetup()
	return l.describe(ctx, settled)
}

// leftOut gathers the paths that a snapshot leaves out. What cannot be read is not named.
type leftOut struct {
	t           *Tree
	root        *os.Root
	taken, kept pathSet
	// sample maps each path to be named to an ignored path at or below it.
	sample map[string]string
}

// topmost returns the highest new folder above p that has only ignored files, or else p.
func (l *leftOut) topmost(p string) string {
	for dir := path.Dir(p); dir != "." && l.t.state.root.find(dir) == nil && !l.taken.holds(dir) && !l.kept.holds(dir); dir = path.Dir(dir) {
		p = dir
	}
	return p
}

func (l *leftOut) add(p, shownAs string) {
	switch {
	case l.taken[p]:
	case l.taken.holds(p): // a file in it was given to git by name
		names, _ := l.names(p, -1)
		for _, name := range names {
			l.add(p+"/"+name, p+"/"+name)
		}
	default:
		l.sample[shownAs] = cmp.Or(l.sample[shownAs], p)
	}
}

// names returns up to limit of the names in a folder. A link to a folder is no folder.
func (l *leftOut) names(p string, limit int) (names []string, isFolder bool) {
	info, err := l.root.Lstat(p)
	if err != nil || !info.IsDir() {
		return nil, false
	}
	folder, err := l.root.OpenFile(p, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, true
	}
	defer folder.Close()
	names, _ = folder.Readdirnames(limit)
	return names, true
}

// addAmongSetup adds what is new in the ignored folders that Setup made, from the top down.
func (l *leftOut) addAmongSetup() {
	if l.t.run == nil {
		return
	}
	s := l.t.run.seal
	isFolder := func(p string) bool {
		entry := s.tree.find(p)
		return entry != nil && entry.stat.mode&unix.S_IFMT == unix.S_IFDIR && !likeGitDir.MatchString(p)
	}
	queue := slices.DeleteFunc(slices.Clone(l.t.state.kept), func(p string) bool { return !isFolder(p) })
	for i := 0; i < min(len(queue), maxSetupFolders); i++ {
		names, _ := l.names(queue[i], -1)
		slices.Sort(names)
		for _, name := range names {
			p := queue[i] + "/" + name
			if s.tree.find(p) == nil {
				l.add(p, p)
			} else if isFolder(p) {
				queue = append(queue, p)
			}
		}
	}
}

// describe lists the first path of each rule before any second, so that no rule hides the rest.
func (l *leftOut) describe(ctx context.Context, settled *Tree) ([]string, error) {
	rules, err := settled.ignoreRules(ctx, slices.Collect(maps.Values(l.sample)))
	if err != nil {
		return nil, err
	}
	type line struct {
		text string
		rank int
	}
	var lines []line
	count := map[string]int{}
	for _, p := range slices.Sorted(maps.Keys(l.sample)) {
		rule := rules[l.sample[p]]
		if rule == "" || count[rule] == maxIgnored {
			continue
		}
		if name := l.name(p); name != "" {
			lines = append(lines, line{fmt.Sprintf("%s (%s)", name, rule), count[rule]})
			count[rule]++
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.rank - b.rank })
	var texts []string
	for _, line := range lines[:min(len(lines), maxIgnored)] {
		texts = append(texts, line.text)
	}
	return texts, nil
}

// name returns the one file at or below p, or else the folder that has them all, or "" if there is none.
func (l *leftOut) name(p string) string {
	switch names, isFolder := l.names(p, 2); {
	case !isFolder:
		return p
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return l.name(p + "/" + names[0])
	default:
		return p + "/"
	}
}

// ignoreRules returns the rule that ignores each of the paths, as file:line: pattern.
func (t *Tree) ignoreRules(ctx context.Context, paths []string) (map[string]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var in strings.Builder
	for _, p := range paths {
		in.WriteString("./" + p + "\x00") // or a leading colon would be magic
	}
	out, err := t.git().Input(in.String()).Output(ctx, "check-ignore", "--no-index", "--stdin", "-z", "--verbose")
	if err != nil && !git.Exited(err, 1) {
		return nil, err
	}
	rules := map[string]string{}
	for f := range slices.Chunk(git.Fields(out), 4) { // file, line, pattern, path
		if len(f) == 4 && !strings.HasPrefix(f[2], "!") {
			rules[strings.TrimPrefix(f[3], "./")] = t.store.Excludes.place(f[0], f[1]) + ": " + f[2]
		}
	}
	return rules, nil
}

// place returns the file and line that git gave for a rule, as the user knows them.
func (e Excludes) place(file, line string) string {
	n, _ := strconv.Atoi(line) // git printed it
	switch {
	case file != e.File:
		return strings.TrimPrefix(file, "./") + ":" + line
	case n <= e.GlobalLines:
		return "core.excludesFile:" + line
	}
	return fmt.Sprintf(".git/info/exclude:%d", n-e.GlobalLines)
}
