package mission

import (
	"context"
	"time"

	"github.com/muster/muster/tier"
)

// The limits of a plan. Past them, [Compile] refuses it.
const (
	MaxUnits       = 100_000
	MaxPromptBytes = 1 << 20
)

// Options describe one mission. A YAML or JSON plan is an Options with the
// keys in its tags.
type Options struct {
	Units      []Unit      `json:"units" jsonschema:"The units of work."`
	Milestones []Milestone `json:"milestones,omitempty" jsonschema:"Named groups of units that are checked together."`
	// Tier is the autonomy of units that name none. The default is T1.
	Tier tier.Tier `json:"tier,omitempty" jsonschema:"The autonomy of units that name none. The default is T1."`
	// Guards pass on the base and must stay passing.
	Guards []string `json:"guards,omitempty" jsonschema:"Commands that pass on the base and must stay passing."`
	// Setup makes a checkout usable, and has the network.
	Setup []string `json:"setup,omitempty" jsonschema:"Commands that make a checkout usable. They have the network."`
	// SetupInputs are the globs whose change makes Setup run again even where
	// advice would do. They only save time: every verdict that counts runs Setup
	// on its own commit. The default is the common manifests and lockfiles.
	SetupInputs []string `json:"setup_inputs,omitempty" jsonschema:"Globs whose change makes setup run again in a recycled checkout. The default is manifests and lockfiles."`
	// SetupAccess is what Setup gets beyond the sandbox, say for private modules.
	SetupAccess Access `json:"setup_access,omitzero" jsonschema:"What setup gets beyond the sandbox."`
	// ProofAccess is what every proof and guard gets, say for a test database.
	ProofAccess Access `json:"proof_access,omitzero" jsonschema:"What every proof and guard gets beyond the sandbox."`
	// Env holds constants that setup, workers, proofs and guards all get as
	// variables. They are stored with the run, so a secret belongs in [Access].
	Env map[string]string `json:"env,omitempty" jsonschema:"Variables that every command gets. They are stored with the run: hand a secret over by name, with access."`
	// Protect lists globs that no unit may change unless it lists them in Unprotect.
	Protect []string `json:"protect,omitempty" jsonschema:"Globs that no unit may change."`
	// AlreadyPassing is that of the prompt units that set none.
	AlreadyPassing AlreadyPassing `json:"already_passing,omitempty" jsonschema:"The already_passing of prompt units that set none."`
	// CheckWithAccess lets an agent's own check run proofs that have access. They
	// run the agent's code, and it reads what they print.
	CheckWithAccess bool `json:"check_with_access,omitempty" jsonschema:"Let an agent's own check run the proofs that have access, such as a test database."`
}

// Plan returns the plan that runs this one mission.
func (o Options) Plan() Plan {
	return func(ctx context.Context, h *Handle) error {
		_, err := h.Mission(ctx, o)
		return err
	}
}

