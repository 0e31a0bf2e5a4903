// Package mcpserver serves Muster over the Model Context Protocol, as `muster mcp`
// does, so that a model can draft a plan, start it, follow it, read its diffs and
// pass on answers.
//
// The calling model is trusted no more than an agent is. It chooses the work and its
// proofs. All that grants something is in [Config], which whoever starts the server
// sets: the repository, the budget, the sandbox, setup, access and which tests may
// be edited. No tool decides on parked work, and of a plan's keys only those on a
// list are taken, so a key that is added to plans later is refused until it is listed.
package mcpserver
