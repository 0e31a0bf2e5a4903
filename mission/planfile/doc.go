// Package planfile reads the files that people write for a run: a plan or a
// list of models in YAML or JSON, and the text of a goal or a contract.
//
// It accepts a file however it was saved, and forgives what has only one
// reading. Anything else is an error that gives the file, the line and the fix.
package planfile
