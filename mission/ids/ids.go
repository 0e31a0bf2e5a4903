// Package ids has the names by which a run's events refer to things: commits,
// trees, missions, units and tasks. Each is a type of its own, so that one
// cannot be passed for another, and this is the only place that knows how they
// are spelled.
package ids

import (
	"fmt"
	"strconv"
	"strings"
)

// Commit is the full id of a git commit, in hexadecimal.
type Commit string

// Short returns as much of the id as a person needs.
func (c Commit) Short() string { return string(c[:min(len(c), 12)]) }

// Tree is the full id of a git tree, in hexadecimal.
type Tree string

// Mission names a mission within its run, such as "mission-1".
type Mission string

// NthMission names the n-th mission of a run, counting from 1.
func NthMission(n int) Mission { return Mission("mission-" + strconv.Itoa(n)) }

// Unit returns the id of the mission's unit or milestone with this name.
func (m Mission) Unit(name string) Unit { return Unit(string(m) + "/" + name) }

// Guest returns the id under which a commit that a person added to the run's
// branch has its place among the mission's units.
func (m Mission) Guest(c Commit) Unit { return m.Unit(guestPrefix + string(c)) }

// Resolve reads a name as a plan writes it: that of one of the mission's own
// units, or the whole id of a unit of another mission.
func (m Mission) Resolve(name string) Unit {
	if strings.Contains(name, "/") {
		return Unit(name)
	}
	return m.Unit(name)
}

// Unit names a unit or a milestone within its run, such as "mission-1/parse".
type Unit string

// Mission returns the mission that the unit belongs to.
func (u Unit) Mission() Mission {
	mission, _, _ := strings.Cut(string(u), "/")
	return Mission(mission)
}

// Name returns the id that the plan gave the unit.
func (u Unit) Name() string {
	_, name, _ := strings.Cut(string(u), "/")
	return name
}

// IsGuest reports whether u is from [Mission.Guest]. No plan can give such a name.
func (u Unit) IsGuest() bool { return strings.HasPrefix(u.Name(), guestPrefix) }

// Work returns the unit's first task: its worker, or a milestone's check.
func (u Unit) Work() Task { return Task(u) }

// Proof returns the task of the unit's proof with index i, counting from 0.
func (u Unit) Proof(i int) Task { return Task(fmt.Sprintf("%s/%s%d", u, proofPrefix, i+1)) }

// Land returns the task that lands the unit's change.
func (u Unit) Land() Task { return Task(u + "/" + landName) }

const (
	proofPrefix = "proof-"
	landName    = "land"
	guestPrefix = "@"
)

// Task names a task of the scheduler, such as "mission-1/parse/proof-2", or one
// of the run's own below. A task has a log, and money is booked to it.
type Task string

// The tasks that belong to no unit.
const (
	Guards    Task = "guards"
	Council   Task = "council"
	Questions Task = "wf-1"
)

// Step is what a task does for its unit.
type Step int

// The steps, in order. A milestone has only the first.
const (
	NoStep Step = iota
	WorkStep
	ProofStep
	LandStep
)

// Unit returns the unit that the task belongs to, or "" for one of the run's own.
func (t Task) Unit() Unit {
	switch t.Step() {
	case NoStep:
		return ""
	case WorkStep:
		return Unit(t)
	}
	return Unit(t[:strings.LastIndexByte(string(t), '/')])
}

// Step returns what the task does for its unit.
func (t Task) Step() Step {
	switch slashes := strings.Count(string(t), "/"); {
	case slashes == 0:
		return NoStep
	case slashes == 1:
		return WorkStep
	case strings.HasSuffix(string(t), "/"+landName):
		return LandStep
	}
	return ProofStep
}

// Local returns the task's id without its mission, such as "parse/proof-2".
func (t Task) Local() string {
	if t.Step() == NoStep {
		return string(t)
	}
	return Unit(t).Name()
}
