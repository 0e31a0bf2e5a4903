// Package providers gives each model the adapter that its Provider names. It
// links all three vendors' SDKs; a program that wants only one builds a
// [model.Source] from that adapter instead.
package providers
