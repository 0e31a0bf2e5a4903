// Package mission turns a plan into a branch on which every proof passed.
//
// A [Plan] is a function. It calls [Handle.Mission] with units of work, each
// with shell commands that prove it, and may ask read-only agents in between
// with [Handle.Agent], [Handle.Swarm] and [Ask]. [Run] compiles each mission
// to an immutable spec, asks the council, runs the workers in sandboxed
// checkouts, lands what passes, and delivers the branch muster/<run>.
//
//	cfg := mission.FromEnv()
//	cfg.Repo, cfg.Goal = ".", "Format the code."
//	report, err := mission.Run(ctx, cfg, mission.Options{
//		Units: []mission.Unit{{ID: "fmt", Command: "gofmt -w .", Proofs: []string{`test -z "$(gofmt -l .)"`}}},
//	}.Plan())
//
// Every step is recorded before it is taken, so a run that was killed goes on
// from where it was when [Config.Resume] names it. [Runs] reads stored runs and
// takes a person's decisions on parked work. [DryRun] shows what a run would do.
package mission
