// Package anthropic adapts Anthropic's Messages API, through its Go SDK. It
// always streams, caches the instructions and the history, and obeys no
// ANTHROPIC_* variable. It also speaks the API as Bedrock, Vertex and Foundry do.
package anthropic
