// Package gobuild turns a plan that is a Go file into a [mission.Plan], as
// `muster run --plan plan.go` does.
//
// [Find] says which files make up the plan, wherever it lies. [Builder.Build]
// compiles them to a [Program], which is of one of two kinds. One that calls
// goplan.Main is a client: [Program.Plan] starts it and answers its calls. Any
// other, such as one that calls cli.Main, is standalone, and is run in place of
// the command line.
package gobuild
