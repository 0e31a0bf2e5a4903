package job

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/muster/muster/internal/sandbox"
)

// passedLimit returns the limit at which a command was killed, if that is its error.
func passedLimit(err error) *sandbox.LimitError {
	passed, _ := errors.AsType[*sandbox.LimitError](err)
	return passed
}

// tellOfLimit ends an agent's process that was killed at a limit as any other that
// was killed, and says why on w. The agent may go on in a way that takes less.
func tellOfLimit(w io.Writer, passed *sandbox.LimitError) (exit int, err error) {
	if w != nil {
		_, err = fmt.Fprintf(w, "\nmuster: %v\n", passed)
	}
	return 128 + int(syscall.SIGKILL), err
}
