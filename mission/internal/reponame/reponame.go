// Package reponame gives a repository one name, however it is addressed: its
// shared git folder, or its host and path.
package reponame

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/workspace"
)

// Names remembers the names that it has found. It is not safe for concurrent use.
type Names struct {
	env   []string
	known map[string]string
}

// New returns names for which git is run with env.
func New(env []string) Names { return Names{env: env, known: map[string]string{}} }

// git returns "" if the command fails, as it does outside a repository.
func (n Names) git(ctx context.Context, dir string, args ...string) string {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	// In a hook, these would point every folder at the hook's repository.
	cmd.Env = slices.DeleteFunc(append([]string{}, n.env...), func(pair string) bool {
		return strings.HasPrefix(pair, "GIT_DIR=") || strings.HasPrefix(pair, "GIT_WORK_TREE=") || strings.HasPrefix(pair, "GIT_COMMON_DIR=")
	})
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (n Names) gitFolder(ctx context.Context, dir string) string {
	return n.git(ctx, dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
}

// OfAddress names the repository at a URL or an absolute path.
func (n Names) OfAddress(ctx context.Context, address string) string {
	if name, ok := n.known[address]; ok {
		return name
	}
	name := address
	if !filepath.IsAbs(address) {
		name = remoteName(address)
	} else if folder := n.gitFolder(ctx, address); folder != "" {
		name = folder
	}
	n.known[address] = name
	return name
}

// OfPlace returns the names under which a folder's repository, or a URL's, has runs.
func (n Names) OfPlace(ctx context.Context, place string) []string {
	if _, err := os.Stat(place); err != nil {
		address, _ := workspace.CleanURL(place) // one that is not valid has no runs
		return []string{n.OfAddress(ctx, address)}
	}
	folder := n.gitFolder(ctx, place)
	if folder == "" {
		return nil
	}
	names := []string{folder}
	for entry := range strings.SplitSeq(n.git(ctx, place, "config", "-z", "--get-regexp", `^remote\..*\.(push)?url$`), "\x00") {
		_, remote, _ := strings.Cut(entry, "\n")
		// A run may have been given the URL as it is written, or as insteadOf spells it out.
		for _, spelling := range []string{remote, n.git(ctx, place, "ls-remote", "--get-url", "--", remote)} {
			address, err := workspace.CleanURL(spelling)
			// A working tree that this one was cloned from is a repository of its own.
			if err == nil && (!filepath.IsAbs(address) || n.git(ctx, address, "rev-parse", "--is-bare-repository") == "true") {
				names = append(names, n.OfAddress(ctx, address))
			}
		}
	}
	return names
}

// Expand spells out a URL as git's insteadOf settings do.
func (n Names) Expand(ctx context.Context, address string) string {
	expanded, err := workspace.CleanURL(n.git(ctx, "/", "ls-remote", "--get-url", "--", address))
	if err != nil {
		return address
	}
	return expanded
}

// remoteName is the same for a repository's HTTPS and SSH addresses. Like the
// services that host repositories, it ignores case.
func remoteName(address string) string {
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u, err := url.Parse(strings.ToLower(address))
	if err != nil {
		return address
	}
	host := strings.TrimSuffix(u.Hostname(), ".")
	for _, door := range []string{"www.", "ssh.", "altssh."} {
		host = strings.TrimPrefix(host, door)
	}
	if port := u.Port(); u.Scheme != "ssh" && port != "" && port != "80" && port != "443" {
		host += ":" + port
	}
	return host + strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+u.Path), ".git"), "/")
}
