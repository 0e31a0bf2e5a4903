// Package worktree keeps a folder equal to a commit, and finds what was done to
// it since. It does the work of `git checkout` and `git add -A` for a folder
// whose user is not trusted, and so cannot rely on the .git or the index in it.
//
// # Status
//
// A [Tree] lives in a slot: a directory that holds the folder and, out of its
// user's reach, a state file. The state has each file's id and its status, which
// is what lstat said when the file matched that id. A process can forge any
// part of a status but ctime. So a file whose status is the same is unchanged,
// and both [Tree.Reset] and [Tree.Snapshot] cost one parallel pass of lstat
// calls, plus the files that did change. Where the kernel can say which folders
// were written to, the pass takes in only those: see watch.go.
//
// The exception is a file that was written in the clock tick in which the
// folder was lent. It may have been written again with no change of ctime, so its
// status is not believed. Git calls such a file racily clean.
//
// An old state is safe, since a file that changed has another status, and a
// damaged one means only that nothing is known. So it is never synced.
//
// Every pass works from descriptors, follows no symlink, and opens no special
// file. Git is started only to apply a rule that may matter, such as an ignore
// file or a line-end conversion, and then with the store as its repository.
//
// # Setup and the seal
//
// A tree that has a Setup also has a home folder. Right after Setup both are
// sealed: the status of every entry in them is recorded. Before they are used
// again, what was added since is removed. [Tree.Prepare] then keeps the most
// that the caller's [Want] allows:
//
//   - all that Setup did, if it ran on the same commit and occasion, and nothing that it
//     left has changed;
//   - else its ignored paths and home folder, if it ran for the same [Want.Stamp],
//     changed nothing else, and those are still as they were sealed;
//   - else a copy of either from another tree, which may be in use: see adopt.go;
//   - else nothing, and Setup must run again.
//
// # Times
//
// Build tools compare modification times. Within one life of a tree they only
// go forward, and two contents of one path never share a time: see origin.go.
package worktree
