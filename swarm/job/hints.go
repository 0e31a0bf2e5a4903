package job

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

var (
	needsNetwork = regexp.MustCompile(`(?i)network is unreachable|could(n't| not) (resolve|connect to)|temporary failure in name resolution|` +
		`name or service not known|no such host|connection refused|socket: (permission denied|operation not permitted)|dial (tcp|udp)|` +
		`\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)\b|(listen|connect) EACCES|_socket\.socket\.__init__`)
	// offline is what tools say because they were told that there is no network.
	offline = regexp.MustCompile(`GOPROXY=off|reading file://|--offline|offline mode|ENOTCACHED`)
	// needsRefs is what git says when it is asked for a branch, a tag or a remote.
	needsRefs = regexp.MustCompile(`fatal: (No names found|bad revision|.*unknown revision|Not a valid object name|No configured push destination|` +
		`'origin' does not appear)|error: No such remote`)
	// needsMounts is a use of what only bubblewrap can give a command its own of.
	needsMounts = regexp.MustCompile(`SemLock|uv_resident_set_memory|(?i)[\s'"](/tmp/[^/\s]+|/dev/(shm|pt)\S*|/proc/self\S*) permission denied|` +
		`permission denied[:,][ a-z]*'(/tmp/[^/\s]+|/dev/(shm|pt)\S*|/proc/self\S*)'`)
	refused      = regexp.MustCompile(`(?i)permission denied|read-only file system|no such file|not found|operation not permitted|ENOENT|EACCES|EROFS`)
	expansion    = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
	variableName = regexp.MustCompile(`\b[A-Z][A-Z0-9_]{3,}\b`)
	unset        = regexp.MustCompile(`(?i)not set|unset|unbound|missing|required|undefined|not defined|empty|must be|KeyError`)
	settingsFile = regexp.MustCompile(`(?i)(^|/)\.|env|secret|credential|local|config|settings|\.(pem|key|crt|p12|json|ya?ml|toml|ini)$`)
	pathWord     = regexp.MustCompile(`[\w./@+-]*[./][\w./@+-]*\w`)
)

// installs are where projects keep their dependencies, and what is said when they are not there.
var installs = []struct {
	dir    string
	missed *regexp.Regexp
}{
	{"node_modules", regexp.MustCompile(`Cannot find (module|package) '[^./]|(?m)^sh: .*not found$|ENOTCACHED|node_modules/\S+: No such file`)},
	{".venv", regexp.MustCompile(`\.venv/\S+: No such file`)},
	{"venv", regexp.MustCompile(`\bvenv/\S+: No such file`)},
}

// hints say what the sandbox kept from a failed command, where its text or its
// output points to something that this machine has.
func (r *run) hints(script, output string, access accessValues) (hints []string) {
	key := "Access"
	if access.setup {
		key = "SetupAccess"
	}
	confined := r.box.Level() != sandbox.None
	if !access.network && (confined && needsNetwork.MatchString(output) || offline.MatchString(output)) {
		hints = append(hints, "the sandbox has no network: download in Setup, or set Access.Network")
	}
	if confined && r.box.Level() != sandbox.Bwrap && needsMounts.MatchString(output) {
		hints = append(hints, fmt.Sprintf("sandbox level %s closes /tmp, /dev/shm, terminals and /proc: use $TMPDIR, or install bubblewrap", r.Level()))
	}
	c := r.command(access, false)
	env := sandbox.ParseEnv(c.Env)
	if needsRefs.MatchString(output) {
		hint := "a checkout has the tags and the base's branch, but no other branch, and no remote to reach"
		if env["MUSTER_BASE"] != "" {
			hint += ": $MUSTER_BASE is the commit that the run started from"
		}
		hints = append(hints, hint)
	}
	if name := r.withheldVariable(script, output, env); name != "" {
		hints = append(hints, fmt.Sprintf("%s is set outside the sandbox only: name it in %s.Env", name, key))
	}
	if dir := r.withheldInstall(output); dir != "" {
		return append(hints, fmt.Sprintf("a checkout has no %s, as git does not track it: make it in Setup", dir))
	}
	for line := range strings.Lines(output) {
		if !refused.MatchString(line) {
			continue
		}
		for _, word := range pathWord.FindAllString(line, 8) {
			if file := r.withheldFile(strings.TrimPrefix(word, c.Dir+"/"), env["HOME"], access); file != "" {
				return append(hints, fmt.Sprintf("%s is not in the sandbox: name it in %s.Files", file, key))
			}
			if filepath.IsAbs(word) && exists(word) && r.box.Hides(word, c) {
				return append(hints, fmt.Sprintf("the sandbox hides %s: put its folder on PATH, or if it is under your home, name it as ~/… in %s.Files", word, key))
			}
		}
	}
	return hints
}

// withheldInstall returns a folder of dependencies that the user's working tree
// has, the checkout lacks, and the output asks for.
func (r *run) withheldInstall(output string) string {
	for _, install := range installs {
		dir := install.dir
		if r.cfg.FilesDir != "" && exists(filepath.Join(r.cfg.FilesDir, dir)) && !exists(filepath.Join(r.dir, dir)) && install.missed.MatchString(output) {
			return dir
		}
	}
	return ""
}

// withheldVariable returns a variable of the user that the command lacked, and
// that it uses or complains about.
func (r *run) withheldVariable(script, output string, had sandbox.Environ) string {
	var names []string
	for _, m := range expansion.FindAllStringSubmatch(script, -1) {
		if !strings.Contains(script, m[1]+"=") {
			names = append(names, m[1])
		}
	}
	for line := range strings.Lines(output) {
		if unset.MatchString(line) {
			names = append(names, variableName.FindAllString(line, 8)...)
		}
	}
	for _, name := range names {
		if r.box.Host()[name] != "" && had[name] == "" && !slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "HOSTNAME", "_"}, name) {
			return name
		}
	}
	return ""
}

// withheldFile returns how Access.Files would name a file that the command could
// not open, if the user has one in that place.
func (r *run) withheldFile(name, home string, access accessValues) string {
	isFile := func(dir, rel string) bool {
		info, err := os.Stat(filepath.Join(dir, rel))
		return dir != "" && filepath.IsLocal(rel) && err == nil && info.Mode().IsRegular()
	}
	if rel, ok := strings.CutPrefix(name, home+"/"); ok && access.homeFiles[rel] == nil && isFile(r.box.Host().Home(""), rel) {
		return "~/" + rel
	}
	// Any other file of the user's tree is more likely one that a change removed.
	name = filepath.Clean(name)
	if settingsFile.MatchString(name) && isFile(r.cfg.FilesDir, name) && !exists(filepath.Join(r.dir, name)) {
		return name
	}
	return ""
}
