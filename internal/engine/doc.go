// Package engine executes a compiled mission. It is the scheduler's executor:
// it runs each worker and proof as a job, guards what a worker changed, hands
// patches to the landing queue, and delivers the checked tip.
//
// It keeps nothing that a resume needs in memory alone. What is particular to a
// task travels in the spec, in outcomes and in redos; the rest is in the journal.
package engine
