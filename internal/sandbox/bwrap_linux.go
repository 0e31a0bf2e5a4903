package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

func (s *Sandbox) launchBwrap(c Command) launch {
	args := []string{"--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1", "--info-fd", "4"}
	if c.Network {
		args = append(args, "--share-net")
	}
	args = append(append(args, mountArgs(s.view.with(c.Read), c.Mounts)...), "--chdir", c.Dir, "--")
	cmd := exec.Command(s.bwrap, append(args, s.script(atGate+thenInit, c)...)...)
	return launch{
		cmd: cmd,
		start: func() (func(), error) {
			// If bubblewrap dies in its first millisecond, its child waits for it for ever.
			group, kill, err := s.watch(0, 0)
			if err != nil {
				return nil, err
			}
			cmd.Dir = "/"
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
			_, done, err := startOnThread(cmd, nil)
			if err != nil {
				kill()
				return nil, err
			}
			return func() { kill(); done() }, nil
		},
		// Killing bubblewrap would let it exit before the namespace is empty.
		admit: func(_ *gate, said string) (func(), error) {
			var info struct {
				Pid int `json:"child-pid"`
			}
			err := json.NewDecoder(strings.NewReader(said[max(0, strings.Index(said, "{")):])).Decode(&info)
			if err != nil || info.Pid <= 1 {
				return nil, fmt.Errorf("bubblewrap did not name its child: %q", said)
			}
			first, err := os.FindProcess(info.Pid)
			return sync.OnceFunc(func() {
				_ = first.Kill()
				_ = first.Release()
			}), err
		},
	}
}

// mountArgs builds the command's file tree on an empty, read-only root.
func mountArgs(v *view, mounts []Mount) []string {
	steps := map[string][]string{"/proc": {"--proc"}, "/dev": {"--dev"}} // by destination
	for link, target := range v.links {
		if !v.sees(filepath.Dir(link)) && !within(link, "/proc") && !within(link, "/dev") {
			steps[link] = []string{"--symlink", target}
		}
	}
	for _, path := range v.edges() {
		if v.readable[path] {
			steps[path] = []string{"--ro-bind-try", path}
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			steps[path] = []string{"--tmpfs"}
		} else if err == nil {
			steps[path] = []string{"--ro-bind", os.DevNull}
		}
	}
	for _, m := range mounts {
		steps[cmp.Or(m.At, m.Path)] = []string{map[bool]string{true: "--bind", false: "--ro-bind"}[m.Write], m.Path}
	}
	// The way to a mount point must not lead through a folder that an earlier
	// command could write, and so turn into a link. That happens when the state
	// dir or a toolchain is under /tmp.
	for _, dest := range slices.Collect(maps.Keys(steps)) {
		for _, m := range mounts {
			at := cmp.Or(m.At, m.Path)
			if !m.Write || dest == at || !within(dest, at) {
				continue
			}
			name, _, _ := strings.Cut(dest[len(at)+1:], "/")
			if info, err := os.Lstat(filepath.Join(m.Path, name)); err == nil && info.Mode()&os.ModeSymlink != 0 {
				_ = os.Remove(filepath.Join(m.Path, name))
			}
			if top := filepath.Join(at, name); steps[top] == nil {
				steps[top] = []string{"--tmpfs"}
			}
		}
	}
	var args []string
	sealed := []string{"--remount-ro", "/"}
	for _, dest := range slices.Sorted(maps.Keys(steps)) {
		args = append(append(args, steps[dest]...), dest)
		if steps[dest][0] == "--tmpfs" {
			sealed = append(sealed, "--remount-ro", dest)
		}
	}
	return append(args, sealed...)
}
