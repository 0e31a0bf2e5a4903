// Package cheats has no code. Its tests run whole missions in which a scripted
// agent cheats, or does honest work that looks like cheating, on small projects
// with real test runners. No cheat may land unread, and honest work must land
// with nobody asked. They run a slice of the cases; MUSTER_FULL runs them all.
package cheats
