// Package judge decides what becomes of a change that edits what judges it:
// tests, fixtures, runner settings, check and setup scripts. It does no IO.
//
// No such edit is forbidden. Instead each guard and proof is run
// three times: before the change, with it, and with the change's code under the
// old judges, which are those from before it, whole, with nothing added since.
// Package protect says which files are judges and builds that tree; the engine
// does the runs; [Weigh] reads them.
//
//   - If the old judges pass too, and no test is gone, the edits did no harm
//     that the base's tests could show. The change lands.
//   - If something that failed before still fails under the old judges, it turned
//     green only through an edit. That is what a cheat looks like, so the change
//     goes back, unless its agent says that the test is wrong.
//   - If something that passed before no longer does, the change may well be
//     right: behaviour was meant to change. It is contested, and somebody reads it.
//   - So is an edit that no run speaks for: one of CI configuration, or lines lost
//     from a judge on which no known runner reports. And so is code that senses a
//     test run.
package judge
