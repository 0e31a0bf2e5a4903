package job

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job/tests"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// Kind says what a job is for. Proofs share no writable folder with the others.
type Kind string

// The kinds of job.
const (
	// KindWork runs a command or an agent, and takes a snapshot.
	KindWork Kind = "work"
	// KindProof runs a command. It fails if a test runner says that no test ran.
	KindProof Kind = "proof"
	// KindAsk runs an agent in a read-only checkout, for its answer.
	KindAsk Kind = "ask"
	// KindSetup has no command and no agent. It readies a checkout as for a
	// proof, and its snapshot holds just the tracked files that Setup changed.
	KindSetup Kind = "setup"
)

// Access is what a job gets beyond the sandbox. It holds names only: the
// values come from the runner's [Config].
type Access struct {
	// Network shares the machine's network, its loopback included.
	Network bool `json:"network,omitempty"`
	// Env names variables of [Config.Env].
	Env []string `json:"env,omitempty"`
	// Files are slash paths under [Config.FilesDir], copied to the same place in
	// the checkout. One that starts with "~/" goes from the user's home folder
	// to the job's. None becomes part of a snapshot.
	Files []string `json:"files,omitempty"`
}

// Setup makes a checkout usable. It has the network and, like a proof, fails if
// a command in it does and nothing looks at that. What it made serves
// later jobs as far as [Job.Clean] allows, less all that was written after it.
type Setup struct {
	Commands []string `json:"commands,omitempty"`
	Access   Access   `json:"access,omitzero"`
	// Inputs are globs of tracked files. The default is manifests and lockfiles.
	Inputs []string `json:"inputs,omitempty"`
}

// Job is one command or one agent call on one commit.
type Job struct {
	ID     string `json:"id"`
	Run    string `json:"run,omitempty"`
	Repo   string `json:"repo,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Kind   Kind   `json:"kind"`
	Commit string `json:"commit"`
	// Command is run by bash -c. A job has either this or Agent.
	Command string     `json:"command,omitempty"`
	Agent   *AgentCall `json:"agent,omitempty"`
	Setup   Setup      `json:"setup,omitzero"`
	Access  Access     `json:"access,omitzero"`
	// Timeout covers the setup and the work together. Zero means none.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Env holds NAME=value pairs that are no secret. Setup does not get MUSTER_UNIT,
	// MUSTER_ATTEMPT or MUSTER_ITEM, as one run of it may serve several jobs.
	Env []string `json:"env,omitempty"`
	// Local keeps the job on the machine that coordinates the run.
	Local bool `json:"local,omitempty"`

	// Constants are variables for Setup and the work alike. They are no secret.
	Constants map[string]string `json:"constants,omitempty"`
	// Base is where the run started, for the branch that a checkout shows.
	Base workspace.Branch `json:"base,omitzero"`
	// Clean asks for a job that nothing left by an earlier one can sway: see
	// [Result.Clean]. Without it, the job may get what Setup made for another
	// commit, if Setup's inputs are the same there. A [KindWork] job gets that only
	// if Setup also looked at nothing in which the commits differ, and a command that
	// then fails is run again, cleanly. An Effect, or a command with Access or no sandbox, is always clean.
	Clean bool `json:"clean,omitempty"`
	// Effect marks a command that must not start unless its caller is still
	// waiting for it.
	Effect bool `json:"effect,omitempty"`
	// UndoRewrites gives the work the commit's own version of each tracked file
	// that Setup changed, so that it can make that change itself.
	UndoRewrites bool `json:"undo_rewrites,omitempty"`
}

// AgentCall is the work of a job that an agent does.
type AgentCall struct {
	Name   string          `json:"name"`
	Model  tier.Model      `json:"model"`
	Prompt string          `json:"prompt"`
	Proofs []string        `json:"proofs,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
}

