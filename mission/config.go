package mission

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cache"
	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// Config says where and with what a plan runs. Start from [FromEnv]; only Repo
// and Goal are then required.
type Config struct {
	// Goal says what the run is for. The council and every agent are given it.
	Goal string
	// Contract is optional: rules and acceptance criteria for all of the work.
	Contract string
	// PlanDigest identifies the plan's source. A resume must give the same one.
	PlanDigest string

	// Repo is a local path, bare or not, or an HTTPS or SSH URL. A resume or
	// an amendment may leave it empty.
	Repo string
	// Base is the ref to start from. The default is a local checkout's HEAD,
	// or else the default branch; for an amendment, the commit that the amended run started from.
	Base string
	// Uncommitted starts from the working tree of Repo as it is, in place of Base. Its
	// changes, with the untracked files that git does not ignore, become the branch's first
	// commit; see [Preview.Snapshot]. A resume goes on from that commit, and so does an
	// amendment that sets neither this nor Base.
	Uncommitted bool
	// OwnFiles are the paths of files that the calling program writes, such as its log.
	// Uncommitted does not take those that are untracked.
	OwnFiles []string
	// Branch names the branch to deliver, in place of muster/<run>. A name that is not
	// valid or is taken is [ErrInvalid]. A resume or an amendment may leave it empty.
	Branch string
	// Checkout is the user's clone of a Repo that is a URL. Commits follow its git
	// settings for their name and their signature. A resume or an amendment keeps it.
	Checkout string
	// Owner is whose credentials, keys, caches and runs these are. Runs of
	// different owners share nothing. Empty is the machine's one user, who may
	// also open the runs of every owner.
	Owner string
	// Credentials is asked at each fetch and push of a remote Repo.
	Credentials workspace.CredentialSource

	// StateDir holds runs, checkouts and caches.
	StateDir string
	// Ledger stores the runs. The default is files in StateDir. With any other
	// store, set Portable to resume on another machine.
	Ledger ledger.Store
	// Portable also pushes each commit that the ledger names, under
	// refs/muster/<run>/, until the run is delivered in full.
	Portable bool
	// Cache keeps patches across runs. The default is files in StateDir.
	Cache cache.Store
	// NoCache skips reads and writes of patches and of agents' answers.
	NoCache bool
	// Resume names a stored run to go on with.
	Resume string
	// Amend, if set, makes the run the successor of a stored one.
	Amend *Amendment

	// Models are the models to route to. Command units need none, nor does an
	// agent that brings its own.
	Models tier.Registry
	// Route says how a unit's attempts are given their models.
	Route Route
	// OutageWait is how long to wait for a model that has answered in this run, has gone
	// down, and has no fallback. Zero is [DefaultOutageWait], and a negative time is no wait.
	OutageWait time.Duration
	// Providers connects to them; see package model/providers.
	Providers model.Source
	// Agent does prompt units and answers questions. The default is [agent.Builtin].
	Agent agent.Agent
	// Council are the seats beside [council.Rules], which always sits. Nil is
	// [council.Default] of Models. An empty slice leaves Rules alone, and is the
	// only way to have a T3 unit land unread: any other council that has no seat
	// for its diff parks it for a person.
	Council []council.Member
	// Budget is the most that the run may spend, over all its resumes. The
	// default is 10 USD, or on a resume what it was.
	Budget tier.USD
	// SharedBudget, if set, is what a new run draws on, together with others. Budget
	// then sets the limit of them all. A stored run keeps the one that it began with.
	SharedBudget *SharedBudget

	// Parallel bounds the workers that run at once, and the proofs. The
	// default is the number of CPUs, and at least 4.
	Parallel int
	// Wait keeps the run alive until its parked units are decided, and through a
	// usage limit that names its end.
	Wait bool
	// Sandbox is "auto", the default, "none", or one level by name.
	Sandbox string
	// Env is the environment, as from [os.Environ]. Tools are found on its
	// PATH. A job sees only harmless variables, and those that Access names.
	Env []string
	// FilesDir is where [Access.Files] are found. The default is Repo if that
	// is a local checkout, and otherwise the working directory.
	FilesDir string
	// BuildCacheDir holds the toolchains' build caches. The default is in StateDir.
	BuildCacheDir string
	// Runner, if set, chooses where jobs run. It is given the run's workspace
	// and the runner for this machine; see package swarm/temporal.
	Runner func(ws *workspace.Workspace, local job.Runner) (job.Runner, error)

	// Confirm, if set, is asked before each new mission is stored, and before
	// a new run's first question to an agent. False ends with [ErrDeclined].
	Confirm func(context.Context, Preview) (bool, error)
	// Notify tells a reviewer of each T2 unit that lands. Its failure is
	// recorded, and stops nothing.
	Notify func(context.Context, Notice) error
	// NotifyParked is told once of each unit that parks or asks a question. Its
	// failure is recorded, and stops nothing.
	NotifyParked func(ctx context.Context, run string, unit ParkedUnit) error
	// Observe is handed each event once it is committed, in order, on one
	// goroutine; a resume first hands it the earlier ones. The run does not
	// wait for it, but Run returns only when it has caught up or ctx is done.
	Observe func(Event)
	// Activity is told what a unit's agent is doing now. That is not recorded.
	// For the guards, the council and a plan's questions, mission and unit are empty.
	// It is called from many goroutines, and must not block.
	Activity func(mission, unit, action string)

	// backend replaces git and the sandbox in simulations.
	backend func() (repo.Repo, job.Runner)
}

