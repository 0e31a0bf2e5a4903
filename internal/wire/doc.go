// Package wire is what the adapters share beneath and above their SDKs: an
// HTTP client that notices stalls, the translation of every failure into a
// [model.Error] with no key in it, and the rules for a finished turn.
package wire
