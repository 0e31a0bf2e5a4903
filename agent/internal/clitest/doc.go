// Package clitest has only tests. They run the real Claude Code, Codex and
// Gemini CLI in the real sandbox, against a scripted model, inside a network
// namespace that has only loopback.
package clitest
