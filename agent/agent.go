package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Errors of origin infra that an agent which is another program may wrap.
var (
	ErrNotInstalled = transcript.ErrNotInstalled
	ErrNotLoggedIn  = errors.New("not logged in")
)

// Agent does tasks. It is safe for concurrent use.
type Agent interface {
	Profile() Profile
	// Run works on a task until it is done. An error of origin infra (the model
	// is down, the program is not installed or not logged in, a usage limit) or
	// policy (the budget) ends the job. One of origin model (a refusal, a loop,
	// a non-zero exit) does not: what is in the checkout is still judged.
	Run(ctx context.Context, t Task) (Result, error)
}

// Profile is what routing needs to know about an agent.
type Profile struct {
	// Name identifies the agent in cache keys and across machines. It is spelt
	// as on the command line: builtin, claude, codex, exec:CMD or acp:CMD.
	Name string `json:"name"`
	// Provider, if set, is the only provider whose models it can use.
	Provider string `json:"provider,omitempty"`
	// Models are used for routing when the run has no model that it can use.
	Models tier.Registry `json:"models,omitempty"`
	// Remote means that it may send the prompt off the machine whatever the
	// model, so it is never given a local unit.
	Remote bool `json:"remote,omitempty"`
	// Unmetered means that its cost is unknown, which is not the same as zero.
	Unmetered bool `json:"unmetered,omitempty"`
}

// Task is one piece of work, or one question.
type Task struct {
	// Prompt is complete: an agent adds only how to use its tools.
	Prompt string
	// Dir is the checkout.
	Dir string
	// ShellDir is the path at which processes, and so the output of proofs, have
	// the checkout. Empty means Dir.
	ShellDir string
	// ReadOnly marks a question. The agent is given no tool that edits files.
	ReadOnly bool
	// Schema, if set, asks for an answer that is JSON of this shape. The caller
	// validates it.
	Schema json.RawMessage
	// Proofs are the bash commands that the work will be judged by.
	Proofs []string
	// Checker, if set, judges the work so far.
	Checker Checker
	// Owner is whose key pays for the task.
	Owner string
	// Model is the model to use.
	Model tier.Model
	// Provider answers the built-in agent. It does its own metering and retries.
	Provider model.Provider
	// Meter is charged for the requests of an agent that is another program.
	Meter model.Meter
	// Shell runs every process.
	Shell Shell
	// Log, if set, receives a readable transcript. The caller redacts it.
	Log io.Writer
	// Progress, if set, is told each action in one short printable line.
	Progress func(action string)
	// Redact, if set, is applied to text from files before a model sees it.
	Redact func(string) string
}

// WorkDir returns the folder that the task's processes start in.
func (t Task) WorkDir() string { return cmp.Or(t.ShellDir, t.Dir) }

// Result is what an agent has to say when it stops.
type Result struct {
	// Answer is its last message: the answer to a question, or else a summary of
	// the work, with its caveats.
	Answer string `json:"answer"`
}

// Shell runs a process in the job's sandbox, in the task's checkout. Run returns
// when that process ends, and leaves nothing running. A non-zero exit is not an
// error.
type Shell interface {
	Run(ctx context.Context, c Command) (exit int, err error)
}

// Command is a process, and what it needs beyond the job's sandbox.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Redacted has secrets taken out of the output. Protocol streams leave it off.
	Redacted bool
	// Env holds extra NAME=value pairs.
	Env []string
	// Secrets are values to redact from the job's output and to refuse in its change.
	Secrets []string
	// Network gives the process the host's network.
	Network bool
	// Read holds host paths to make readable at the same place.
	Read []string
	// Home holds files to put in the private HOME, by relative slash path.
	Home map[string][]byte
}
