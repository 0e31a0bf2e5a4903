// Package checkout finds the remote branch that a user's checkout follows.
package checkout

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
)

// Is reports whether a repository's address is a folder on this machine.
func Is(repo string) bool {
	info, err := os.Stat(repo)
	return err == nil && info.IsDir()
}

// UseRemote moves a run from the checkout in cfg.Repo to its remote. If it
// chose the run's base too, it returns the remote's name.
func UseRemote(ctx context.Context, cfg *mission.Config) (remote string, err error) {
	dir := cfg.Repo
	git := func(args ...string) string {
		cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
		cmd.Env = cfg.Env
		out, _ := cmd.Output() // what is not set is empty
		return strings.TrimSpace(string(out))
	}
	branch := git("branch", "--show-current")
	remote = cmp.Or(git("config", "branch."+branch+".remote"), "origin")
	url := git("config", "remote."+remote+".url")
	if url == "" {
		return "", invalid.Errorf("--pr needs a repository on GitHub or GitLab, and %s has no remote %q: give its URL as --repo", dir, remote)
	}
	cfg.Repo = url
	cfg.Checkout, err = filepath.Abs(cmp.Or(git("rev-parse", "--show-toplevel"), dir))
	if err != nil {
		return "", err
	}
	cfg.FilesDir = cmp.Or(cfg.FilesDir, cfg.Checkout)
	if cfg.Resume != "" || cfg.Amend != nil || cfg.Base != "" {
		return "", nil
	}
	if git("rev-list", "--count", "HEAD", "--not", "--remotes="+remote) != "0" {
		return "", invalid.Errorf("--pr starts from the remote, and %s has commits that are not on %s: push them, or give --base", dir, remote)
	}
	cfg.Base = strings.TrimPrefix(git("config", "branch."+branch+".merge"), "refs/heads/")
	return remote, nil
}
