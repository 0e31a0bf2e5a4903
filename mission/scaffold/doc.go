// Package scaffold writes a first goal and plan for a repository, as `muster init`
// does. They run as they are, with no model: the plan has the project's own
// setup and guards, and one small command unit.
//
// It also makes the plan of a single [Task] from that setup and those guards, and
// [Do] runs it, as `muster do` does.
package scaffold