// Unit is one piece of work, which lands as one commit.
type Unit struct {
	// ID names it: letters, digits, '_', and after the first also '-' and '.'.
	ID string `json:"id" jsonschema:"The unit's name."`
	// Needs are the units or milestones that must land first.
	Needs []string `json:"needs,omitempty" jsonschema:"The units or milestones that must land first."`
	// ForEach is a glob, for each of whose files or folders the unit is made once; see
	// [Options.Expand]. One that ends in a slash matches only folders.
	ForEach string `json:"for_each,omitempty" jsonschema:"A glob: the unit is made once for each matching file or folder, with that as its item."`
	// Item is $MUSTER_ITEM to its worker and its proofs, and stands for that in Paths and
	// Unprotect. An agent is told it after the prompt. ForEach sets it.
	Item string `json:"item,omitempty" jsonschema:"Text that its worker and proofs get as $MUSTER_ITEM. for_each sets it."`
	// Prompt is work for an agent. A unit has a Prompt or a Command.
	Prompt string `json:"prompt,omitempty" jsonschema:"Work for an agent. Give a prompt or a command."`
	// Command is run with bash -c: a codemod, a generator, a deploy.
	Command string `json:"command,omitempty" jsonschema:"A bash command that does the work. Give a prompt or a command."`
	// Proofs are run with bash -c, each alone in a clean checkout. There must
	// be at least one.
	Proofs []string `json:"proofs" jsonschema:"Bash commands that prove the work, each alone in a clean checkout."`
	// Message is its commit's subject, and after a blank line the body. $MUSTER_ITEM stands
	// for its item. What is left out is the agent's to write, or is made from the task.
	Message string `json:"message,omitempty" jsonschema:"Its commit's subject, and after a blank line the body. By default its agent writes them."`
	// Tier is its autonomy, and picks its model. The default is the mission's.
	Tier tier.Tier `json:"tier,omitempty" jsonschema:"Its autonomy, which also picks its model."`
	// Local keeps its prompt, diff and output from every remote model.
	Local bool `json:"local,omitempty" jsonschema:"Keep its prompt, diff and output from every remote model."`
	// Model pins a model by id: no fallback and no escalation.
	Model string `json:"model,omitempty" jsonschema:"Pin a model by id."`
	// Markers each park the unit until a person approves it.
	Markers []Marker `json:"markers,omitempty" jsonschema:"Each marker parks the unit until a person approves it."`
	// Paths are the globs that it may change; the default is all. Units whose
	// globs may overlap do not run at once.
	Paths []string `json:"paths,omitempty" jsonschema:"The globs that it may change. The default is all."`
	// Unprotect accepts in advance its edits of these files: tests and other
	// judges, and those in [Options.Protect]. What they lose is still reported.
	Unprotect []string `json:"unprotect,omitempty" jsonschema:"Globs of tests, other judges and protected files whose edits are accepted in advance."`
	// AlreadyPassing says what happens to a prompt unit whose proofs all pass
	// with no work. By default it runs, and [UnitReport.Evidence] grades it.
	AlreadyPassing AlreadyPassing `json:"already_passing,omitempty" jsonschema:"What happens if a prompt unit's proofs pass with no work. By default it runs, and the report grades its evidence."`
	// Supersedes lists units or milestones whose proofs stop applying once this
	// one has landed. It needs them by implication. One of an earlier mission is
	// written as "mission-1/id".
	Supersedes []string `json:"supersedes,omitempty" jsonschema:"Units or milestones whose proofs stop applying once this one has landed."`
	// Attempts defaults to 3 for a prompt and 1 for a command.
	Attempts int `json:"attempts,omitempty" jsonschema:"The default is 3 for a prompt and 1 for a command."`
	// Candidates is how many agents race in each attempt at a prompt, on different
	// models where there are several. The first whose change passes wins. That needs
	// a proof that fails on the base.
	Candidates int `json:"candidates,omitempty" jsonschema:"How many agents race in each attempt. It needs a proof that fails on the base."`
	// Timeout bounds its worker, and each of its proofs. The default is 30 minutes.
	Timeout time.Duration `json:"timeout,omitempty" jsonschema:"The time for its worker, and for each proof, such as 10m. The default is 30m."`
	// Access is what its worker and proofs get beyond the sandbox. A prompt
	// unit may ask for Network only.
	Access Access `json:"access,omitzero" jsonschema:"What its worker and proofs get beyond the sandbox."`
}

// Milestone names a group of units. When they have landed, the guards, their
// proofs and its own run on the tip, before anything that needs it starts. Its
// proofs must then keep holding, as a unit's do.
type Milestone struct {
	ID     string   `json:"id" jsonschema:"The milestone's name."`
	Units  []string `json:"units" jsonschema:"The units that it waits for."`
	Proofs []string `json:"proofs,omitempty" jsonschema:"Bash commands that prove the units together."`
}

// Access widens the sandbox. The values behind Env and Files are redacted
// everywhere, and a change that contains one fails.
type Access struct {
	Network bool `json:"network,omitempty" jsonschema:"Allow the network."`
	// Env names variables of [Config.Env].
	Env []string `json:"env,omitempty" jsonschema:"Environment variables to hand over, by name."`
	// Files names untracked files, such as .env, relative to [Config.FilesDir].
	Files []string `json:"files,omitempty" jsonschema:"Untracked files to hand over, such as .env."`
}

// Marker is a reason for a unit to wait for a person.
type Marker string

// The markers.
const (
	Legal        Marker = "legal"
	Security     Marker = "security"
	Irreversible Marker = "irreversible"
)

// AlreadyPassing says what to do with a prompt unit whose proofs cannot show
// that its work was done, because they all pass before it.
type AlreadyPassing string

// The choices for [Unit.AlreadyPassing].
const (
	// Refuse ends the run before any worker is paid.
	Refuse AlreadyPassing = "refuse"
	// Skip takes the unit as done.
	Skip AlreadyPassing = "skip"
	// RunAnyway runs it, as the default does, and also lets its new tests pass
	// without its code, as those of a refactoring would.
	RunAnyway AlreadyPassing = "run"
)
