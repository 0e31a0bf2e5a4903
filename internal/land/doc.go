// Package land keeps a run's line: the changes of its units, stacked on the
// base, one entry for each. The newest commit of the line is the tip.
//
// # Obligations
//
// An entry brings its unit's proofs with it: from there on they must hold,
// beside the guards, unless a later entry supersedes them. A unit that changed
// nothing, one that was skipped, and a milestone have entries too, which add no
// commit. obligations.go says what must hold; nothing else decides that.
//
// # Advice and verdicts
//
// A run of a proof is clean if nothing left by an earlier job could sway it.
// Clean runs are slow where there is a setup, so landing asks only for advice:
// a run that may reuse what setup made for another commit. Advice can let a
// change onto the line, but it never convicts: a failure is run again cleanly.
// So a landing is provisional until a full check, which is always clean, has
// passed on it or on a later commit. evidence.go keeps the two apart.
//
// # Landing, blame and rewinds
//
// Changes that wait together land as one batch, on one run of their proofs, or on
// none if no agent is to build on them (queue.go, extend.go). When a batch or a check fails, blame.go bisects for the
// entry on which the proof turned red. If that one is on the line, the line is
// rewound past it and the later entries land again (check.go). The floor is how
// far the last full check reached, and only a person's retry takes the line
// back below it (withdraw.go).
//
// Every move of the line is one record, written before anyone can see it, so a
// crash leaves either the old line or the new one.
package land
