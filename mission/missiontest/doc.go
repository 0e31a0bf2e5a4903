// Package missiontest runs a plan with no model, key or network.
//
// A [Script] says what agents write and answer, how the council votes, and what
// a person decides. All else is real: the plan runs through [mission.Run] on a
// temporary git repository, and its commands and proofs run in the sandbox.
//
// A command that could reach the outside world, because it parks or has
// [mission.Access], never runs. The script must give it a stand-in.
package missiontest
