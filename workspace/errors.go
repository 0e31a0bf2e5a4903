package workspace

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/git"
)

// Errors to test for with [errors.Is].
var (
	// ErrCredential is a credential that is missing, wrong, expired or read-only. The message says which.
	ErrCredential = errors.New("no working credential")
	// ErrUnreachable is a host that is down, busy or not trusted.
	ErrUnreachable = errors.New("the host cannot be used")
	// ErrRefused is a push that the repository's own rules turned down.
	ErrRefused = errors.New("the push was refused")
	// ErrMoved is a branch that holds commits that the delivered one does not.
	ErrMoved = errors.New("the branch has other commits")
	// ErrCheckedOut is a branch that somebody has checked out.
	ErrCheckedOut = errors.New("the branch is checked out")
	// ErrSigning is a signing key that is missing, locked or refused.
	ErrSigning = errors.New("the key cannot sign")
	// ErrBranchName is a name that is not valid for a branch, or that is taken.
	ErrBranchName = errors.New("the branch needs another name")
	// ErrNoRepo is a path with no repository, or an address that is not valid.
	ErrNoRepo = errors.New("no repository")
	// ErrNoBase is an empty repository, or a base that it does not have.
	ErrNoBase = errors.New("no commit to start from")

	errNoObject = errors.New("the commit is not there")
	errNoWrite  = errors.New("git could not write")
	errRefBusy  = errors.New("the ref could not be updated")
)

// noRepo joins the chain of ErrNoRepo without adding its words.
type noRepo struct{ error }

func (e noRepo) Unwrap() []error { return []error{e.error, ErrNoRepo} }

func noBase(repo, ref string) error {
	if ref == "" {
		return fmt.Errorf("%w: %s is empty, or its current branch is: make a first commit", ErrNoBase, repo)
	}
	return fmt.Errorf("%w: %s has no branch, tag or commit %q: check the base", ErrNoBase, repo, ref)
}

var (
	urlSecret  = regexp.MustCompile(`(https?://)[^/\s]*@`)
	serverText = regexp.MustCompile(`(?m)^remote: .*$`)
	inTheWay   = regexp.MustCompile(`'refs/heads/(\S+)' exists; cannot create`)
	serverDown = regexp.MustCompile(`returned error: (5\d\d|429)`)
)

// redact removes the credential from what git or the server said.
func (conn connection) redact(text string) string {
	if token := conn.cred.Token; token != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(conn.username() + ":" + token))
		text = strings.NewReplacer(basic, "[redacted]", token, "[redacted]", url.QueryEscape(token), "[redacted]").Replace(text)
	}
	// A server that turns the user's own token down may echo it, and it is not known here.
	if conn.cred.userEnv != nil && (strings.Contains(text, "Authentication failed") || strings.Contains(text, "returned error") || strings.Contains(text, "' not found")) {
		text = serverText.ReplaceAllString(text, "")
	}
	return urlSecret.ReplaceAllString(text, "$1")
}

// explain says why a fetch or push failed, and what to do.
func (conn connection) explain(stdout string, e *git.Error) error {
	said := conn.redact(strings.Join(git.Refusals(stdout), "\n") + "\n" + e.Stderr)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(p string) bool { return strings.Contains(said, p) })
	}
	anonymous := conn.cred.Token == "" && conn.cred.userEnv == nil && conn.to.scheme != "ssh"
	kind := ErrCredential
	var why string
	switch {
	case has("branch is currently checked out"):
		return fmt.Errorf("%w in %s: switch that working tree to another branch, then resume", ErrCheckedOut, conn.to.clean)
	case has("[rejected]"):
		kind = ErrMoved
		why = "it is never overwritten; rename or delete it, then resume"
	case has("No space left on device", "Out of diskspace", "Disk quota exceeded"):
		kind = errNoWrite
		why = "the disk is full; free some space, then resume"
	case has("couldn't write '", "unable to create temporary object directory", "unable to migrate objects"):
		kind = errNoWrite
		why = "the repository's disk is full, or its files are not writable; mend that, then resume"
	case inTheWay.MatchString(said):
		return fmt.Errorf("%w: the branch %s is in its way in %s: rename that branch, then resume", ErrRefused, inTheWay.FindStringSubmatch(said)[1], conn.to.clean)
	case has("cannot lock ref", "failed to update ref"):
		kind = errRefBusy
		why = "another git may be at work, or a branch's name is in the way"
	case has("[remote rejected]"):
		kind = ErrRefused
		why = "check the repository's branch rules, hooks and free space"
	case conn.to.local() && has("promisor remote"):
		kind = errNoObject
		why = "the repository is a partial clone; name its URL instead, or a full clone"
	case has("not our ref", "unadvertised object"):
		kind = errNoObject
		why = "push it first"
	case has("could not read Username", "could not read Password") && conn.cred.Token == "", anonymous && has("returned error: 403"):
		why = "it is missing; set MUSTER_GIT_TOKEN, or set up git so that `git push` needs no prompt"
	case has("Authentication failed", "could not read Username", "returned error: 401", "Permission denied (", "SSH key cannot be loaded"):
		why = "it is wrong or has expired; renew it"
	case conn.push && has("returned error: 403", "read only", "read-only", "ermission to ", "not allowed to push"):
		why = "it is read-only; give it the right to push"
	case has("returned error: 403"):
		why = "it may not read this repository; give it that right"
	case !conn.to.local() && has("' not found", "epository not found", "does not appear to be a git repository"):
		why = "the repository does not exist, or is hidden from this credential; check the URL"
	case has("returned error: 30"):
		kind = ErrUnreachable
		why = "it redirects, and a token does not follow; use the repository's current URL"
	case has("Host key verification failed"):
		kind = ErrUnreachable
		why = "its SSH key is unknown or has changed; add it to known_hosts"
	case has("certificate"):
		kind = ErrUnreachable
		why = "its certificate is not trusted; name its authority in GIT_SSL_CAINFO or http.sslCAInfo"
	case serverDown.MatchString(said):
		kind = ErrUnreachable
		why = "it is down or busy; try again later"
	case has("Failed to connect", "Couldn't connect", "Could not resolve", "Connection re", "Connection closed", "timed out",
		"too slow", "unreachable", "No route", "Empty reply", "RPC failed"):
		kind = ErrUnreachable
		why = "it is down or out of reach; check the network and the proxy"
	default:
		kind = errors.New("git failed")
		why = fmt.Sprintf("status %d", e.Code)
	}
	action := "fetch from"
	if conn.push {
		action = "push to"
	}
	return fmt.Errorf("%s %s: %w: %s (%s)", action, conn.to.clean, kind, why, git.Summary(said))
}
