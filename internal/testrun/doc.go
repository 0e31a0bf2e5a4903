// Package testrun finds out what a command's test runners did. It knows go test,
// pytest, cargo test, Jest, Vitest, node --test, Mocha, tape, tap, Maven and Gradle.
//
// A [Collector] gets a result for each test. It cannot add options to a runner,
// which may be deep in a Makefile, and the proof may read what the runner prints.
// So it puts hooks in a folder outside the checkout, and each leaves a report there:
//
//   - shim.sh is first on PATH under the names of go, cargo, node and Python's
//     programs. It copies what Cargo prints, and brings in the other hooks.
//   - gotest.sh runs each Go test binary verbosely, and gotest.awk takes out again
//     what that adds.
//   - sitecustomize.py gives pytest a silent plugin.
//   - node.cjs listens to the reporters of the runners for JavaScript, and copies
//     the TAP of each file that tap runs.
//   - select.sh notes which reports are those of a call that selects tests by name.
//
// A hook takes them all out of the environment before tests start, so a runner
// that a test starts reports nothing. Maven and Gradle need no hook, as they write
// JUnit reports anyway.
//
// A [Run] tells that no test ran: none was found, the filter matched none, or all
// were skipped. Besides the reports it reads runners' summary lines, whole, which
// also covers unittest and a runner that no hook reached. One test that ran under
// any runner clears the command, but a call that selects by name must run its own.
package testrun
