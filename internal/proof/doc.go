// Package proof runs the bash script of a proof, a guard or a setup, and says
// whether it passed. Bash's own answer is too kind: it is the status of the last
// command alone, and a test runner that finds nothing to run exits with zero.
//
// The script is therefore run with checks inserted into its text. A check
// follows each command whose failure the script would pass over. If the command
// succeeded, the check does nothing, and leaves $? as it was. If it failed, the
// check reports that on a descriptor of its own, the side stream, and the proof
// is red whatever happens next. Until a check reports, the script runs as it
// was written, so no check can make a red proof green. Nothing is inserted on a
// new line, so bash's line numbers stay right.
//
// The side stream also carries a copy of what a test runner printed where the
// script pipes or redirects that, for [testrun] to read.
package proof
