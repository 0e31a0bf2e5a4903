// Package anthropic adapts Anthropic's Messages API, through its Go SDK. It
// always streams, caches the instructions and the history, and reads no
// ANTHROPIC_* variable.
package anthropic
