// Package attempt holds the rules for the life of a unit's attempts. It does no
// IO: the engine tells it what is known, and carries out what it answers.
//
// There are two questions. [Begin] is asked when a unit's worker is about to
// run: where does it start, and does it need an agent or a command at all?
// [After] is asked whenever a unit's change is not accepted, at any step: what
// does the next attempt start with, what is it told, and does this cost one of
// the unit's attempts?
//
// Four ideas run through the answers.
//
//   - An attempt is spent only by a fault of the unit's own. A conflict, a
//     rewind of other work, or a stale patch from the cache is free.
//   - Work is kept. A change that failed goes back to its agent with the reason,
//     and one against which nothing is known (it is "intact") is proved again
//     with no agent asked.
//   - An effect, a command that parks or has access, is never run again for
//     free. Its change moves instead.
//   - A person's turn costs nothing. An agent that asks waits for its answer, and
//     no agent is paid to mend a person's own commits.
//
// The files in testdata are these rules as transcripts.
package attempt
