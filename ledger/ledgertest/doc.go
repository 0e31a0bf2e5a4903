// Package ledgertest checks that a [ledger.Store] keeps the contract that
// runners rely on: order, exact bytes, compare-and-append, leases and following.
// A store that is a [ledger.Watcher] is checked as one too.
//
// Call [Run] from a test of the store. What depends on how the store is built,
// such as crashes and dead lease holders, is left to that store's own tests.
package ledgertest
