// Package odb reads and writes the objects of a git repository without
// starting a process for each. A run makes several commits for every unit, and
// a process would cost more than the work.
//
// Git names an object by the hash of its content. A blob is a file, a tree is a
// sorted list of names with their modes and ids, and a commit points to a tree.
// An object never changes, so what was parsed can be cached for good, and two
// folders with one id need not be compared. That is why the cost of [DB.Diff]
// and [DB.Edit] follows what changed, and not the size of the repository.
//
// # Reading
//
// Objects may lie in packs, whose format is left to git. Reads go through a
// few long-lived `git cat-file` processes. One that has died is started again.
//
// # Writing
//
// A new object is written loose: compressed, in a file named by its id. It must
// be byte for byte what git would write, or the same files would get another id.
// The order of a tree's entries is the subtle part: see [Compare].
//
// A write is visible at once, and durable only after [DB.Sync]. Most objects are
// of attempts that are thrown away, and callers that sync together share the
// work. A power cut can therefore leave a torn object, so a write replaces a file
// that is in its place unless that hashes to the id. After git itself has written
// objects, [DB.Adopt] puts them under the next Sync too.
package odb
