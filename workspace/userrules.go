package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workspace/internal/worktree"
)

// userRules are the ignore rules and attributes that apply in the user's checkout,
// and that no commit holds.
type userRules struct {
	// Each is empty if its file has no rule. The second outranks the first.
	globalExcludes, infoExcludes string
	attributes                   attributes.UserFiles
}

// readRules reads the rules of a working tree. env is the user's.
func (r localRepo) readRules(ctx context.Context, env []string) (rules userRules, err error) {
	out, err := r.git.Output(ctx, "config", "-z", "--type=path", "--get-regexp", `^core\.(excludesfile|attributesfile)$`)
	if err != nil && !git.Exited(err, 1) {
		return userRules{}, err
	}
	settings := git.ParseConfig(out)
	global := func(setting, name string) string {
		if path, isSet := settings[setting]; isSet {
			return path
		}
		return filepath.Join(cmp.Or(text.Getenv(env, "XDG_CONFIG_HOME"), text.Getenv(env, "HOME")+"/.config"), "git", name)
	}
	var errs []error
	read := func(path string) string {
		rules, err := r.readRuleFile(path)
		errs = append(errs, err)
		return rules
	}
	rules.globalExcludes = read(global("core.excludesfile", "ignore"))
	rules.infoExcludes = read(filepath.Join(r.common, "info", "exclude"))
	rules.attributes.Global = read(global("core.attributesfile", "attributes"))
	rules.attributes.Info = read(filepath.Join(r.common, "info", "attributes"))
	return rules, errors.Join(errs...)
}

var hasRule = regexp.MustCompile(`(?m)^[ \t]*[^#\s]`)

// readRuleFile returns "" for a file that has no rule, or that the user's git cannot read either.
func (r localRepo) readRuleFile(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.dir, path)
	}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("read your git rules: %w", err)
	case !hasRule.Match(data):
		return "", nil
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}

// excludes returns all the ignore rules as one file.
func (u userRules) excludes() string {
	if u.globalExcludes == "" {
		return u.infoExcludes
	}
	return u.globalExcludes + "\n" + u.infoExcludes
}

// storeExcludes gives the store a copy of the ignore rules, for git to read there.
func (w *Workspace) storeExcludes() (e worktree.Excludes, err error) {
	if w.rules.excludes() == "" {
		return e, nil
	}
	// It is named by its content, since another process may have other rules.
	name := "excludes-" + digest(w.rules.excludes())
	e.File = w.store.path(name)
	if w.rules.globalExcludes != "" {
		e.GlobalLines = strings.Count(w.rules.globalExcludes, "\n") + 1
	}
	return e, w.store.put(name, w.rules.excludes())
}
