// Package workspace is Muster's use of git. A [Workspace] mirrors one
// repository, local or remote, in a private store; lends out recycled
// checkouts of it; turns what was done in them into commits; merges and
// compares those; and delivers a branch back.
//
// The user's working tree, index and branches are only read. Git never runs on
// a .git folder that a checkout's user could write. A [CredentialSource] is
// asked at each fetch and push, and at no other time.
//
// Commits and trees are named by their full ids in hexadecimal. Every method
// of a Workspace may be called from many goroutines, and many processes may
// share one folder. Errors have the origin infra unless stated otherwise.
package workspace
