// Package job runs one job: it checks out a commit, makes the checkout usable,
// runs a command or an agent there in a sandbox, and takes a snapshot of what
// changed. A [Job] and its [Result] are plain JSON and hold no secret, so a
// [Runner] may carry them to another machine; [Local] is the runner that does
// the work.
package job
