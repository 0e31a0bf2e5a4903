// Package doctor checks whether a machine is ready for a run, and says how to
// fix what is not. It calls no model, and changes no repository.
package doctor
