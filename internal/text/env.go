package text

import (
	"slices"
	"strings"
)

// Getenv returns a variable of env, which is as from [os.Environ]. Its last value counts.
func Getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
