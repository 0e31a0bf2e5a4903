// Package event has a type for each record of a run's events. A run is nothing
// but those records: a resume, a report and a live view are all made by reading
// them in order.
//
// The records come in groups, a file each. The run's own say how it began and
// ended. A task's are written by the scheduler as it starts and ends the three
// steps of each unit: work, proofs and landing. Those of the work say what a
// worker did, and how that was judged. The line's say which changes are stacked
// on the base, and what has been checked there. The budget's say what each request
// to a model might cost, and did. steer.go has what people add to them.
//
// A later Muster may add types and fields, so a reader passes over [Unknown].
package event
