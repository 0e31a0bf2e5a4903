// Package testrun tells that a command's test runner ran no test: none was
// found, the filter matched none, or all were skipped. It knows go test, pytest,
// unittest, cargo test, Jest, Vitest, node --test, Maven and Gradle. It reads
// only a runner's own summary lines, whole, and the JUnit reports of Maven and
// Gradle. One test that ran under any runner clears the command.
package testrun
