// Package termview shows runs to a person: a live view on a terminal, plain
// lines elsewhere, and the pages that come before and after a run.
//
// Plans, workers and models write much of what it shows, so no text reaches
// the terminal without passing [Clean] or [Exact].
package termview
