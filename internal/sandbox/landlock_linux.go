package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	mayRead = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// onFiles are the rights that a rule may give to what is not a folder.
	onFiles = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV

	// The versions of Landlock that first control these.
	abiRefer    = 2
	abiTruncate = 3
	abiIoctl    = 5
	abiScope    = 6
	abiUnix     = 9
)

var (
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
	// machine tells runtimes how many workers to start. The rest of /proc stays
	// shut: it shows the command lines of other processes.
	machine = []string{"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/sys/devices/system/cpu"}
)

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

func (s *Sandbox) launchLandlock(c Command) launch {
	l := s.grouped(s.script(atGate+thenExec, c), c.Dir)
	var tid int
	l.start = func() (func(), error) {
		id, done, err := startOnThread(l.cmd, func() error {
			if err := s.confine(c); err != nil {
				return err
			}
			var none [2]unix.CapUserData
			return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
		})
		tid = id
		if err == nil {
			done()
		}
		return func() {}, err
	}
	watch := l.admit
	l.admit = func(g *gate, said string) (func(), error) {
		// The command shares a Landlock domain with the thread that started it,
		// and could read this process's memory through that thread.
		for unix.Tgkill(os.Getpid(), tid, 0) == nil {
			time.Sleep(50 * time.Microsecond)
		}
		return watch(g, said)
	}
	return l
}

// confine restricts the calling thread, and all that it starts, for good.
func (s *Sandbox) confine(c Command) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	for abi, right := range map[int]uint64{
		abiRefer: unix.LANDLOCK_ACCESS_FS_REFER, abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		abiIoctl: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, abiUnix: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if s.abi >= abi {
			attr.Handled_access_fs |= right
		}
	}
	if s.abi >= abiScope {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(fd))

	v := s.view.with(c.Read)
	edges := v.edges()
	rights := map[string]uint64{}
	for _, path := range edges {
		if v.readable[path] {
			grantAround(rights, path, v, edges)
		}
	}
	for _, path := range machine {
		rights[path] = mayRead
	}
	for _, path := range devices {
		rights[path] = onFiles
	}
	for _, m := range c.Mounts {
		rights[m.Path] |= mayRead
		if m.Write {
			rights[m.Path] = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
		}
	}
	for path, access := range rights {
		if err := addRule(fd, path, access&attr.Handled_access_fs); err != nil {
			return fmt.Errorf("granting %s: %w", path, err)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return s.filterCalls(c.Network)
}

// grantAround makes path readable. Landlock cannot take a right away, so a
// folder with something hidden in it is granted entry by entry.
func grantAround(rights map[string]uint64, path string, v *view, edges []string) {
	if !slices.ContainsFunc(edges, func(e string) bool { return e != path && within(e, path) }) {
		rights[path] = mayRead
		return
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is not granted
	for _, entry := range entries {
		if child := filepath.Join(path, entry.Name()); entry.Type()&os.ModeSymlink == 0 && v.sees(child) {
			grantAround(rights, child, v, edges)
		}
	}
}

func addRule(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= onFiles
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
