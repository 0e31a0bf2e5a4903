// Package spec is the one home of a unit. A plan's options are checked and
// turned into a [Mission] of [Unit]s; everything after that reads those.
//
// The scheduler knows only tasks, so a mission is stored as a graph of them:
// for each unit a worker, a task for each proof, and a landing. [Mission.Encode]
// makes that graph and [Decode] reads it back, side by side in encoding.go. What
// runs is always what was decoded from the stored bytes, so a resume cannot
// differ from a first run.
//
// The graph's hash is in commits and approvals. A field that is at its default
// is left out of the encoding, so that a new field changes no old hash.
package spec
