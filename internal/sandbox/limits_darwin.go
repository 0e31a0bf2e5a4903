package sandbox

import "os"

// Nothing is bounded on macOS.

type cgroups struct{}

type cgroup struct{}

func canBound() bool                       { return false }
func machineMemory() int64                 { return 0 }
func findCgroups(_, _ string) *cgroups     { return nil }
func (Limits) passedBy(launch) *LimitError { return nil }
func (Limits) newCgroup() *cgroup          { return nil }
func (*cgroup) passed(Limits) *LimitError  { return nil }
func (*cgroup) offer([]*os.File)           {}
func (*cgroup) remove()                    {}
func (*cgroups) joinScript() string        { return "" }
