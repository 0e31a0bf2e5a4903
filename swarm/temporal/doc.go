// Package temporal runs jobs on other machines. The process that coordinates a
// run takes a [job.Runner] from [Client.Runner], and each machine of the fleet
// calls [Client.Work].
//
// A job is one workflow, named by the job's id, whose one activity calls
// [job.Local]. Temporal never starts a job twice: whether to try again is the
// scheduler's decision. Commits travel through the git remote. The job's output,
// its requests for budget and the go-ahead for an effect travel as signals, so
// that the workflow's history is all that a resumed coordinator needs to attach
// to it.
//
// A worker runs whatever its task queue tells it to, with its own credentials.
// Whoever can start a workflow on that queue must be trusted with them.
package temporal
