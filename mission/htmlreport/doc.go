// Package htmlreport shows a run as one web page, for whoever reviews it: the
// graph of units, a timeline with the critical path, the cost, the council's
// votes, and each unit's diff and proof output.
//
// The page loads nothing and sends nothing, so it can be mailed or kept as a
// build artifact. Text from plans, workers and models is only ever text in it.
package htmlreport
