// Package reliability holds the tests of whole runs under faults: kills of the
// real program, full disks, rival processes, panics, oversized input, and runs
// that were stored in an earlier format. It has no code of its own.
//
// MUSTER_FULL=1 runs each at full size, and MUSTER_SEED repeats one seed.
package reliability
