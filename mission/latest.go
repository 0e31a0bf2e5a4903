package mission

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/workspace"
)

// LatestRun is the run that `latest` names in some place.
type LatestRun struct {
	Run  string `json:"run"`
	Repo string `json:"repo"`
	// OtherRepos is set if Run is a guess: the place has no run of its own, and
	// these repositories have runs too. Nothing should be decided or started on it.
	OtherRepos []string `json:"other_repos,omitempty"`
}

// LatestIn returns the newest run of the repository at place, which is a folder
// in it or its URL. A clone's runs are those on any of its working trees, and
// those on the URL of one of its remotes. If place is in no repository, or that
// has no run, it returns the newest of all. If a run that cannot be read is
// newer than the answer, its error is returned.
func (r *Runs) LatestIn(ctx context.Context, place string) (LatestRun, error) {
	all, unreadable, err := r.newestFirst(ctx)
	if err != nil {
		return LatestRun{}, err
	}
	repos := repoNames{env: r.cfg.Env, known: map[string]string{}}
	own := repos.ofPlace(ctx, place)
	var latest LatestRun
	var seen []string
	for _, run := range all {
		name := repos.ofAddress(ctx, run.Repo)
		if slices.Contains(own, name) {
			latest = LatestRun{Run: run.Run, Repo: run.Repo}
			break
		}
		switch {
		case latest.Run == "":
			latest = LatestRun{Run: run.Run, Repo: run.Repo}
		case slices.Contains(seen, name):
			continue
		default:
			latest.OtherRepos = append(latest.OtherRepos, run.Repo)
		}
		seen = append(seen, name)
	}
	for run, err := range unreadable {
		// Ids sort by the second in which they were made.
		if run >= latest.Run[:strings.LastIndexByte(latest.Run, '-')+1] {
			return LatestRun{}, err
		}
	}
	if latest.Run == "" {
		return LatestRun{}, invalid("%w: there is no run yet", ErrUnknownRun)
	}
	return latest, ctx.Err()
}

// newestFirst returns the first record of each run, and why any run's cannot be read.
func (r *Runs) newestFirst(ctx context.Context) (all []event.Created, unreadable map[string]error, err error) {
	ids, err := r.cfg.Ledger.Runs(ctx)
	if err != nil {
		return nil, nil, err
	}
	unreadable = map[string]error{}
	for _, run := range slices.Backward(ids) {
		switch meta, err := r.meta(ctx, run); {
		case err == nil:
			all = append(all, meta)
		case !errors.Is(err, ErrUnknownRun):
			unreadable[run] = err
		}
	}
	slices.SortStableFunc(all, func(a, b event.Created) int { return b.Created.Compare(a.Created) })
	return all, unreadable, nil
}

// repoNames gives a repository one name, however it is addressed: its shared
// git folder, or its host and path.
type repoNames struct {
	env   []string
	known map[string]string
}

// git returns "" if the command fails, as it does outside a repository.
func (n repoNames) git(ctx context.Context, dir string, args ...string) string {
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

func (n repoNames) gitFolder(ctx context.Context, dir string) string {
	return n.git(ctx, dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
}

// ofAddress names the repository at a URL or an absolute path.
func (n repoNames) ofAddress(ctx context.Context, address string) string {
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

// ofPlace returns the names under which a folder's repository, or a URL's, has runs.
func (n repoNames) ofPlace(ctx context.Context, place string) []string {
	if _, err := os.Stat(place); err != nil {
		address, _ := workspace.CleanURL(place) // one that is not valid has no runs
		return []string{n.ofAddress(ctx, address)}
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
				names = append(names, n.ofAddress(ctx, address))
			}
		}
	}
	return names
}

// remoteName is the same for a repository's HTTPS and SSH addresses.
func remoteName(address string) string {
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	host := u.Host
	if u.Scheme == "ssh" {
		host = u.Hostname()
	}
	return strings.ToLower(host) + "/" + strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
}
