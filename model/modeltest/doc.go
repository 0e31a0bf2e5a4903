// Package modeltest is a scripted model on a loopback port. One function sees
// each [Request] and returns a [Reply], and the [Server] speaks whichever
// protocol the client used: OpenAI's chat completions or Responses, Anthropic's
// Messages, or Gemini's, streamed or not. It links no vendor's SDK.
package modeltest
