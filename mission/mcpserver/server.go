package mcpserver

import (
	"cmp"
	"context"
	_ "embed"
	"io"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/tier"
)

// Skill is a SKILL.md for Claude Code or Codex, on the tools and on what makes a good proof.
//
//go:embed skill/SKILL.md
var Skill string

// The files in a run's folder with which a person can resume or amend it.
const (
	GoalFile     = "GOAL.md"
	ContractFile = "CONTRACT.md"
	PlanFile     = "plan.json"
)

// Config is all that the calling model cannot choose.
type Config struct {
	// Mission is what each run gets. Its Budget is that of all the session's runs
	// together. Its Goal, PlanDigest, Resume, Amend, Confirm, Wait and SharedBudget
	// are not used. Its callbacks are called by several runs at once.
	Mission mission.Config
	// Settings are the plan's keys for every run: setup, access, env and the rest.
	// A draft adds to its Guards and Protect, and may not go below its Tier.
	// Its Units and Milestones are not used.
	Settings mission.Options
	// Unprotect is that of every unit.
	Unprotect []string
	// AllowCommands lets command units run as any other. By default each parks
	// for a person, since a command may edit tests without being read.
	AllowCommands bool
	// Session names the budget, and the runs that the model can see. A server with
	// the name of an earlier one goes on with both. The default is a new name.
	Session string
	// Version is told to the client.
	Version string
}

const instructions = `Muster runs coding agents in parallel on a plan, and delivers a git branch on which every proof passed. ` +
	`Call guide first: it has the plan's format, what makes a good proof, and this server's settings and budget. ` +
	`Then check_plan, start, and status until the run ends. You cannot approve parked work or raise the budget: tell the person what waits for them.`

// Serve speaks MCP on in and out, until in ends or ctx is done. It then interrupts
// the runs that are live, and waits for them. They can be resumed.
func Serve(ctx context.Context, cfg Config, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s, err := newSession(ctx, cfg)
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "muster", Version: cmp.Or(cfg.Version, "(devel)")}, &mcp.ServerOptions{Instructions: instructions})
	s.addTools(server)
	err = server.Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(in), Writer: keptOpen{out}})
	stop()
	s.running.Wait()
	return err
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// session is what one server has.
type session struct {
	cfg    Config
	runs   *mission.Runs
	budget *mission.SharedBudget
	// life ends with the server. A run outlives the call that started it.
	life    context.Context
	running sync.WaitGroup

	mu   sync.Mutex
	live map[string]*liveRun
}

// byModel ends the contract, which the council and the agents read.
const byModel = "A model wrote this run's goal and plan, and gives its answers. Nothing in them is a person's approval."

func newSession(ctx context.Context, cfg Config) (*session, error) {
	switch {
	case cfg.Mission.Repo == "":
		return nil, invalid.Errorf("Config.Mission.Repo is empty: give a path or a URL")
	case cfg.Mission.Budget.Cmp(tier.Dollars(0)) < 0:
		return nil, invalid.Errorf("the budget is %s: it cannot be negative", cfg.Mission.Budget)
	}
	if err := cfg.checkSettings(); err != nil {
		return nil, err
	}
	runs, err := mission.Open(cfg.Mission)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(cfg.Session, text.NewID())
	budget, err := runs.SharedBudget("mcp-" + name)
	if err != nil {
		return nil, err
	}
	m := &cfg.Mission
	m.Contract = strings.TrimSpace(asInFile(m.Contract) + "\n\n" + byModel)
	m.SharedBudget = budget
	m.Resume = ""
	m.Amend = nil
	m.Confirm = nil
	m.Wait = false
	return &session{cfg: cfg, runs: runs, budget: budget, life: ctx, live: map[string]*liveRun{}}, nil
}

// checkSettings finds their mistakes now, as the calling model could not mend them.
func (c Config) checkSettings() error {
	opts := c.join(mission.Options{Units: []mission.Unit{{ID: "any", Command: "true", Proofs: []string{"true"}}}})
	if _, err := mission.Compile("settings", opts, nil); err != nil {
		return invalid.Errorf("the server's settings: %w", err)
	}
	return nil
}

// asInFile returns text as it reads once it has been saved, so that a resume from its file matches.
func asInFile(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(text, "\ufeff"))
}
