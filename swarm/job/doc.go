// Package job runs one job: it checks out a commit, makes the checkout usable,
// runs a command or an agent there in a sandbox, and takes a snapshot of what
// changed. A [Job] and its [Result] are plain JSON and hold no secret, so a
// [Runner] may carry them to another machine; [Local] is the runner that does
// the work. Its steps are in run.go, in order.
//
// # Failures and errors
//
// Work that was done and did not hold, such as a test that fails, is a
// [Result.Failure]. An error means that the job could not be judged, as when
// the disk is full. Only a failure says anything about the commit.
//
// # What jobs share
//
// Checkouts are recycled, and Setup is the costly part of making one. So a
// checkout and its home folder are sealed right after Setup, and swept back to
// that state before the next job: no job sees what another wrote. A clean job
// takes only what Setup made on its own commit, in the same run and by the same
// runner. Any other job may take what Setup made on a commit with the same
// inputs, which is faster and can be wrong: see [Result.Clean].
//
// Work is held to more than that: it takes what Setup made on another commit only
// if Setup looked at nothing that differs, since no proof need notice what it makes
// from a stale build.
//
// Jobs that share a run of Setup take turns in its checkout while that is quicker
// than readying another. Under bubblewrap another gets a copy, and elsewhere runs Setup.
//
// Two keys say which is which. A stamp covers Setup's commands and the content
// of its inputs. An occasion adds the runner and the run, because Setup has the
// network, and may get something else tomorrow.
//
// Checkouts and build caches are kept in pools that share no writable folder.
// Proofs have pools apart from work, so that work cannot sway its own proof, and
// jobs that are handed secrets have pools apart from those that are not.
//
// # Secrets
//
// [Access] holds only names. The runner looks up the values on its own
// machine, and masks them in all text that leaves the job. A snapshot that
// would commit one is refused.
//
// A secret is on the disk only while a command that was handed it runs. The
// checkout and the cache are marked before that, and cleared after it. A mark
// that is found with no job holding it means a kill, and what it marks is deleted.
package job
