// Package protect says which files judge a change, and builds trees that mix
// one commit's code with another's judges. Whether an edit to a judge is honest
// is then found by running such a tree, which is the engine's job.
//
// Judges are tests with their helpers and fixtures, the hooks and settings of
// test runners and checkers, the scripts and targets that a mission's commands
// execute, and CI configuration. A file that is part code and part judge, such
// as package.json or Rust with inline tests, is spliced.
//
// The package forbids only a change outside a unit's paths, or to what the plan
// protects. It also finds product code that senses a test run or tampers with
// the runner, which no run would expose. It reads trees and runs nothing.
package protect
