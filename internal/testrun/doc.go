// Package testrun tells from a command's output that its test runner ran no
// test: none was found, the filter matched none, or all were skipped. It knows
// go test, pytest, unittest, cargo test, Jest, Vitest and node --test. It reads
// only a runner's own summary lines, whole, and one test that ran under any
// runner clears the command.
package testrun