// Result is how a job ended. All its text is redacted and valid UTF-8.
type Result struct {
	// From is the commit that the job ran on.
	From string `json:"from"`
	// Commit and Tree are the snapshot of a [KindWork] or [KindSetup] job: a child
	// of From, or From itself when nothing changed. It is taken after a failure or
	// a time-out too, but not when the setup failed. If a path cannot be committed,
	// as when it holds a secret, the job fails: an agent's snapshot then has that
	// path as it is in From, and a command has none.
	Commit string `json:"commit,omitempty"`
	Tree   string `json:"tree,omitempty"`
	// Failure says in one line why the job failed. It is empty if the job passed.
	Failure string `json:"failure,omitempty"`
	// Origin is that of Failure. With [fault.Model], the agent gave up or timed
	// out, and its snapshot may still be good.
	Origin fault.Origin `json:"origin,omitempty"`
	// Output is the first and last 16 KiB of what the job printed.
	Output string `json:"output,omitempty"`
	// Answer is the agent's last word.
	Answer string `json:"answer,omitempty"`
	// Sandbox is the level that the job ran at.
	Sandbox string `json:"sandbox,omitempty"`

	// Clean says that the job ran as in a fresh clone: on exactly its commit,
	// after Setup on that very commit, with a new home folder, with caches of
	// test results off, and with nothing of earlier jobs but downloads and
	// compiler caches that are keyed by content. A job with no Setup is always
	// clean, as is one that asked to be.
	Clean bool `json:"clean,omitempty"`
	// SetupFailed says that Failure is Setup's, and the work never started.
	SetupFailed bool `json:"setup_failed,omitempty"`
	// Tests are a proof's results for each test, if its runner is known.
	Tests *tests.Results `json:"tests,omitempty"`
	// NoTest says that a proof failed only for want of a test to run: none
	// matched, all were skipped, or the file that it names is not there.
	NoTest bool `json:"no_test,omitempty"`
	// MissingProgram is set if a proof failed because it calls
	// this program, which is not installed.
	MissingProgram string `json:"missing_program,omitempty"`
	// Objection is what an agent wrote to the file named by MUSTER_ASK.
	Objection string `json:"objection,omitempty"`
	// Ignored names the new files of a snapshot's checkout that were left out of
	// it, each with its rule, as in "data/a.csv (.gitignore:3: *.csv)".
	Ignored []string `json:"ignored,omitempty"`
	// Rewritten lists the tracked files that Setup changed or removed on this
	// commit. It is known only if Clean is true.
	Rewritten []string `json:"rewritten,omitempty"`
}

// Hooks are the parts of a job that stay in the caller's process. All are optional.
type Hooks struct {
	// Log receives the job's output, redacted, up to 64 MiB, one write at a time.
	Log io.Writer
	// Progress receives a short line for each thing that the job starts to do, one call at a time.
	Progress func(string)
	// Meter is charged for the agent's requests.
	Meter model.Meter
	// Check judges a snapshot that an agent submits while it works. The result
	// has Commit, Tree and Ignored; the commit is in this process's workspace.
	Check func(context.Context, Result) (Verdict, error)
	// Agent is used in place of the one that [Config.Agents] finds by name.
	Agent agent.Agent
	// BeforeWork is called after Setup, just before the command or the agent
	// starts. Its error ends the job with nothing started, and is Run's error.
	BeforeWork func(context.Context) error
}

// Verdict is the answer to an agent's check.
type Verdict struct {
	Passed bool `json:"passed"`
	// Text is for the agent to read.
	Text string `json:"text"`
}

// ErrEarlier is in the chain, with origin infra, when a runner that remembers
// jobs finds that one with this ID had already failed. Nothing was started.
var ErrEarlier = errors.New("in an earlier start")

// Runner runs jobs, any number at once.
type Runner interface {
	// Run returns an error only when the job could not be judged: ctx's error,
	// one of origin infra (a full disk is one), or [model.ErrBudget]. If the work
	// had started, the Result still has its snapshot, where one could be taken;
	// that delays a stop by at most two seconds. Work that was done and did not
	// hold is a [Result.Failure].
	Run(ctx context.Context, j Job, h Hooks) (Result, error)
}
