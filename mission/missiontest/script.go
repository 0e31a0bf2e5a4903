package missiontest

import (
	"errors"

	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
)

// ErrUnscripted means that the plan needed something that its [Script] lacks.
// The run stops at once, and the message says what to add.
var ErrUnscripted = errors.New("not in the script")

// Files are contents by slash path. A file that starts with "#!" is executable.
type Files map[string]string

// Script stands in for models and people.
//
// Work, DiffVotes and Decisions are by unit id. A key of Work or Decisions may
// name the mission too, as in "mission-2/parse". A list is used in order, and
// its last entry repeats.
type Script struct {
	// Repo, if set, is a local repository to start from. Its HEAD is cloned.
	Repo string
	// Files are committed first, on top of Repo.
	Files Files

	// Work is what the agent does at each attempt of a prompt unit.
	Work map[string][]Work
	// Answers are the agent's replies, by a piece of the question's text. The
	// longest piece that matches wins. For [mission.Ask], an answer is JSON.
	Answers map[string]string
	// Commands maps a command, proof, guard or setup command, as the plan has
	// it, to bash that runs in its place with no Access: "true", "exit 1",
	// "echo 2.0 > VERSION".
	Commands map[string]string

	// PlanVote is the council's vote on each mission. The default is GO.
	// [council.Rules] sits as it always does.
	PlanVote council.Vote
	// DiffVotes are its votes at each review of a unit. The default is GO.
	DiffVotes map[string][]council.Vote
	// Decisions are made when a unit parks, once each, and the run is then
	// resumed. A unit with none stays parked.
	Decisions map[string]Decision

	// Configure, if set, has the last word on the configuration: a goal,
	// models to route to, an observer.
	Configure func(*mission.Config)
}

// Work is one attempt by an agent. As with a real one, a later attempt starts
// with the files of the one before.
type Work struct {
	Write  Files
	Remove []string
}

// Decision is a person's word on a parked unit.
type Decision string

// The decisions.
const (
	Approve Decision = "approve"
	Reject  Decision = "reject"
)

// Result is how a run ended.
type Result struct {
	mission.Report
	// Written and Removed are what the delivered branch changes.
	Written Files
	Removed []string
	// Prompts are what the agent was given at each attempt, by unit id.
	Prompts map[string][]string
	// Commands are the units' commands that were started, in order, as the
	// plan has them.
	Commands []string
}

// Unit returns the report on a unit or milestone, which is empty if there is
// none. An id that several missions have means the last.
func (r Result) Unit(id string) (found mission.UnitReport) {
	for _, list := range [][]mission.UnitReport{r.Units, r.Milestones} {
		for _, u := range list {
			if u.ID == id || u.Mission+"/"+u.ID == id {
				found = u
			}
		}
	}
	return found
}
