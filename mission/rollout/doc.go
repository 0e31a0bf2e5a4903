// Package rollout runs one plan on each repository of a list, as `muster run
// --repos` does: with one confirmation, one budget and one report.
//
// Each repository gets an ordinary run, which package mission can show and steer.
// The runs draw on one [mission.SharedBudget], whose name is the rollout's id.
// The rollout's own log adds only what no run knows: the list, which run is whose,
// and the pull requests. A run's id is in that log before the run is stored, so
// after a kill at any instant no repository gets a second run.
package rollout
