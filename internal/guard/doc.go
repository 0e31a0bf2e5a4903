// Package guard keeps a worker from passing its proofs by changing what judges
// it. Protected, as of the worker's starting tree, are existing tests, the
// scripts that a proof executes, the test commands of a Makefile or manifest,
// test runners' hooks and settings, and CI configuration. New tests are
// welcome, also in an existing file. What each ecosystem calls these things is
// in one table, conventions.go. The package reads trees and runs nothing.
package guard
