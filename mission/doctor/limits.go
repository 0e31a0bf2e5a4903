package doctor

import (
	"context"

	"github.com/muster/muster/internal/sandbox"
)

// containment checks what holds a job in: the sandbox, and the limits on each command.
func containment(ctx context.Context, env []string) []Check {
	limits, err := sandbox.FindLimits(sandbox.ParseEnv(env))
	switch {
	case err != nil: // the sandbox could only repeat this
		return []Check{{"limits", Fail, err.Error(), "Correct the variable, or unset it."}}
	case limits.String() == "":
		return []Check{confinement(ctx, env), {"limits", Absent, "none, so a runaway command can take all of the machine's memory", ""}}
	}
	return []Check{confinement(ctx, env), {"limits", OK, "for each command, " + limits.String(), ""}}
}
