package sandbox

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// On Linux a mark is the soft limit on file locks, which the kernel has not
// enforced since 2.4. A process passes it to all that it starts, whatever it does
// to its session or environment, and under Landlock it cannot change it.
const markLimit = unix.RLIMIT_LOCKS

// findMarked is bash that prints the processes whose mark is $1.
const findMarked = `for f in /proc/[0-9]*/limits; do IFS= read -r -d '' text <"$f"; [[ $text == *" $1 "* ]] && echo "${f//[!0-9]/}"; done`

func (mark) env() []string { return nil }

// put marks a process that has started nothing yet.
func (m mark) put(pid int) error {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, markLimit, nil, &limit)
	if err == nil {
		limit.Cur = uint64(m)
		err = unix.Prlimit(pid, markLimit, &limit, nil)
	}
	if err != nil {
		return fmt.Errorf("setting the command's limit on file locks, whose hard limit (ulimit -Hx) must be unlimited: %w", err)
	}
	return nil
}

func (m mark) find() (pids []int) {
	entries, _ := os.ReadDir("/proc") // it is closed only inside another sandbox, which ends them itself
	for _, entry := range entries {
		var limit unix.Rlimit
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && unix.Prlimit(pid, markLimit, nil, &limit) == nil && limit.Cur == uint64(m) {
			pids = append(pids, pid)
		}
	}
	return pids
}
