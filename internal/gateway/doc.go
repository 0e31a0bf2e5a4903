// Package gateway stands between an agent program and a model's API, on
// loopback. It holds the real key and gives the program a throwaway one. It
// forwards only inference requests whose cost can be bounded, and pays for each
// from a meter. It speaks Anthropic Messages and OpenAI Responses.
package gateway
