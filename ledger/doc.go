// Package ledger keeps the history of runs in append-only, hash-chained logs.
//
// A [Store] holds many runs, and a run holds named logs. An append is durable
// when it returns, and can be made conditional on the length of any log of its
// run, so that rival processes agree on who was first. One runner at a time
// holds a run's [Lease]; appends that wait on it together share one sync.
// [Follow] yields a log's records as they commit, for as long as the run has a runner.
//
// [Dir] keeps logs as JSON Lines files, [Memory] keeps them in the process, and
// package postgres keeps them in a database. Another store can be built from
// [NewWriter], [Group] and [Head], and checked with package ledgertest.
package ledger
