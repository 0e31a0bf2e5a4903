package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// view is what a command sees of the machine.
type view struct {
	// readable is by real path: true shows a tree, false hides it. The entry
	// nearest to a file decides.
	readable map[string]bool
	// links are the symbolic links on the way to what is shown, with their targets.
	links map[string]string
	// shared are folders that hold much besides a toolchain.
	shared []string

	env, online Environ
}

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// resolve follows the links in an absolute path, and tells onLink of each.
func resolve(path string, onLink func(link, target string)) (resolved string, exists bool) {
	resolved = "/"
	exists = true
	hops := 0
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		info, err := os.Lstat(next)
		if err != nil || info.Mode()&os.ModeSymlink == 0 {
			resolved = next
			exists = err == nil
			continue
		}
		target, err := os.Readlink(next)
		hops++
		if err != nil || hops > maxLinks {
			return next, false
		}
		if onLink != nil {
			onLink(next, target)
		}
		rest = target + "/" + rest
		if filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, exists
}

// follow resolves path, and makes the links on its way work for the command.
// It returns "" if there is nothing there.
func (v *view) follow(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	links := map[string]string{}
	resolved, ok := resolve(path, func(link, target string) { links[link] = target })
	if !ok {
		return ""
	}
	maps.Copy(v.links, links)
	return resolved
}

// show makes path readable.
func (v *view) show(path string) {
	path = v.follow(path)
	if path != "" {
		v.readable[path] = true
	}
}

// offer shows a path that was only inferred, unless it would show too much.
func (v *view) offer(path string) {
	path = v.follow(path)
	if path != "" && !v.tooWide(path) {
		v.readable[path] = true
	}
}

func (v *view) tooWide(path string) bool {
	return within(path, "/proc") || within(path, "/dev") ||
		slices.ContainsFunc(v.shared, func(dir string) bool { return within(dir, path) })
}

func (v *view) hide(path string) {
	if filepath.IsAbs(path) {
		path, _ = resolve(path, nil)
		v.readable[path] = false
	}
}

// sees reports whether a real path is readable.
func (v *view) sees(path string) bool {
	for ; ; path = filepath.Dir(path) {
		if readable, ok := v.readable[path]; ok || path == "/" {
			return readable
		}
	}
}

// with returns the view of a command that may also read the given paths.
func (v *view) with(read []string) *view {
	w := &view{readable: maps.Clone(v.readable), links: maps.Clone(v.links)}
	for _, path := range read {
		w.show(path)
	}
	return w
}

// edges returns the paths that are not as readable as their folder, each
// before those below it.
func (v *view) edges() []string {
	var paths []string
	for path, readable := range v.readable {
		if path == "/" && readable || readable != v.sees(filepath.Dir(path)) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