// Route is a way to order the models that a unit's attempts get; see [tier.Ladder].
type Route string

// The routes.
const (
	// RouteCheapest, the default, starts on the cheapest model of the unit's tier, and climbs.
	RouteCheapest Route = "cheapest"
	// RouteLearned goes by what each model has cost for a delivered unit in [Runs.History].
	RouteLearned Route = "learned"
)

// DefaultOutageWait is that of [Config.OutageWait].
const DefaultOutageWait = 15 * time.Minute

// FromEnv returns a Config with Env from the process, and StateDir from
// MUSTER_STATE_DIR, or else $XDG_STATE_HOME/muster or ~/.local/state/muster.
// MUSTER_BUILD_CACHE sets BuildCacheDir.
func FromEnv() Config {
	cfg := Config{Env: os.Environ(), StateDir: os.Getenv("MUSTER_STATE_DIR"), BuildCacheDir: os.Getenv("MUSTER_BUILD_CACHE")}
	if cfg.StateDir != "" {
		return cfg
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		cfg.StateDir = filepath.Join(dir, "muster")
	} else if home, err := os.UserHomeDir(); err == nil {
		cfg.StateDir = filepath.Join(home, ".local", "state", "muster")
	}
	return cfg
}

// Notice tells a reviewer what a T2 unit changed, and what proved it.
type Notice struct {
	Run     string   `json:"run"`
	Mission string   `json:"mission"`
	Unit    string   `json:"unit"`
	Commit  string   `json:"commit"`
	Diff    string   `json:"diff"`
	Proofs  []string `json:"proofs"`
}

// withStores fills in what reading stored runs needs.
func (c Config) withStores() (Config, error) {
	if c.StateDir == "" {
		return c, invalid("Config.StateDir is empty: set it, or start from mission.FromEnv()")
	}
	dir, err := filepath.Abs(c.StateDir)
	if err != nil {
		return c, err
	}
	c.StateDir = dir
	if c.Ledger == nil {
		c.Ledger = ledger.Dir(c.layout().Runs())
	}
	if c.Cache == nil {
		c.Cache = cache.Dir(c.layout().Patches())
	}
	return c, nil
}

// withJobDefaults fills in and checks what running a job needs.
func (c Config) withJobDefaults() (Config, error) {
	c, err := c.withStores()
	switch {
	case err != nil:
		return c, err
	case len(c.Env) == 0:
		return c, invalid("Config.Env is empty, so no tool can be found: start from mission.FromEnv()")
	case c.Parallel < 0:
		return c, invalid("parallel is %d: it cannot be negative", c.Parallel)
	case c.Parallel == 0:
		c.Parallel = max(4, runtime.NumCPU())
	}
	return c, nil
}

// withDefaults fills in and checks what running a plan needs.
func (c Config) withDefaults() (Config, error) {
	c, err := c.withJobDefaults()
	switch {
	case err != nil:
		return c, err
	case c.Amend != nil && c.Resume != "":
		return c, invalid("a run cannot be both resumed and amended: to go on with an amendment, resume its own run")
	case c.Uncommitted && c.Base != "":
		return c, invalid("a run cannot start both from the working tree and from %s: leave out the base, or the uncommitted changes", c.Base)
	case c.Route != "" && c.Route != RouteCheapest && c.Route != RouteLearned:
		return c, invalid("unknown route %q: use cheapest or learned", c.Route)
	case c.Repo == "" && c.Resume == "" && c.Amend == nil:
		return c, invalid("Config.Repo is empty: give a path or a URL")
	case blank(c.Goal):
		return c, invalid("the goal is empty: say what the run is for")
	case c.Budget.Cmp(tier.Dollars(0)) < 0:
		return c, invalid("the budget is %s: it cannot be negative", c.Budget)
	}
	for name, text := range map[string]string{"goal": c.Goal, "contract": c.Contract} {
		if problem := textProblem(text); problem != "" {
			return c, invalid("the %s %s", name, problem)
		}
	}
	if err := c.Models.Validate(); err != nil {
		return c, invalid("%w", err)
	}
	c.OutageWait = cmp.Or(c.OutageWait, DefaultOutageWait)
	if c.Agent == nil {
		c.Agent = agent.Builtin()
	}
	if c.Council == nil {
		c.Council = council.Default(c.Models)
	}
	return c, nil
}

// budget returns the run's budget, given the one that it last had, if any.
func (c Config) budget(stored tier.USD) tier.USD {
	switch {
	case c.Budget.IsSet():
		return c.Budget
	case stored.IsSet():
		return stored
	}
	return DefaultBudget()
}

// DefaultBudget is that of a new run whose [Config.Budget] is unset.
func DefaultBudget() tier.USD { return tier.Dollars(10) }

// rulesAlone reports whether the caller chose a council with no seat but the rules.
func (c Config) rulesAlone() bool {
	return c.Council != nil && !slices.ContainsFunc(c.Council, func(m council.Member) bool {
		switch m.(type) {
		case council.Rules, *council.Rules:
			return false
		}
		return true
	})
}
