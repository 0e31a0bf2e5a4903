// Package toolchain knows where Go, Node, Python, Cargo and Java keep things,
// and decides which of those may outlast a job.
//
// Only downloads, and compiler output that is keyed by content, may. So every
// tool works in the job's home folder, as it would on a new machine, and reaches
// the cache that jobs share in one of three ways:
//
//   - A folder that holds nothing else is used in place, through a variable or
//     a link in the home folder.
//   - A folder in which a tool mixes downloads with the project's own build stays
//     in the home folder. After Setup, the downloads alone are copied to the
//     cache, and the next home folder is offered them: see [store].
//   - Cargo's build folder is too costly to copy. Each checkout has one in the
//     cache, which is cleared of all but downloaded crates before a job starts.
//
// Commands can write to the home folder and the cache, and this package runs
// outside the sandbox, so it opens both as an [os.Root].
package toolchain
