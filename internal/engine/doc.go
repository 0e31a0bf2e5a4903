// Package engine does the IO of a mission. It is the scheduler's executor: the
// scheduler says which task is next, package attempt says what an attempt starts
// from and what follows a setback, package land says what is on the line, and
// the engine runs the jobs and the git work that those answers call for.
//
// The files follow a unit's life, in this order:
//
//	mission.go    the steps of a mission, and which file does each task
//	council.go    the vote on the spec; later, on a contested or a T3 unit's diff
//	baseline.go   the guards and proofs before any work (firstruns.go)
//	work.go       a worker's attempt, which may wait for others (order.go) or a person (person.go), by way of one of
//	  reuse.go      its kept change
//	  cache.go      a cached patch
//	  agent.go      an agent's turn (turn.go, prompt.go) on a model (route.go, outage.go), with its checks (workercheck.go)
//	  command.go    a command
//	accept.go     what the change may touch, and what setup adds to it (rewrites.go)
//	prove.go      its proofs, which start at once with all else that it needs (trial.go, collide.go)
//	judge.go      its runs under the old judges (compare.go, readsfiles.go)
//	grade.go      how strong its evidence is, and tests that pass without its code
//	landing.go    the line (unstarted.go); milestones
//	setback.go    the way back to the worker, from any step
//	deliver.go    the full check (basejudges.go, stretch.go), and the branch (branch.go, guests.go)
//
// jobs.go runs every command and agent for them, prover.go makes a job of a proof,
// observe.go keeps what such runs said of each test, background.go owns those that
// start before they are asked for, and commits.go makes the commits.
//
// The engine keeps nothing that a resume needs in memory alone. What is
// particular to a task travels in its outcome or its redo; the rest is in the journal.
package engine
