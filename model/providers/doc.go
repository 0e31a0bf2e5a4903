// Package providers gives each model the adapter that its Provider names. It
// links all three vendors' SDKs, and those of the clouds' logins. A program
// that wants only one builds a [model.Source] from that adapter instead.
package providers
