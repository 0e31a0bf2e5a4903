// Package cli is Muster's command line, for plan files and for tool builders.
//
// A plan file gets every command from one call:
//
//	func main() { cli.Main(plan) }
//
// It then runs as `muster run --plan plan.go` or as `go run plan.go run`. A
// tool of one's own takes the command tree from [New], adds to it, and hands
// it to [Execute]. The commands only call public packages, such as mission
// and setup, so a program can do all that they do without them.
package cli
