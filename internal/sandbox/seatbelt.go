package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"
)

// seatbeltBase is what any program needs on macOS. It leaves out the keychain,
// Launch Services and Apple events, through which a command could get out.
const seatbeltBase = `(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (subpath "/private/var/db/dyld"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow system-socket (socket-domain AF_UNIX))
`

const seatbeltNetwork = `(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// seatbeltArgs returns the options of sandbox-exec. In a profile the last rule
// that matches decides. Paths are parameters, so that none is read as a rule.
func seatbeltArgs(v *view, c Command) []string {
	var args []string
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	rule := func(action, path string) {
		name := fmt.Sprintf("P%d", len(args)/2)
		args = append(args, "-D", name+"="+path)
		fmt.Fprintf(&profile, "(%s (subpath (param %q)))\n", action, name)
	}
	for _, path := range v.edges() {
		if v.readable[path] {
			rule("allow file-read* file-map-executable", path)
		} else {
			rule("deny file-read*", path)
		}
	}
	for _, m := range c.Mounts {
		rule("allow file-read* file-map-executable", m.Path)
		if m.Write {
			rule("allow file-write* network-bind network-inbound network-outbound", m.Path)
		}
	}
	if c.Network {
		profile.WriteString(seatbeltNetwork)
	}
	return append(append(args, "-p", profile.String(), "--"), ownTemp(c)...)
}

// ownTemp returns a prefix for a command that gives the job's TMPDIR to the
// programs which ignore it on macOS: Claude Code, and the xcrun behind Apple's git
// and compilers. xcrun's shared cache says which programs the user runs, so no
// job may write to it.
func ownTemp(c Command) []string {
	temp := ParseEnv(c.Env)["TMPDIR"]
	if temp == "" {
		return nil
	}
	return []string{"/usr/bin/env", "CLAUDE_CODE_TMPDIR=" + temp, "xcrun_db=" + filepath.Join(temp, "xcrun_db")}
}
