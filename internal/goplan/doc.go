// Package goplan turns a plan that is a Go file into a program, wherever the
// file lies, and digests the source that it is made from.
package goplan
