// Package telemetry turns a run's events into OpenTelemetry spans: one for the
// run, under it one for each start of a task, and under those one for each
// request to a model. Names and attributes follow the GenAI semantic
// conventions, version 1.41.0.
//
// No span holds a prompt, an answer, a command or a diff. Spans are made from
// committed events and carry their times, so a slow exporter delays no work.
package telemetry
