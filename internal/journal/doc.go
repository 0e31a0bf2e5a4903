// Package journal is what a run writes in its ledger beside the scheduler's
// own records: the record types, the one writer, and the state that a resume
// reads back from them.
package journal
