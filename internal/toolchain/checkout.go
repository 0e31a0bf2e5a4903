package toolchain

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
)

// notSources are the folders of a checkout that hold dependencies and builds.
var notSources = []string{".git", ".venv", "node_modules", "target", "vendor"}

// readCheckout calls read with the text of each file whose base name is wanted.
func (j Job) readCheckout(wanted func(base string) bool, read func(name, text string)) {
	root, err := os.OpenRoot(j.Checkout.Path)
	if err != nil {
		return // no command will start in it either
	}
	defer root.Close()
	walk(root, ".", func(name string, entry fs.DirEntry) bool {
		if entry.Type().IsRegular() && wanted(entry.Name()) {
			read(name, readText(root, name))
		}
		return !slices.Contains(notSources, entry.Name())
	})
}

// searchCheckout returns the text of the wanted files, by slash path.
func (j Job) searchCheckout(wanted func(base string) bool) map[string]string {
	texts := map[string]string{}
	j.readCheckout(wanted, func(name, text string) { texts[name] = text })
	return texts
}

// checkoutMentions reports whether one of the wanted files has a match for pattern.
func (j Job) checkoutMentions(wanted func(base string) bool, pattern *regexp.Regexp) (found bool) {
	j.readCheckout(
		func(base string) bool { return !found && wanted(base) },
		func(_, text string) { found = pattern.MatchString(text) },
	)
	return found
}
