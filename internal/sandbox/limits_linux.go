package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Without a cgroup, a command's processes are counted and weighed in /proc. Resource
// limits will not do: those on memory count addresses, of which the race detector,
// Java and Node reserve far more than they use, and that on processes is the user's.

func canBound() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
}

// passedBy returns the limit that a command's processes are over now, if any.
func (l Limits) passedBy(command launch) *LimitError {
	pids := command.processes()
	var threads int64
	held := make([]int64, len(pids))
	for i, pid := range pids {
		status := readText(fmt.Sprintf("/proc/%d/status", pid))
		threads += sumFields(status, "Threads:")
		held[i] = sumFields(status, "RssAnon:", "RssShmem:", "VmSwap:") << 10
	}
	if l.Processes > 0 && threads > l.Processes {
		return l.processesError()
	}
	if l.Memory == 0 || sum(held) <= l.Memory {
		return nil
	}
	// That counted a page for each process that shares it. The true shares are slow to find.
	for i, pid := range pids {
		if shares := readText(fmt.Sprintf("/proc/%d/smaps_rollup", pid)); strings.Contains(shares, "Pss_Anon:") {
			held[i] = sumFields(shares, "Pss_Anon:", "Pss_Shmem:", "SwapPss:") << 10
		} else {
			held[i] = sumFields(readText(fmt.Sprintf("/proc/%d/status", pid)), "RssAnon:") << 10 // it may have ended
		}
	}
	if sum(held) <= l.Memory {
		return nil
	}
	return l.memoryError()
}

// processes lists those of a started command. In a pid namespace, orphans stay its descendants.
func (l launch) processes() []int {
	if l.mark != 0 {
		return l.mark.find()
	}
	pids := []int{l.cmd.Process.Pid}
	for i := 0; i < len(pids); i++ {
		tasks := fmt.Sprintf("/proc/%d/task", pids[i])
		threads, _ := os.ReadDir(tasks) // it may have ended
		for _, thread := range threads {
			for child := range strings.FieldsSeq(readText(filepath.Join(tasks, thread.Name(), "children"))) {
				pids = append(pids, int(number(child)))
			}
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids) // one whose parent ended meanwhile was seen twice
}

// machineMemory returns the bytes that this process could have: the machine's, or its container's.
func machineMemory() int64 {
	amounts := []int64{sumFields(readText("/proc/meminfo"), "MemTotal:") << 10}
	if dir := ownCgroup("memory"); dir != "" {
		amounts = append(amounts, sumFields(readText(filepath.Join(dir, "memory.stat")), "hierarchical_memory_limit"))
	}
	for dir := ownCgroup(""); within(dir, cgroupRoot); dir = filepath.Dir(dir) {
		amounts = append(amounts, number(readText(filepath.Join(dir, "memory.max"))))
	}
	var least int64
	for _, amount := range amounts {
		if amount > 0 && (least == 0 || amount < least) {
			least = amount
		}
	}
	return least
}

// readText returns a file of the kernel's, or "" if it has none such.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// number returns 0 for text that is none.
func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

// sumFields adds up the numbers that follow these names at the start of a line.
func sumFields(text string, names ...string) (total int64) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && slices.Contains(names, words[0]) {
			total += number(words[1])
		}
	}
	return total
}

func sum(numbers []int64) (total int64) {
	for _, n := range numbers {
		total += n
	}
	return total
}
