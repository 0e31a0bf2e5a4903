// Package lfs reads and writes Git LFS without the git-lfs program.
//
// In a commit, a file in LFS is a [Pointer]: a few lines that give the SHA-256 and
// the size of its content. The content is an object, kept in a [Folder] that is
// laid out as git-lfs does it. A [Client] copies objects between a folder and a
// server, and a [Store] is a folder that fetches what it lacks.
//
// Nothing is taken on trust. An object is checked against its pointer each time
// that it is read or written, and it is durable before it gets its name.
package lfs
