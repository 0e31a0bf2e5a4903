package sandbox

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"
)

// On macOS a mark is a variable, so a process that is started with an empty
// environment has none.
const markVariable = "MUSTER_PROCESS_MARK"

// findMarked is bash that prints the processes whose mark is $1.
const findMarked = `/bin/ps -xEww -o pid= -o command= | while read -r pid text; do [[ $text == *` + markVariable + `="$1"* ]] && echo "$pid"; done`

func (m mark) env() []string { return []string{markVariable + "=" + m.String()} }

func (mark) put(int) error { return nil }

func (m mark) find() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid()) // it fails only inside another sandbox
	for _, p := range all {
		pid := int(p.Proc.P_pid)
		args, err := unix.SysctlRaw("kern.procargs2", pid)
		if err == nil && bytes.Contains(args, []byte("\x00"+m.env()[0]+"\x00")) {
			pids = append(pids, pid)
		}
	}
	return pids
}
