// Package postgres is a [ledger.Store] in PostgreSQL 14 or later, so that a run
// can be watched, decided and resumed from any machine.
//
// The store makes its tables in the first schema of the connection's search
// path. Its records are hash-chained exactly as a file's are.
//
// A lease is an advisory lock on a connection of its own, and the runner's
// appends use that connection. When the runner dies or falls silent, the server
// ends the connection: that frees the lease and fences the runner in one step.
// A pooler between the two must therefore be in session mode.
package postgres
