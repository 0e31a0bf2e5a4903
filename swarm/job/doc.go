// Package job runs one job: it checks out a commit, makes the checkout usable,
// runs a command or an agent there in a sandbox, and takes a snapshot of what
// changed. A [Job] and its [Result] are plain JSON and hold no secret, so a
// [Runner] may carry them to another machine; [Local] is the runner that does
// the work.
//
// Checkouts are recycled, and Setup is the costly part of making one. So a
// checkout and its home folder are sealed right after Setup, and swept back to
// that state before the next job: no job sees what another wrote. A clean job
// takes only what Setup made on its own commit, in the same run and by the same
// runner. Any other job may take what Setup made on a commit with the same
// inputs, which is faster and can be wrong: see [Result.Clean].
//
// A secret is on the disk only while a command that was handed it runs. The
// checkout and the cache are marked before that, and cleared after it. A mark
// that is found with no job holding it means a kill, and what it marks is deleted.
package job
