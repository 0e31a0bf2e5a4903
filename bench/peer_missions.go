package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
)

const ralphyName = "ralphy"

// missionPeers returns the other programs that run whole missions.
func missionPeers() ([]orchestrator, error) {
	ralphy, err := program("ralphy")
	return []orchestrator{ralphyRun(ralphy)}, err
}

// offline returns a command that runs args in the project's repository, with no
// network but a loopback, a new home folder, and of the environment only PATH.
// The project's bin folder comes first on that.
func (p project) offline(args ...string) []string {
	return append([]string{"unshare", "--map-root-user", "--net", "env", "-i", "HOME=" + p.path("home"), "PATH=" + p.path("bin") + ":" + os.Getenv("PATH"),
		"bash", "-ec", `ip link set lo up; mkdir -p "$HOME"; cd repo; exec "$@"`, "bash"}, args...)
}

// writeAgent writes the agent as the program bin/claude. It commits its work, as
// the peers ask, and ends as Claude Code does.
func (p project) writeAgent() error {
	const script = "#!/usr/bin/env bash\n" + agentScript + `git commit -qm "Add line $n" src/0/0/file-$n.txt
echo '{"type":"result","subtype":"success","result":"Done.","usage":{"input_tokens":1,"output_tokens":1}}'
`
	return errors.Join(os.Mkdir(p.path("bin"), 0o700), os.WriteFile(p.path("bin/claude"), []byte(script), 0o700))
}

func ralphyRun(ralphy string) orchestrator {
	prepare := func(_ context.Context, p project, n int) ([]string, error) {
		tasks := []byte("tasks:\n")
		for i := range n {
			tasks = fmt.Appendf(tasks, "  - title: %s\n    completed: false\n", taskTitle(i))
		}
		args := p.offline(ralphy, "--claude", "--yaml", "tasks.yaml", "--parallel", "--max-parallel", strconv.Itoa(missionParallel), "--no-browser")
		return args, errors.Join(p.writeAgent(), os.WriteFile(p.path("repo/tasks.yaml"), tasks, 0o600))
	}
	return orchestrator{ralphyName, "a worktree for each task, then merges; no proof, sandbox or sync", prepare, "echo main"}
}
