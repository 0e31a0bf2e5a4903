package text

import (
	"crypto/rand"
	"strings"
	"time"
)

// NewID returns a name that sorts by time, and is safe as a path and in a ref.
func NewID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
}
