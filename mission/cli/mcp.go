package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/mcpserver"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/mission/scaffold"
	"github.com/muster/muster/mission/setup"
)

type mcpFlags struct {
	missionFlags
	fleet            setup.Fleet
	settings, notify string
	skill            bool
	server           mcpserver.Config
}

func (a *app) mcpCommand() *cobra.Command {
	var f mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let Claude Code or Codex draft, start and follow runs, over MCP",
		Long: `Serve the Model Context Protocol on standard input and output.

The calling model chooses the work and its proofs. These flags set all the rest,
and it cannot approve or reject parked work.`,
		Example: fmt.Sprintf("  claude mcp add muster -- %s mcp --budget 20", a.Name),
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, cmd *cobra.Command, _ []string) error {
			if f.skill {
				_, err := io.WriteString(a.out.W, mcpserver.Skill)
				return err
			}
			cfg, err := a.mcpConfig(ctx, cmd, f)
			if err != nil {
				return err
			}
			return mcpserver.Serve(ctx, cfg, cmd.InOrStdin(), a.out.W)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.settings, "settings", "", "plan `file` whose setup, guards, access and other settings every run gets (default the setup and guards that init finds)")
	flags.StringArrayVar(&f.server.Unprotect, "unprotect", nil, "accept in advance the edits of tests that match this `glob`")
	flags.BoolVar(&f.server.AllowCommands, "allow-commands", false, "run command units without an approval; they may edit tests unread")
	flags.StringVar(&f.server.Session, "session", "", "go on with the budget and the runs of earlier servers with this `name`")
	flags.BoolVar(&f.skill, "skill", false, "print the skill file, and stop")
	a.addMissionFlags(cmd, &f.missionFlags)
	cmd.Flag("budget").Usage = "most to spend, in `USD`, over all the session's runs (default 10)"
	cmd.Flag("goal").Hidden = true
	flags.StringVar(&f.notify, "notify", "", "post each question, park and T2 diff to this webhook `URL` (default $"+setup.NotifyVar+")")
	addFleetFlags(cmd, &f.fleet, "run the jobs on the workers of the Temporal server at this `host:port`")
	return cmd
}

func (a *app) mcpConfig(ctx context.Context, cmd *cobra.Command, f mcpFlags) (server mcpserver.Config, err error) {
	if f.goal != "" {
		return server, usagef("the calling model gives each run its goal: put rules for all of them in --contract")
	}
	f.goalText = "The calling model gives it."
	o := a.setupOptions(f.missionFlags)
	o.Notify = f.notify
	o.Fleet = f.fleet
	o.Waiting = func(message string) { a.log.Printf("%s", message) }
	cfg, err := a.missionConfig(ctx, f.missionFlags, o)
	if err != nil {
		return server, err
	}
	cfg.Observe = func(e mission.Event) {
		if e.Replayed || e.Type != (event.Opened{}).Type() {
			return
		}
		if err := a.saveServedFlags(cmd, cfg, e.Run); err != nil {
			a.log.Printf("A resume of %s from a terminal will need its flags: %v", e.Run, err)
		}
	}
	if err := a.configure(ctx, &cfg); err != nil {
		return server, err
	}
	server = f.server
	server.Mission = cfg
	server.Version = a.Version
	server.Settings, err = readSettings(ctx, cfg, f.settings)
	return server, err
}

func readSettings(ctx context.Context, cfg mission.Config, path string) (mission.Options, error) {
	project, err := scaffold.Detect(ctx, cfg) // which also finds a wrong repository or base now
	if err != nil || path == "" {
		return mission.Options{Setup: project.Setup, Guards: project.Guards}, err
	}
	if filepath.Ext(path) == ".go" {
		return mission.Options{}, usagef("--settings takes a YAML or JSON file, and no Go plan")
	}
	p, err := planfile.ReadPlan(path)
	return p.Options, usage(err)
}

// saveServedFlags lets a person resume or amend, from a terminal, a run that a model started.
func (a *app) saveServedFlags(cmd *cobra.Command, cfg mission.Config, run string) error {
	dir, err := cfg.RunDir(run)
	if err != nil {
		return err
	}
	saved := a.flagsToSave(cmd)
	for flag, name := range map[string]string{"goal": mcpserver.GoalFile, "contract": mcpserver.ContractFile, "plan": mcpserver.PlanFile} {
		saved.Flags[flag] = []string{filepath.Join(dir, name)}
	}
	return a.writeFlags(run, saved)
}
