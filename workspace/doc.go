// Package workspace is Muster's use of git. A [Workspace] mirrors one
// repository, local or remote, in a private store; lends out recycled
// checkouts of it; turns what was done in them into commits; and delivers a
// branch back.
//
// Commits and trees are named by their full ids in hexadecimal. Every method
// of a Workspace may be called from many goroutines, and many processes may
// share one folder. Errors have the origin infra unless stated otherwise.
//
// # Three places
//
// The repository is the user's, and is the source of truth. Its working tree,
// index and branches are only read. [Workspace.Fetch] copies from it.
// [Workspace.Deliver] pushes a branch to it, never by force. A
// [CredentialSource] is asked at each fetch and push, and at no other time. A
// checkout that needs a Git LFS object that the store lacks makes a fetch.
//
// The store is a bare repository under [Config.Dir], one for each owner and
// repository. All new commits are made there. One is neither durable nor safe
// from [GC] until [Workspace.Keep] is called, so keep a commit before writing
// its id anywhere that lasts. [Workspace.Share] and [Workspace.Obtain] carry
// commits from one machine's store to another's, through the repository.
//
// A [Checkout] is a folder of plain files, lent by [Workspace.Acquire] to one
// caller at a time. Nothing in it is trusted. It has a .git for the sake of the
// tools that run there, but Muster never runs git on that, and
// [Checkout.Snapshot] reads the files themselves.
//
// # Recycling
//
// A checkout that is given back stays on the disk, and its next user gets it
// with only the files that differ rewritten. The others keep their times, so
// build caches go on hitting. What a project's Setup made, such as
// node_modules, can stay as well: see [AcquireOptions] and [Checkout.SetupDone].
// With [AcquireOptions.Mounted], one checkout can have a copy of what it made in another.
// Package swarm/job drives all that, and most programs need no more than the example.
//
// Checkouts are held by file locks, which end with their process. What a kill
// leaves is mended by the next user, so there is no step for recovery.
package workspace
