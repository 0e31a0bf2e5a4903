package sandbox

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/fault"
)

// The variables that set the limits.
const (
	MemoryVariable    = "MUSTER_JOB_MEMORY"
	ProcessesVariable = "MUSTER_JOB_PROCESSES"
)

const (
	// defaultProcesses is a quarter of the fewest ids that Linux usually has.
	defaultProcesses = 8192
	// The least with which a shell can start a program, and the most that a cgroup takes.
	minMemory    = 16 << 20
	minProcesses = 8
	maxProcesses = 1 << 22
	// lookEvery is how often a command is held against its limits.
	lookEvery = 200 * time.Millisecond
)

// Limits bound one command with all that it starts. Zero is no limit.
type Limits struct {
	Memory    int64 // bytes
	Processes int64 // threads count too
	// cgroups is set if the kernel enforces them.
	cgroups *cgroups
}

// LimitError says that a command was killed for passing a limit.
type LimitError struct {
	// Limit is an amount with its unit, and Variable is what sets it.
	Limit, Variable string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("killed at its limit of %s; if it needs more, raise %s", e.Limit, e.Variable)
}

func (l Limits) memoryError() *LimitError {
	amount := fmt.Sprintf("%d MiB", l.Memory>>20)
	if l.Memory >= 10<<30 {
		amount = fmt.Sprintf("%.1f GiB", float64(l.Memory)/(1<<30))
	}
	return &LimitError{amount + " of memory", MemoryVariable}
}

func (l Limits) processesError() *LimitError {
	return &LimitError{fmt.Sprintf("%d processes and threads", l.Processes), ProcessesVariable}
}

// FindLimits returns the limits that hold on this machine, with the user's environment.
func FindLimits(e Environ) (Limits, error) {
	l := Limits{Memory: machineMemory() / 5 * 4, Processes: defaultProcesses}
	var ok bool
	if text := e[MemoryVariable]; text != "" {
		l.Memory, ok = parseMemory(text)
		if !ok {
			return Limits{}, fault.Errorf(fault.Infra, "%s is %q: give a size of at least 16M, such as 512M or 8G, or none", MemoryVariable, text)
		}
	}
	if text := e[ProcessesVariable]; text != "" {
		l.Processes, ok = parseProcesses(text)
		if !ok {
			return Limits{}, fault.Errorf(fault.Infra, "%s is %q: give a number from %d to %d, or none", ProcessesVariable, text, minProcesses, maxProcesses)
		}
	}
	if l == (Limits{}) || !canBound() {
		return Limits{}, nil
	}
	l.cgroups = findCgroups(e.Find("bash"), e.Find("rmdir"))
	return l, nil
}

var size = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([KMGT])(?:I?B)?$`)

func parseMemory(text string) (bytes int64, ok bool) {
	found := size.FindStringSubmatch(strings.ToUpper(text))
	if found == nil {
		return 0, text == "none"
	}
	number, err := strconv.ParseFloat(found[1], 64)
	number *= math.Pow(1024, float64(1+strings.Index("KMGT", found[2])))
	return int64(number), err == nil && number >= minMemory && number < 1<<62
}

func parseProcesses(text string) (n int64, ok bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, text == "none" || err == nil && n >= minProcesses && n <= maxProcesses
}

// String says which limits hold, and how. It is empty if none does.
func (l Limits) String() string {
	var amounts []string
	if l.Memory > 0 {
		amounts = append(amounts, l.memoryError().Limit)
	}
	if l.Processes > 0 {
		amounts = append(amounts, l.processesError().Limit)
	}
	switch {
	case amounts == nil:
		return ""
	case l.cgroups != nil:
		return strings.Join(amounts, ", ") + ", held by cgroups"
	}
	return fmt.Sprintf("%s, checked every %s", strings.Join(amounts, ", "), lookEvery)
}

// enforce kills a command once it has passed a limit. The function that it returns
// ends that, and says which limit it was, if any.
func (l Limits) enforce(group *cgroup, started launch, kill func()) (end func() *LimitError) {
	if l == (Limits{}) {
		return func() *LimitError { return nil }
	}
	ended := make(chan struct{})
	result := make(chan *LimitError)
	go func() {
		ticks := time.NewTicker(lookEvery)
		defer ticks.Stop()
		var passed *LimitError
		for passed == nil {
			select {
			case <-ended:
				result <- group.passed(l)
				return
			case <-ticks.C:
			}
			if group != nil {
				passed = group.passed(l)
			} else {
				passed = l.passedBy(started)
			}
		}
		kill()
		result <- passed
	}()
	return func() *LimitError {
		close(ended)
		return <-result
	}
}
