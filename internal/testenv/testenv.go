// Package testenv tells a test whether the machine has what it needs. A test
// that needs more than Go and git skips without it, unless MUSTER_NO_SKIP is
// set, as it is in CI.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test for the given reason, or fails it under MUSTER_NO_SKIP.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("MUSTER_NO_SKIP") != "" {
		t.Fatalf("MUSTER_NO_SKIP is set, but %s", reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not installed")
	}
	return path
}

// Var returns an environment variable that the test needs.
func Var(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, name+" is not set")
	}
	return value
}

// Data returns a path in the public test data that MUSTER_TESTDATA names.
func Data(t testing.TB, elem ...string) string {
	t.Helper()
	return filepath.Join(append([]string{Var(t, "MUSTER_TESTDATA")}, elem...)...)
}

// Size returns full when MUSTER_FULL is set, and otherwise quick.
func Size(quick, full int) int {
	if os.Getenv("MUSTER_FULL") != "" {
		return full
	}
	return quick
}

// BuildCache returns a folder for sandboxed build caches that outlives the
// test, since filling a cold one takes longer than most tests do.
func BuildCache(t testing.TB) string {
	t.Helper()
	dir, err := os.UserCacheDir()
	if err != nil {
		return t.TempDir()
	}
	return filepath.Join(dir, "muster-tests")
}
