// Package goplan makes a Go file a plan that muster can run:
//
//	func main() { goplan.Main(plan) }
//
// The program holds only the plan. muster builds it, starts it, and answers its
// calls over a socket, so it links no model's SDK and no command line, and is
// quick to build. Package gobuild is muster's side of this. For a plan that is a
// whole program, with every command of muster, see cli.Main.
package goplan

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/planfd"
)

// Main runs plan for the muster that started this program, and exits. If that
// muster dies, so do this program and the processes that it has started. A
// program that was started in any other way says how to run it, and exits with 2.
func Main(plan mission.Plan) {
	fd, err := strconv.Atoi(os.Getenv(planfd.Var))
	if err != nil {
		fmt.Fprintln(os.Stderr, "This program is a Muster plan. Run its source with: muster run --goal GOAL.md --plan FILE.go")
		os.Exit(2)
	}
	// The plan's own children get neither the socket nor its number.
	_ = os.Unsetenv(planfd.Var)
	syscall.CloseOnExec(fd)
	if mission.ServePlan(os.NewFile(uintptr(fd), "the run"), plan) != nil {
		// muster made this process the leader of a group.
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
		os.Exit(1)
	}
	os.Exit(0)
}
