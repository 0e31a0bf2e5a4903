package workspace

import (
	"regexp"
	"strings"
)

// maxFolderName is the length of the longest name that GitHub gives a repository.
const maxFolderName = 100

// unsafeInName matches what a shell, a list of paths or a tool's flags could misread.
var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._+@-]+`)

// folderName returns the name that `git clone` gives the repository's folder, made safe.
func (a address) folderName() string {
	name := strings.TrimSuffix(strings.TrimRight(a.clean, "/ "), "/.git")
	name = strings.TrimRight(name, "/")
	separators := "/:"
	if a.local() {
		separators = "/"
	}
	name = name[strings.LastIndexAny(name, separators)+1:]
	if !a.local() && strings.HasSuffix(a.host, ":"+name) { // there is no path, and this is the port
		name = strings.TrimSuffix(a.host, ":"+name)
	}
	name = unsafeInName.ReplaceAllString(strings.TrimSuffix(name, ".git"), "-")
	name = strings.TrimLeft(name, "-")
	name = name[:min(len(name), maxFolderName)]
	if strings.Trim(name, ".") == "" || strings.EqualFold(name, ".git") {
		return "repository"
	}
	return name
}
