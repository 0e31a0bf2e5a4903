// Package layout has the tests that hold the shape of the module: what may
// import what, what a library may not do, that it installs, and that the docs
// are true.
package layout
