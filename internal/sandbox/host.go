package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// system is what every command reads, on Linux or macOS.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf", "/nix/store", "/gnu/store", "/snap",
	"/home/linuxbrew/.linuxbrew", "/opt/homebrew", "/System/Library", "/System/Cryptexes", "/Library/Developer", "/Library/Java",
	"/Library/Frameworks", "/Library/Apple", "/Applications/Xcode.app", "/var/select", "/var/db/timezone", "/var/db/xcode_select_link",
}

// managers are the folders in which version managers keep toolchains: the
// variable that names each, and its default under the home folder.
var managers = [][2]string{
	{"PYENV_ROOT", ".pyenv"}, {"RBENV_ROOT", ".rbenv"}, {"NODENV_ROOT", ".nodenv"}, {"GOENV_ROOT", ".goenv"},
	{"NVM_DIR", ".nvm"}, {"VOLTA_HOME", ".volta"}, {"RUSTUP_HOME", ".rustup"}, {"SDKMAN_DIR", ".sdkman"},
	{"ASDF_DIR", ""}, {"ASDF_DATA_DIR", ".asdf"}, {"MISE_DATA_DIR", ".local/share/mise"},
	{"", ".local/share/uv/python"},
}

// secrets are hidden even if a toolchain's folder holds them, or the place that
// they link to. The rest of the home folder is hidden too, but not by name.
var secrets = []string{
	".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker/config.json", ".config/gcloud", ".config/gh", ".netrc", ".npmrc", ".pypirc",
	".git-credentials", ".cargo/credentials", ".cargo/credentials.toml",
}

// hostView finds what a command needs of this machine.
func hostView(e Environ, hide []string) view {
	v := view{readable: map[string]bool{}, links: map[string]string{}, env: Environ{}, online: Environ{}}
	cargo := cmp.Or(e["CARGO_HOME"], e.Home(".cargo"))
	for _, dir := range append([]string{"/tmp", "/run", "/var", "/home", "/opt", e["TMPDIR"], e.Home(""), cargo,
		e.Home(".local/share"), e.Home(".config"), e.Home(".cache")}, hide...) {
		if filepath.IsAbs(dir) {
			dir, _ = resolve(dir, nil)
			v.shared = append(v.shared, dir)
		}
	}
	for _, path := range system {
		v.show(path)
	}
	for _, m := range managers {
		dir := e[m[0]]
		if dir == "" && m[1] != "" {
			dir = e.Home(m[1])
		}
		if v.follow(dir) != "" {
			v.offer(dir)
			v.env.Set(m[0] + "=" + dir)
		}
	}
	v.allow(e)
	for _, dir := range filepath.SplitList(e.path()) {
		v.offerPrograms(dir)
	}
	trees := FindTrees(e, hide...)
	maps.DeleteFunc(v.readable, func(path string, _ bool) bool {
		return slices.ContainsFunc(trees, func(tree string) bool { return within(path, tree) })
	})
	for name, path := range e {
		if authorities.MatchString(name) {
			v.offerList(path)
		}
	}
	if etc := v.follow("/etc"); etc != "" {
		v.hidePrivate(etc, 2)
	}
	if home := v.follow(e.Home("")); home != "" && !v.readable[home] {
		v.hide(home)
	}
	for _, rel := range secrets {
		v.hide(e.Home(rel))
	}
	v.hide(filepath.Join(cargo, "credentials.toml"))
	for _, path := range hide {
		v.hide(path)
	}
	return v
}

// offerList shows each path of a list such as NODE_PATH.
func (v *view) offerList(list string) {
	for _, path := range filepath.SplitList(list) {
		v.offer(path)
	}
}

// offerPrograms shows a folder of PATH, and the installs that its links lead to.
func (v *view) offerPrograms(dir string) {
	dir = v.follow(dir)
	if dir == "" || v.tooWide(dir) {
		return
	}
	if !v.sees(dir) {
		v.offerInstall(dir)
	} else if dir != "/usr/local/bin" {
		// The folders of a system or a version manager are large, and their links stay inside it.
		return
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed has no programs for us
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			continue
		}
		if file := v.follow(filepath.Join(dir, entry.Name())); file != "" && !v.sees(file) && executable(file) {
			if parent := filepath.Dir(file); filepath.Base(parent) == "bin" || strings.Contains(file, "/node_modules/") {
				v.offerInstall(parent)
			} else {
				v.offer(file)
			}
		}
	}
}

// offerInstall shows a folder of programs, and what they load. The folder above
// it may be anything, such as a project with its .env, so it is shown only if
// it is plainly a toolchain.
func (v *view) offerInstall(bin string) {
	if above, _, ok := strings.Cut(bin, "/node_modules/"); ok {
		v.offer(above + "/node_modules")
		return
	}
	v.offer(bin)
	if base := filepath.Base(bin); base != "bin" && base != "sbin" {
		return
	}
	prefix := filepath.Dir(bin)
	marks := []string{"pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "lib/node_modules/npm", "lib/rustlib", "boot/plexus-classworlds.license"}
	if !v.tooWide(prefix) && slices.ContainsFunc(marks, func(mark string) bool { return v.follow(filepath.Join(prefix, mark)) != "" }) {
		v.offer(prefix)
		v.offerInterpreter(filepath.Join(bin, "python"))
		return
	}
	for _, name := range []string{"lib", "lib64", "libexec", "include", "share"} {
		v.offer(filepath.Join(prefix, name))
	}
}

// offerInterpreter shows the Python that a virtual environment links to.
func (v *view) offerInterpreter(python string) {
	if file := v.follow(python); file != "" && !v.sees(file) && !v.tooWide(filepath.Dir(file)) {
		v.offerInstall(filepath.Dir(file))
	}
}

// hidePrivate hides what in dir this user can read and others cannot. Root
// reads /etc/shadow as its owner, with no capability.
func (v *view) hidePrivate(dir string, depth int) {
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be read either
	for _, entry := range entries {
		if !entry.IsDir() && !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := entry.Info(); {
		case err != nil:
		case info.Mode()&0o004 == 0 && (info.IsDir() || info.Size() > 0):
			if f, err := os.Open(path); err == nil {
				if names, _ := f.Readdirnames(1); !info.IsDir() || len(names) > 0 {
					v.readable[path] = false
				}
				_ = f.Close()
			}
		case info.IsDir() && depth > 1:
			v.hidePrivate(path, depth-1)
		}
	}
}
