package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// A command's cgroup is named muster-<Unix time>-<id of this process>-<its own id>.
	cgroupPrefix = "muster-"
	// joinFD is the descriptor on which a command has the tasks file of its memory
	// cgroup. That of its pids cgroup is the next.
	joinFD = 17
)

// cgroups makes a cgroup of version 1 for each command, below this process's own, so
// that the limits on this process bind its commands too. Version 2 gives limits only to the
// children of a cgroup that holds no process, and this process never leaves its own.
type cgroups struct {
	// parents are this process's cgroups: for memory, then for pids.
	parents []string
	id      string
	// janitor is the input of a bash that removes this process's cgroups once that ends.
	janitor io.Closer
}

// ownCgroup returns the folder of this process's cgroup for a controller of version 1, or
// with none named, of version 2. It returns "" if there is no such.
func ownCgroup(controller string) string {
	for line := range strings.Lines(readText("/proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 || parts[1] != controller {
			continue
		}
		// A container may have just its own cgroup mounted.
		for _, dir := range []string{filepath.Join(cgroupRoot, controller, parts[2]), filepath.Join(cgroupRoot, controller)} {
			if slices.Contains(strings.Fields(readText(filepath.Join(dir, "cgroup.procs"))), strconv.Itoa(os.Getpid())) {
				return dir
			}
		}
	}
	return ""
}

// janitorScript is given rmdir, and then patterns. It goes into the background, and
// waits there. A cgroup cannot go until its processes have.
const janitorScript = `shopt -s nullglob; IFS=
{
	read -r
	for ((i = 0; i < 100; i++)); do
		left=($@)
		((${#left[@]})) || exit
		"$0" "${left[@]}" || read -rt 0.1 <> <(:)
	done
} <&0 &`

// ours serves all the sandboxes of this process.
var ours struct {
	sync.Mutex
	*cgroups
}

// findCgroups returns nil if this process may make none.
func findCgroups(bash, rmdir string) *cgroups {
	ours.Lock()
	defer ours.Unlock()
	if ours.cgroups != nil || rmdir == "" {
		return ours.cgroups
	}
	c := &cgroups{parents: []string{ownCgroup("memory"), ownCgroup("pids")}, id: rand.Text()[:10]}
	janitor := exec.Command(bash, "--norc", "-c", janitorScript, rmdir)
	for _, parent := range c.parents {
		if unix.Access(parent, unix.W_OK) != nil {
			return nil
		}
		sweep(parent)
		janitor.Args = append(janitor.Args, globSpecial.Replace(parent)+"/"+cgroupPrefix+"*-"+c.id+"-*")
	}
	janitor.Env = []string{"SHELL=" + bash}
	janitor.Dir = "/"
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, ourEnd, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer input.Close()
	janitor.Stdin = input
	if janitor.Run() != nil {
		_ = ourEnd.Close()
		return nil
	}
	c.janitor = ourEnd
	ours.cgroups = c
	return c
}

var globSpecial = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// sweep removes what is left of a process that was killed along with its janitor. The kernel
// refuses that for a cgroup in use, and a new one may be about to get its process.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		var made int64
		if _, err := fmt.Sscanf(entry.Name(), cgroupPrefix+"%d-", &made); err == nil && time.Since(time.Unix(made, 0)) > time.Minute {
			_ = unix.Rmdir(filepath.Join(parent, entry.Name()))
		}
	}
}

// joinScript is bash that enters the cgroups which it was offered. A thread that moves itself takes
// microseconds, while moving another process waits for every processor, which takes milliseconds.
func (c *cgroups) joinScript() string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf(`{ echo 0 >&%[1]d; echo 0 >&%[2]d; } 2>&-; exec %[1]d>&- %[2]d>&-; `, joinFD, joinFD+1)
}

// cgroup is that of one command. Nil stands for none.
type cgroup struct {
	dirs  []string // as [cgroups.parents]
	tasks []*os.File
}

// newCgroup returns nil if none can be had, and the command is then counted in /proc.
func (l Limits) newCgroup() *cgroup {
	if l.cgroups == nil {
		return nil
	}
	g := &cgroup{}
	if g.create(l) != nil {
		g.remove()
		return nil
	}
	return g
}

func (g *cgroup) create(l Limits) (err error) {
	name := fmt.Sprintf("%s%d-%s-%s", cgroupPrefix, time.Now().Unix(), l.cgroups.id, rand.Text()[:10])
	for _, parent := range l.cgroups.parents {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		g.dirs = append(g.dirs, dir)
		tasks, err := os.OpenFile(filepath.Join(dir, "tasks"), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		g.tasks = append(g.tasks, tasks)
	}
	if l.Memory > 0 {
		err = writeNumber(g.memory("limit_in_bytes"), l.Memory)
		_ = writeNumber(g.memory("memsw.limit_in_bytes"), l.Memory) // not every kernel counts swap
	}
	if l.Processes > 0 {
		err = errors.Join(err, writeNumber(g.pids("max"), l.Processes))
	}
	return err
}

func (g *cgroup) memory(name string) string { return filepath.Join(g.dirs[0], "memory."+name) }

func (g *cgroup) pids(name string) string { return filepath.Join(g.dirs[1], "pids."+name) }

func writeNumber(path string, n int64) error {
	return os.WriteFile(path, strconv.AppendInt(nil, n, 10), 0)
}

// offer puts the cgroup among a command's extra files, for [cgroups.joinScript].
func (g *cgroup) offer(extra []*os.File) {
	if g != nil {
		copy(extra[joinFD-3:], g.tasks)
	}
}

// passed returns the limit at which the kernel has killed or refused a process, if any. It also
// counts what it did for want of room on the machine, which is not the command's fault.
func (g *cgroup) passed(l Limits) *LimitError {
	if g == nil {
		return nil
	}
	if l.Memory > 0 && sumFields(readText(g.memory("oom_control")), "oom_kill") > 0 {
		peak := max(number(readText(g.memory("max_usage_in_bytes"))), number(readText(g.memory("memsw.max_usage_in_bytes"))))
		if peak >= l.Memory-l.Memory/16 {
			return l.memoryError()
		}
	}
	if l.Processes > 0 && sumFields(readText(g.pids("events")), "max") > 0 {
		if peak := readText(g.pids("peak")); peak == "" || number(peak) >= l.Processes { // Linux 6.1 added it
			return l.processesError()
		}
	}
	return nil
}

// remove waits a little for killed processes to end. What stays is the janitor's.
func (g *cgroup) remove() {
	if g == nil {
		return
	}
	for _, tasks := range g.tasks {
		_ = tasks.Close()
	}
	for _, dir := range g.dirs {
		for wait := time.Millisecond; errors.Is(unix.Rmdir(dir), unix.EBUSY) && wait < time.Second; wait *= 2 {
			time.Sleep(wait)
		}
	}
}
