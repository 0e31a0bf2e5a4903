package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
)

// Config shapes the command tree. The zero value gives the muster command.
type Config struct {
	// Name, Short and Version describe the tool in its help.
	Name, Short, Version string
	// Plan, if set, is what `run` runs when it is given no --plan.
	Plan mission.Plan
	// PlanDigest identifies Plan, and a resume must have the same one. If it
	// is empty, only the options of each mission are compared.
	PlanDigest string
	// Configure, if set, has the last word on the configuration of every
	// command: an owner, a store, an agent or a council of the tool's own.
	Configure func(context.Context, *mission.Config) error
}

// New returns the root of the command tree.
func New(cfg Config) *cobra.Command { return (&app{Config: cfg}).root() }

// Main runs the command line with plan as its plan, and exits. The plan's
// digest comes from the source of the caller's package.
func Main(plan mission.Plan) {
	_, file, _, _ := runtime.Caller(1)
	os.Exit(Execute((&app{Config: Config{Plan: plan}, source: file}).root()))
}

func (a *app) root() *cobra.Command {
	if info, ok := debug.ReadBuildInfo(); ok {
		a.Version = cmp.Or(a.Version, info.Main.Version)
	}
	a.Name = cmp.Or(a.Name, "muster")
	root := &cobra.Command{
		Use:          a.Name,
		Short:        cmp.Or(a.Short, "Turn a plan into a branch on which every proof passed"),
		Version:      cmp.Or(a.Version, "(devel)"),
		SilenceUsage: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.stateDir, "state-dir", "", "`folder` of runs, checkouts and caches (default $MUSTER_STATE_DIR, or ~/.local/state/muster)")
	flags.StringVar(&a.ledger, "ledger", "", "keep runs in PostgreSQL at this `URL` (default $MUSTER_LEDGER, or files)")
	flags.BoolVar(&a.json, "json", false, "print one JSON value on standard output")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run a plan:", []*cobra.Command{a.doCommand(), a.initCommand(), a.planCommand(), a.runCommand(), a.mcpCommand()}},
		{"Look at runs:", []*cobra.Command{a.runsCommand(), a.statusCommand(), a.logsCommand(), a.eventsCommand(), a.diffCommand(), a.reportCommand(), a.verifyCommand()}},
		{"Steer a run:", []*cobra.Command{a.answerCommand(), a.retryCommand(), a.amendCommand()}},
		{"Decide on parked work:", []*cobra.Command{a.approveCommand(), a.rejectCommand(), a.proposeCommand()}},
		{"Look after the machine:", []*cobra.Command{a.doctorCommand(), a.modelsCommand(), a.gcCommand(), a.workerCommand(), a.brokerCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// Execute runs a tree from [New] on the process's arguments, prints its error,
// and returns the exit code. The first SIGINT, SIGTERM or SIGHUP cancels the
// command's context; a second SIGINT or SIGTERM exits at once.
func Execute(root *cobra.Command) int {
	ctx, release := interruptible(termview.NewScreen(root.ErrOrStderr(), os.Getenv))
	defer release()
	root.SilenceErrors = true
	// Cobra's own errors have no type. They are those from before a command starts.
	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !started:
		err = usagef("%s\nRun `%s --help` for usage.", strings.TrimSpace(err.Error()), cmd.CommandPath())
	case ctx.Err() != nil && !isReported(err):
		err = errInterrupted
	}
	printError(root, err, wantsJSON(root))
	return ExitCode(err)
}

func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		noteStart(child, started)
	}
}

// wantsJSON looks at the raw arguments too, since parsing stops at a bad one.
func wantsJSON(root *cobra.Command) bool {
	parsed, _ := root.PersistentFlags().GetBool("json")
	return parsed || slices.ContainsFunc(os.Args[1:], func(arg string) bool {
		value, ok := strings.CutPrefix(arg, "--json=")
		on, _ := strconv.ParseBool(value)
		return arg == "--json" || ok && on
	})
}

func interruptible(stderr termview.Screen) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sig := range signals {
			if ctx.Err() != nil && sig != syscall.SIGHUP {
				if stderr.Terminal {
					fmt.Fprintln(stderr.W, "\x1b[?25h") // the live view hides the cursor
				}
				os.Exit(exitInterrupted)
			}
			cancel()
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		<-done
		cancel()
	}
}
