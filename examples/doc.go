// Package examples holds programs that show how Muster is used, each in a
// folder of its own. Its tests build and run them.
package examples
