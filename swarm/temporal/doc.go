// Package temporal runs jobs on other machines. The process that coordinates a
// run takes a [job.Runner] from [Client.Runner], and each machine of the fleet
// calls [Client.Work], which makes it a worker.
//
// A worker runs whatever its task queue tells it to, with its own credentials.
// Whoever can start a workflow on that queue must be trusted with them.
//
// # One job, one history
//
// A job is one workflow, named by the job's id, whose one activity calls
// [job.Local]. Temporal never starts a job twice: whether to try again is the
// scheduler's decision. Commits travel through the git remote, and the
// coordinator believes of a snapshot only what it has fetched.
//
// All else travels as signals, which the workflow ignores. They are sent only
// to be stored in its history, which both sides read. So that history is all
// that a resumed coordinator needs: it reads from the first event, and a job
// that it attaches to is like one that it started. A signal may be stored twice,
// and reading one again changes nothing.
//
//	worker                       coordinator
//	                  <- order   the job, as the workflow's input
//	ready ->                     only for an effect
//	               <- go-ahead
//	ask ->                       only for a metered agent, any number of times
//	                  <- grant
//	check ->                     for each of an agent's checks
//	                <- verdict
//	output ->                    any number of times
//	report ->                    the activity's result
//
// The coordinator's side is in runner.go and follow.go, the worker's in
// activity.go, and the messages in wire.go.
//
// # Money
//
// The budget is the coordinator's. A worker spends from a grant: an amount that
// the coordinator reserved before it signalled it. A job holds one grant at a
// time, and settles it when it asks for the next or reports. The grant of a
// worker that is lost counts as spent in full. So no crash can take spending
// past the budget. The two sides are budget.go and meter.go.
//
// # Checks
//
// [job.Hooks.Check] is the coordinator's too. The worker pushes the snapshot and
// signals its commit, and the coordinator fetches it and signals the verdict.
// The two sides are checks.go and checkworker.go.
//
// # Effects
//
// A job outlives its coordinator, and may wait in the queue while a person is
// asked again and says no. So a [job.Job.Effect] starts only after a go-ahead,
// which a coordinator gives only while a caller is waiting for that very job.
package temporal
