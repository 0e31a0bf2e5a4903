package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// The other programs that run whole missions. Each is on PATH by its name in lower case.
var (
	ralphy     = orchestrator{"ralphy", "a worktree for each task, then merges; no proof, sandbox or sync", prepareRalphy, "echo HEAD"}
	sandcastle = orchestrator{"Sandcastle", "a worktree under bubblewrap for each task, then merges; no proof or sync", prepareSandcastle, "echo HEAD"}
	bernstein  = orchestrator{"Bernstein", "a worktree for each agent, a test of each task, then merges; no sandbox", prepareBernstein, "echo HEAD"}
)

// offline returns a command that runs args in the project's repository, with no
// network but a loopback, a new home folder, and of the environment only PATH.
// The project's bin folder comes first on that. No process outlives it.
func (p project) offline(args ...string) []string {
	return append([]string{"unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc",
		"env", "-i", "HOME=" + p.path("home"), "PATH=" + p.path("bin") + ":" + os.Getenv("PATH"),
		"bash", "-ec", `ip link set lo up; mkdir -p "$HOME"; cd repo; "$@"; exit`, "bash"}, args...)
}

// The peers ask their agent to commit, and read Claude Code's last line.
const (
	thenCommit = "git commit -qm \"Add line $n\" src/0/0/file-$n.txt\n"
	thenReport = `echo '{"type":"result","subtype":"success","result":"Done.","usage":{"input_tokens":1,"output_tokens":1}}'` + "\n"
)

// writeClaude writes a script that stands in for Claude Code.
func (p project) writeClaude(script string) error {
	return errors.Join(os.Mkdir(p.path("bin"), 0o700), os.WriteFile(p.path("bin/claude"), []byte("#!/usr/bin/env bash\n"+script+thenReport), 0o700))
}

func prepareRalphy(_ context.Context, path string, p project, n int) ([]string, error) {
	tasks := []byte("tasks:\n")
	for i := range n {
		tasks = fmt.Appendf(tasks, "  - title: %s\n    completed: false\n", taskTitle(i))
	}
	args := p.offline(path, "--claude", "--yaml", "tasks.yaml", "--parallel", "--max-parallel", strconv.Itoa(missionParallel), "--no-browser")
	return args, errors.Join(p.writeClaude(agentScript+thenCommit), os.WriteFile(p.path("repo/tasks.yaml"), tasks, 0o600))
}

// sandcastleProgram follows Sandcastle's parallel template: a branch for each task,
// then merges. The template has an agent merge, for which plain git stands here.
const sandcastleProgram = `import { execFileSync } from "node:child_process";
import { run } from "@ai-hero/sandcastle";
import { bwrap } from "@ai-hero/sandcastle/sandboxes/bwrap";

const [script, parallel, ...tasks] = process.argv.slice(2);
const agent = {
  name: "script",
  env: { SCRIPT: script },
  captureSessions: false,
  buildPrintCommand: ({ prompt }) => ({ command: 'bash -c "$SCRIPT"', stdin: prompt }),
  parseStreamLine: () => [],
};
const waiting = tasks.values();
await Promise.all(Array.from({ length: Number(parallel) }, async () => {
  for (const task of waiting) {
    await run({ agent, sandbox: bwrap(), prompt: task, branchStrategy: { type: "branch", branch: task } });
  }
}));
for (const task of tasks) execFileSync("git", ["merge", "-q", "--no-edit", task]);
`

func prepareSandcastle(_ context.Context, path string, p project, n int) ([]string, error) {
	args := p.offline("node", p.path("main.mjs"), agentScript+thenCommit, strconv.Itoa(missionParallel))
	for i := range n {
		args = append(args, taskTitle(i))
	}
	modules := filepath.Dir(filepath.Dir(path)) // the program is in node_modules/.bin
	return args, errors.Join(os.Symlink(modules, p.path("node_modules")), os.WriteFile(p.path("main.mjs"), []byte(sandcastleProgram), 0o600))
}

// bernsteinAgent does what Bernstein's prompt says, which may hold several tasks.
const bernsteinAgent = `[[ $1 != --version ]] || exec echo 2.1.300
grep -o 'task complete [0-9a-f]* --summary "Completed: add-line-[0-9]*' <<<"$*" | sort -u | while read -r _ _ id _ _ title; do
	(exec <<<$title; set --
` + agentScript + thenCommit + `	)
	bernstein task complete $id --summary Done >&2 </dev/null
done
`

// bernsteinCommand has it merge in place of opening pull requests. The run goes on in the
// background: with --wait, its server may be stopped before the last merge.
const bernsteinCommand = `mkdir -p .sdd/runtime; echo '{"merge_strategy": "direct"}' >.sdd/runtime/run_config.json
"$0" run ../plan.yaml --cli claude --auto-approve
until (($(git grep -c ^unit- HEAD -- src | wc -l) == $1)); do sleep 0.2; done`

func prepareBernstein(ctx context.Context, path string, p project, n int) ([]string, error) {
	plan := fmt.Appendf(nil, "name: bench\ncli: claude\nmax_agents: %d\nstages:\n  - name: all\n    steps:\n", missionParallel)
	for i, u := range graph(wide).units(n) {
		plan = fmt.Appendf(plan, "      - title: %s\n        completion_signals: [{type: test_passes, command: %q}]\n", taskTitle(i), u.Proofs[0])
	}
	_, err := command(ctx, p.path("repo"), "git", "switch", "-qc", "work") // it does not merge into the default branch
	args := p.offline("timeout", "5m", "bash", "-ec", bernsteinCommand, path, strconv.Itoa(n))
	return args, errors.Join(err, p.writeClaude(bernsteinAgent), os.WriteFile(p.path("plan.yaml"), plan, 0o600))
}
