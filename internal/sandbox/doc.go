// Package sandbox runs a command that is not trusted. The command reads the
// system and the user's toolchains, writes only where it is told, has a loopback
// of its own, and leaves no process behind. It needs no daemon and never runs
// its host program again: bash is the only helper. docs/security.md says what
// each [Level] holds.
package sandbox
