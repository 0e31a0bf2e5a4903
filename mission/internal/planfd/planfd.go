// Package planfd says how the program of a Go plan finds its run. Programs of
// different versions rely on it, so it never changes.
package planfd

// Var names the environment variable that holds the number of the file
// descriptor on which the run listens, a socket.
const Var = "MUSTER_PLAN_FD"
