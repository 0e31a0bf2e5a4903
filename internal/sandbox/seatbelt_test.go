package sandbox

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSeatbeltKeepsProgramsInTheJobsTempFolder(t *testing.T) {
	args := seatbeltArgs(&view{}, Command{Env: []string{"TMPDIR=/job/tmp"}, Network: true})
	assert.Equal(t, []string{"--", "/usr/bin/env", "CLAUDE_CODE_TMPDIR=/job/tmp", "xcrun_db=/job/tmp/xcrun_db"}, args[slices.Index(args, "--"):])
	assert.NotContains(t, strings.Join(args, " "), "SecurityServer", "it serves the keychain")
}
