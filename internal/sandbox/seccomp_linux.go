package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data, on a little-endian machine.
const (
	callNumber    = 0
	callArch      = 4
	callFirstArg  = 16
	callSecondArg = 24
	callThirdArg  = 32
)

// x32Calls marks the calls of a second ABI that shares amd64's architecture id.
const x32Calls = 0x40000000

// filterCalls closes, for the calling thread, the ways out that Landlock leaves
// open: sockets, the user's keyrings, and io_uring, which makes sockets unseen.
func (s *Sandbox) filterCalls(network bool) error {
	arch, ok := map[string]uint32{
		"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64,
		"riscv64": unix.AUDIT_ARCH_RISCV64, "loong64": unix.AUDIT_ARCH_LOONGARCH64,
	}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("system calls cannot be filtered on %s", runtime.GOARCH)
	}
	absent := []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY}
	if s.abi < abiTruncate {
		absent = append(absent, unix.SYS_TRUNCATE)
	}
	families := []uint32{unix.AF_NETLINK}
	if network || s.level == LandlockNS {
		families = append(families, unix.AF_INET, unix.AF_INET6)
	}
	// An older Landlock would let a command connect to Docker or an SSH agent.
	if network || s.abi >= abiUnix {
		families = append(families, unix.AF_UNIX)
	}

	const (
		allow      = unix.SECCOMP_RET_ALLOW
		noSuchCall = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	)
	var f filter
	f.load(callArch)
	f.unless(unix.BPF_JEQ, arch, noSuchCall)
	f.load(callNumber)
	f.when(unix.BPF_JGE, x32Calls, noSuchCall)
	for _, call := range absent {
		f.when(unix.BPF_JEQ, call, noSuchCall)
	}
	f.keepMark()
	f.unless(unix.BPF_JEQ, unix.SYS_SOCKET, allow)
	f.load(callFirstArg)
	for _, family := range families {
		f.when(unix.BPF_JEQ, family, allow)
	}
	f.end(unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES))

	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// filter is a classic BPF program.
type filter []unix.SockFilter

// keepMark makes a change of the limit that is a process's [mark] do nothing,
// and succeed, as programs that set all their limits expect.
func (f *filter) keepMark() {
	const (
		allow     = unix.SECCOMP_RET_ALLOW
		doNothing = unix.SECCOMP_RET_ERRNO
	)
	var setrlimit, prlimit filter
	setrlimit.load(callFirstArg)
	setrlimit.when(unix.BPF_JEQ, markLimit, doNothing)
	setrlimit.end(allow)
	setrlimitCall := uint32(164) // package unix does not name it on every architecture
	if runtime.GOARCH == "amd64" {
		setrlimitCall = 160
	}
	f.on(setrlimitCall, setrlimit)

	prlimit.load(callSecondArg)
	prlimit.unless(unix.BPF_JEQ, markLimit, allow)
	for _, half := range []uint32{callThirdArg, callThirdArg + 4} { // of the pointer to the new limit
		prlimit.load(half)
		prlimit.unless(unix.BPF_JEQ, 0, doNothing)
	}
	prlimit.end(allow)
	f.on(unix.SYS_PRLIMIT64, prlimit)
}

// on runs a program that gives a verdict, if the loaded call is the given one.
func (f *filter) on(call uint32, program filter) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: uint8(len(program))})
	*f = append(*f, program...)
}

func (f *filter) load(offset uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
}

func (f *filter) when(test uint16, value, verdict uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: 1})
	f.end(verdict)
}

func (f *filter) unless(test uint16, value, verdict uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: 1})
	f.end(verdict)
}

func (f *filter) end(verdict uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict})
}
