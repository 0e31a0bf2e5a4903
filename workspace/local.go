package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/git"
)

// localRepo is the user's repository on this machine. Nothing here writes to it.
type localRepo struct {
	dir    string // the top of its working tree, or else its git folder
	own    string // its git folder
	common string // the git folder that holds its refs
	format string
	bare   bool // it is, or was named by, a git folder
	git    git.Cmd
}

func findLocal(ctx context.Context, user git.Cmd, path string) (localRepo, error) {
	dir, err := filepath.Abs(path)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return localRepo{}, noRepo{fmt.Errorf("there is no repository at %s: name a folder in one, or a URL: %w", path, err)}
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	cmd := user.With("--no-optional-locks").Config("core.fsmonitor=false", "core.hooksPath="+os.DevNull)
	cmd.Dir = dir
	out, err := cmd.Output(ctx, "rev-parse", "--show-object-format", "--is-inside-work-tree", "--show-cdup",
		"--path-format=absolute", "--absolute-git-dir", "--git-common-dir")
	if e, ok := errors.AsType[*git.Error](err); ok && strings.Contains(e.Stderr, "not a git repository") {
		return localRepo{}, noRepo{fmt.Errorf("%s is not in a git repository: run `git init` there and commit, or name another", dir)}
	}
	lines := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if err != nil || len(lines) < 4 {
		return localRepo{}, fmt.Errorf("read the repository at %s: %w", dir, cmp.Or(err, errors.New("git did not describe it")))
	}
	r := localRepo{format: lines[0], bare: lines[1] != "true", dir: lines[len(lines)-2], common: lines[len(lines)-1], git: cmd}
	r.own = r.dir
	if !r.bare {
		r.dir = filepath.Join(dir, lines[2])
	}
	r.git.Dir = r.dir
	return r, nil
}

// pathsInTree returns the paths, from the top of the working tree, of those files that exist.
func (r localRepo) pathsInTree(files []string) (paths []string) {
	for _, file := range files {
		path, err := filepath.Abs(file)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if inTree, ok := strings.CutPrefix(path, r.dir+"/"); ok && err == nil {
			paths = append(paths, inTree)
		}
	}
	return paths
}

// localBranches is what a repository says of its branches.
type localBranches struct {
	all       []string
	current   string // empty for a detached HEAD
	byDefault string
}

func (r localRepo) branches(ctx context.Context) (b localBranches, err error) {
	out, err := r.git.Output(ctx, "for-each-ref", "--format=%(HEAD)%(refname) %(symref)", "refs/heads", "refs/remotes/origin/HEAD")
	if err != nil {
		return b, err
	}
	var upstream string
	for line := range strings.Lines(out) {
		name, target, _ := strings.Cut(strings.TrimSpace(line[1:]), " ")
		branch, ok := strings.CutPrefix(name, "refs/heads/")
		if !ok {
			upstream = strings.TrimPrefix(target, "refs/remotes/origin/")
			continue
		}
		b.all = append(b.all, branch)
		if line[0] == '*' {
			b.current = branch
		}
	}
	b.byDefault = cmp.Or(upstream, likelyDefault(b.current, b.all))
	if r.bare && b.current != "" {
		b.byDefault = b.current
	}
	return b, nil
}

// resolve finds a base, by default HEAD.
func (r localRepo) resolve(ctx context.Context, ref string) (Base, error) {
	branches, err := r.branches(ctx)
	if err != nil {
		return Base{}, err
	}
	base := Base{Ref: ref, DefaultBranch: branches.byDefault}
	rev := cmp.Or(ref, "HEAD")
	if ref == "" {
		base.Ref = cmp.Or(branches.current, "HEAD")
		base.Branch = branches.current
	}
	base.Commit, err = peel(ctx, r.git, rev)
	if base.Commit == "" && err == nil && ref == "" && r.bare && len(branches.all) > 0 {
		base.Ref = base.DefaultBranch
		base.Branch = base.DefaultBranch
		base.Commit, err = peel(ctx, r.git, "refs/heads/"+base.Ref)
	}
	if base.Commit == "" && err == nil {
		err = noBase(r.dir, ref)
	}
	if err == nil && ref != "" {
		base.Branch, err = r.branchNamed(ctx, ref)
	}
	return base, err
}

// branchNamed returns the branch that a valid revision is another name for, or "".
func (r localRepo) branchNamed(ctx context.Context, rev string) (string, error) {
	out, err := r.git.Output(ctx, "rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", rev)
	return branchOf(strings.TrimSpace(out)), err
}

// likelyDefault picks the default branch of a repository that does not say.
func likelyDefault(current string, branches []string) string {
	usual := []string{"main", "master", "trunk"}
	if slices.Contains(usual, current) {
		return current
	}
	for _, name := range usual {
		if slices.Contains(branches, name) {
			return name
		}
	}
	if current == "" && len(branches) > 0 {
		return slices.Min(branches)
	}
	return current
}

// peel returns the commit that rev names, or "".
func peel(ctx context.Context, cmd git.Cmd, rev string) (string, error) {
	out, err := cmd.Output(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", rev+"^{commit}")
	out = strings.TrimSpace(out)
	if git.Exited(err, 1) || err == nil && !git.IsID(out) {
		return "", nil
	}
	return out, err
}

func (r localRepo) uncommitted(ctx context.Context) ([]string, error) {
	out, err := r.git.Output(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty")
	return git.ParseStatus(out), err
}
