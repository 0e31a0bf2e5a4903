package rollout

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/checkout"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/mission/internal/reponame"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/workspace"
)

var (
	comment = regexp.MustCompile(`(^|[\s\pZ])#.*`)
	// remote matches what git takes for a URL: a colon before any slash.
	remote = regexp.MustCompile(`^[^/]*:`)
	// foreign matches what a URL gains from a second column or a word processor.
	foreign = regexp.MustCompile(`[\s\pZ\p{Cf},;|"'<>“”‘’]`)
)

// ReadList reads a file with a path or a URL on each line. It passes over blank
// lines, and a # that starts a line or follows a space starts a comment. The
// file's encoding and line ends may be any that a plan's may. Its errors match
// [mission.ErrInvalid], and hold no credential.
func ReadList(path string) ([]string, error) {
	content, err := planfile.ReadText(path)
	if err != nil {
		return nil, invalid.Wrap(err)
	}
	var repos []string
	for i, line := range strings.Split(content, "\n") {
		address := strings.TrimSpace(comment.ReplaceAllString(line, ""))
		if address == "" {
			continue
		}
		if err := checkAddress(address); err != nil {
			return nil, invalid.Errorf("%s:%d: %w", path, i+1, err)
		}
		repos = append(repos, address)
	}
	if len(repos) == 0 {
		return nil, invalid.Errorf("%s lists no repository: put a path or a URL on each line", path)
	}
	return repos, nil
}

func checkAddress(address string) error {
	if odd := foreign.FindString(address); odd != "" && remote.MatchString(address) {
		return fmt.Errorf("a URL cannot have %+q in it: give one repository and nothing else, and start a comment with #", odd)
	}
	_, err := workspace.CleanURL(address)
	return err
}

// entry is one repository of a list.
type entry struct {
	// repo is its absolute path, or its URL without a credential. It is what is stored and shown.
	repo string
	// address is what a run is given. It has the credential, if one was typed.
	address string
}

func parseEntries(addresses, env []string) ([]entry, error) {
	entries := make([]entry, len(addresses))
	for i, address := range addresses {
		if err := checkAddress(address); err != nil {
			return nil, invalid.Errorf("repository %d of the list: %w", i+1, err)
		}
		repo, _ := workspace.CleanURL(address) // checkAddress has read it
		if !remote.MatchString(repo) {
			if rest, inHome := strings.CutPrefix(repo, "~/"); inHome {
				repo = filepath.Join(text.Getenv(env, "HOME"), rest)
			}
			var err error
			repo, err = filepath.Abs(repo)
			if err != nil {
				return nil, err
			}
			address = repo
		}
		entries[i] = entry{repo: repo, address: address}
	}
	return entries, nil
}

// hasCredential reports whether the address has more than is stored of it.
func (e entry) hasCredential() bool {
	u, err := url.Parse(e.address)
	return err == nil && u.User != nil && u.Scheme != "ssh"
}

// checkEntries refuses a list with a folder that is not there, or a repository that it has twice.
func checkEntries(ctx context.Context, cfg Config, entries []entry) error {
	names := reponame.New(cfg.Mission.Env)
	first := map[string]entry{}
	hosts := map[string]bool{}
	for _, e := range entries {
		target := e.repo
		if filepath.IsAbs(target) {
			if _, err := os.Stat(target); err != nil {
				return invalid.Errorf("the list has %q, and there is no such folder: give a repository's path or its whole URL, and start a comment with #", e.repo)
			}
			if cfg.PullRequests {
				target = remoteOf(ctx, cfg.Mission, target)
			}
		}
		if !filepath.IsAbs(target) {
			target = names.Expand(ctx, target)
		}
		name := names.OfAddress(ctx, target)
		switch other, listed := first[name]; {
		case listed && other.repo == e.repo:
			return invalid.Errorf("%s is listed twice: remove one", e.repo)
		case listed:
			return invalid.Errorf("a repository is listed twice, as %s and as %s: remove one", other.repo, e.repo)
		}
		first[name] = e
		if strings.HasPrefix(strings.ToLower(target), "http") || cfg.PullRequests && !filepath.IsAbs(target) {
			host, _, _ := strings.Cut(name, "/")
			hosts[host] = true
		}
	}
	if len(hosts) > 1 && text.Getenv(cfg.Mission.Env, "MUSTER_GIT_TOKEN") != "" {
		return invalid.Errorf("MUSTER_GIT_TOKEN is for one host, and would be sent to each of %s: split the list, or unset it and let git's credential helpers answer",
			strings.Join(slices.Sorted(maps.Keys(hosts)), ", "))
	}
	return nil
}

// remoteOf returns where a checkout's pull request would be, or else the checkout.
func remoteOf(ctx context.Context, cfg mission.Config, dir string) string {
	cfg.Repo = dir
	_, _ = checkout.UseRemote(ctx, &cfg) // what is wrong with one checkout stops only its own run
	clean, _ := workspace.CleanURL(cfg.Repo)
	if clean == "" {
		return dir
	}
	return clean
}
