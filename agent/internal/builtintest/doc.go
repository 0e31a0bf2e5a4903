// Package builtintest tests the built-in agent behind the real model adapters.
// These tests are not in package agent because `go mod tidy` follows the tests
// of what a module imports, and would give every importer the vendors' SDKs.
package builtintest
