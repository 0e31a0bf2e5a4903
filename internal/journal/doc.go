// Package journal reads and writes a run's ledger. [State] is the one fold over
// its events: the engine decides from it, a resume starts from it, and every
// report is a view of it. [Writer] is the run's lease, and folds each event in
// as it commits it, so the state of a live run is exactly what a reader of the
// ledger would arrive at.
//
// The events themselves are public, in package event. The logs that are not
// events, of specs, answers and stops, have their records here.
package journal
