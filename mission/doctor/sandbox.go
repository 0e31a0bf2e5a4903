package doctor

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"runtime"

	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/swarm/job"
)

func confinement(ctx context.Context, env []string) Check {
	stronger := strongerSandbox(os.DirFS("/proc/sys"), sandbox.ParseEnv(env).Find("bwrap") != "")
	switch level, why := job.Probe(ctx, env); {
	case why != nil && runtime.GOOS == "linux":
		return Check{"sandbox", Fail, why.Error(), stronger + " Inside a container that you trust, you can give --sandbox none."}
	case why != nil:
		return Check{"sandbox", Fail, why.Error(), "Give --sandbox none, and workers then run with all your rights."}
	case level == "landlock":
		return Check{"sandbox", Warn, "landlock: jobs have no private loopback, so tests cannot use TCP", stronger}
	default:
		return Check{"sandbox", OK, level, ""}
	}
}

// strongerSandbox says how to make bubblewrap work, given the kernel's settings.
func strongerSandbox(settings fs.FS, installed bool) string {
	is := func(name, value string) bool {
		data, _ := fs.ReadFile(settings, name) // a kernel that lacks a setting is not held back by it
		return string(bytes.TrimSpace(data)) == value
	}
	var install string
	if !installed {
		install = "Install bubblewrap. "
	}
	switch {
	case is("user/max_user_namespaces", "0"):
		return install + "Allow user namespaces: `sudo sysctl -w user.max_user_namespaces=10000`."
	case is("kernel/unprivileged_userns_clone", "0"):
		return install + "Allow user namespaces: `sudo sysctl -w kernel.unprivileged_userns_clone=1`."
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return install + "AppArmor keeps user namespaces from bubblewrap. Load its profile: `sudo apt install apparmor-profiles && " +
			"sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && " +
			"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
	case installed:
		return "bubblewrap is installed, but cannot start here: allow unprivileged user namespaces, as a container's runtime may not."
	}
	return "Install bubblewrap and allow unprivileged user namespaces."
}
