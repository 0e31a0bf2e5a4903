// Package gemini adapts the Gemini API, through Google's Go SDK. Thought
// signatures go back with the history, and Google caches a repeated prefix by
// itself. No GOOGLE_* or GEMINI_* variable affects a request.
package gemini
