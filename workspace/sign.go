package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
)

// signTimeout bounds the wait for a passphrase, or for a touch of the key.
const signTimeout = 2 * time.Minute

// Signing returns the format in which commits are signed, "openpgp", "ssh" or
// "x509", or "" if the user's commit.gpgsign is not set.
func (w *Workspace) Signing() string {
	if slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(w.committer.get("commit.gpgsign"))) {
		return ""
	}
	return cmp.Or(w.committer.get("gpg.format"), "openpgp")
}

// CheckSigning returns nil if commits need no signature, or if one can be made now.
// It signs an empty commit that is never sent. The error matches [ErrSigning].
func (w *Workspace) CheckSigning(ctx context.Context) error {
	if w.Signing() == "" {
		return nil
	}
	commit, err := w.emptyCommit()
	if err == nil {
		_, err = w.Sign(ctx, commit)
	}
	return err
}

// Sign returns a commit that is like the given one, but made and signed by the user,
// or that commit itself if [Workspace.Signing] is "". The error matches [ErrSigning].
//
// The user's git does it, outside any sandbox, with their environment, and with the
// settings that they had when the workspace was opened.
func (w *Workspace) Sign(ctx context.Context, commit string) (string, error) {
	if w.Signing() == "" {
		return commit, nil
	}
	w.signing.Lock() // so that a passphrase is asked for once
	defer w.signing.Unlock()
	waiting, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	signed, err := objects.Of(w).Sign(waiting, w.signer(), ids.Commit(commit))
	e, refused := errors.AsType[*git.Error](err)
	switch {
	case refused:
		return "", w.cannotSign(git.Summary(e.Stderr))
	case err != nil && ctx.Err() == nil && waiting.Err() != nil:
		return "", w.cannotSign(fmt.Sprintf("there was no answer in %s", signTimeout))
	}
	return string(signed), err
}

// signer returns a git that writes to the store, and reads no file of the user's settings again.
func (w *Workspace) signer() git.Cmd {
	cmd := w.store.git
	cmd.Dir = w.userDir() // a key or a program may be named from there
	cmd.Env = slices.DeleteFunc(slices.Clone(w.cfg.Env), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") || strings.HasPrefix(v, "MUSTER_")
	})
	for i, s := range w.committer.signing {
		cmd = cmd.Setenv(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.name), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return cmd.Setenv("GIT_CONFIG_COUNT="+strconv.Itoa(len(w.committer.signing)), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_DIR="+w.store.path(), "GIT_COMMITTER_NAME="+w.committer.name, "GIT_COMMITTER_EMAIL="+w.committer.email)
}

func (w *Workspace) cannotSign(why string) error {
	advice := "check user.signingkey and gpg.program, and unlock the key in gpg-agent"
	if w.Signing() == "ssh" {
		advice = "check user.signingkey, and give a key that has a passphrase to ssh-add"
	}
	return fault.Errorf(fault.Infra, "commit.gpgsign is set, and %w: %s, or turn commit.gpgsign off (%s)", ErrSigning, advice, why)
}
