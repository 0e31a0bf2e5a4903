package workspace

import (
	"fmt"
	"strings"
)

// source returns the last options of a fetch or a listing, and the repository.
func (conn connection) source() []string {
	if !conn.to.local() {
		return []string{"--", conn.to.clean}
	}
	// With no network to spare, a search for new deltas only costs time.
	return []string{"--upload-pack=" + conn.server("upload-pack", "pack.window=0", "pack.compression=1"), "--", conn.to.clean}
}

// destination returns the last options of a push, and the repository.
func (conn connection) destination() []string {
	if !conn.to.local() {
		return []string{"--", conn.to.clean}
	}
	settings := []string{
		"receive.denyCurrentBranch=refuse", "receive.autoGC=false", "core.fsync=objects,reference",
		fmt.Sprintf("core.filesRefLockTimeout=%d", refLockWait.Milliseconds()),
	}
	if !conn.w.local.bare { // a bare repository's hooks are a server's rules; these are a person's tools
		settings = append(settings, "core.hooksPath=/dev/null")
	}
	return []string{"--receive-pack=" + conn.server("receive-pack", settings...), "--", conn.to.clean}
}

// server returns the shell command that serves a local repository.
//
// safe.directory names a repository by its working tree, but git's servers look
// for its git folder there. The user's git accepted this repository when the
// workspace was opened, so they are told the same of its other names.
func (conn connection) server(verb string, settings ...string) string {
	if r := conn.w.local; conn.to.clean == r.dir {
		settings = append(settings, "safe.directory="+r.own, "safe.directory="+r.dir+"/.git")
	}
	command := "git"
	for _, s := range settings {
		command += " -c '" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	return command + " " + verb
}
