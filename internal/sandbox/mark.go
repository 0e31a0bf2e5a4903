package sandbox

import (
	"math/rand/v2"
	"strconv"
	"syscall"
)

// A mark is a random number that the processes of one command inherit. Where
// there is no pid namespace, it finds those that have left the process group.
// The zero mark is on no process.
type mark uint64

// newMark returns a mark of 19 digits, which no real limit or setting equals.
func newMark() mark { return mark(1<<62 | rand.Uint64N(1<<61)) }

func (m mark) String() string { return strconv.FormatUint(uint64(m), 10) }

// killAll kills the marked processes, and any that they start meanwhile.
func (m mark) killAll() {
	killed := map[int]bool{} // one that nobody has reaped is still found
	for again := m != 0; again; {
		again = false
		for _, pid := range m.find() {
			again = again || !killed[pid]
			killed[pid] = true
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
		}
	}
}

// watchScript waits for its input to end. Then it kills the process group $0,
// and does what killAll does for the mark $1.
const watchScript = `read -r; kill -KILL -- "$0"
marked() { ` + findMarked + `; }
killed=' ' again=$1
while [[ $again != 0 ]]; do
	again=0
	for pid in $(marked "$1"); do
		[[ $killed == *" $pid "* ]] || again=1 killed+="$pid "
		kill -KILL "$pid"
	done
done`
