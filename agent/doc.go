// Package agent holds the workers that turn a prompt into a change or an
// answer: [Builtin], a tool loop over any model; [Claude] and [Codex], which
// drive those command-line programs; and [Exec], which runs any command.
//
// An agent runs its programs and commands through its task's [Shell], in the
// job's sandbox. What an agent says about its work is never trusted: the caller
// judges the checkout by its diff and its proofs.
package agent
