// Package message writes the commit message of a unit. It does no IO.
//
// The words are the plan's, or else the agent's, or else made from the unit's task.
// A [Style] is read from the repository's recent subjects. It is told to the agent,
// which ends its last message with a commit message, so that takes no call of its own.
// Whatever the words are, they are then fitted to the style: in a conventional one,
// to the rules of @commitlint/config-conventional, the trailers too.
//
// The plan's words are trusted as a person's, but for Muster's own trailers. Any
// others are made inert: they sign nothing off, close no issue and skip no CI.
package message
