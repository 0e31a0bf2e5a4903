package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/invalid"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitParked      = 3
	exitRefused     = 4
	exitInfra       = 5
	exitInterrupted = 130
)

// ExitCode returns the exit code for a command's error: 0 for nil, 1 for a
// failure of code or model, 2 for bad input, 3 for a parked run, 4 for a
// refusal, 5 for a failure of infrastructure, and 130 for an interruption.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case errors.Is(err, mission.ErrInvalid):
		return exitUsage
	case errors.Is(err, mission.ErrParked):
		return exitParked
	}
	switch fault.OriginOf(err) {
	case fault.Policy:
		return exitRefused
	case fault.Infra:
		return exitInfra
	}
	return exitFailed
}

// marked is an error that also matches another, without adding its words.
type marked struct {
	error
	mark error
}

func (e marked) Unwrap() []error { return []error{e.error, e.mark} }

var (
	errInterrupted = errors.New("interrupted")
	errReported    = errors.New("the command has printed this error")
)

// usage marks err as caused by the user's input. It returns nil for nil.
func usage(err error) error { return invalid.Wrap(err) }

func usagef(format string, args ...any) error { return invalid.Errorf(format, args...) }

// reported marks an error that the command's own output has described, so that
// it only sets the exit code. It returns nil for nil.
func reported(err error) error {
	if err == nil {
		return nil
	}
	return marked{err, errReported}
}

func isReported(err error) bool { return errors.Is(err, errReported) }

// invalidStatus is the status in JSON of a command that exits with exitUsage.
const invalidStatus mission.Status = "invalid"

func printError(root *cobra.Command, err error, asJSON bool) {
	if isReported(err) {
		return
	}
	code := ExitCode(err)
	origin := fault.OriginOf(err)
	prefix := root.Name()
	if code != exitUsage && code != exitInterrupted {
		prefix += ": " + string(origin)
	}
	termview.Screen{W: root.ErrOrStderr()}.Printf("%s: %v", prefix, err)
	if !asJSON {
		return
	}
	status := map[int]mission.Status{
		exitFailed: mission.Failed, exitUsage: invalidStatus, exitParked: mission.Parked,
		exitRefused: mission.Refused, exitInfra: mission.Failed, exitInterrupted: mission.Interrupted,
	}[code]
	_ = writeJSON(root.OutOrStdout(), struct {
		Status mission.Status `json:"status"`
		Origin fault.Origin   `json:"origin"`
		Error  string         `json:"error"`
	}{status, origin, err.Error()})
}
