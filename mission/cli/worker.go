package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission/setup"
)

// addFleetFlags says where the task queue is, for `run` and for `worker`.
func addFleetFlags(cmd *cobra.Command, f *setup.Fleet, purpose string) {
	flags := cmd.Flags()
	flags.StringVar(&f.Address, "temporal", "", purpose+", with $"+setup.TemporalKeyVar+" if it is set")
	flags.StringVar(&f.Namespace, "temporal-namespace", "", "Temporal `namespace` (default \"default\")")
	flags.StringVar(&f.Queue, "temporal-queue", "", "Temporal task `queue` (default \"muster\")")
	flags.BoolVar(&f.TLS, "temporal-tls", false, "connect with TLS, as an API key or any of the next three flags also does")
	flags.StringVar(&f.CA, "temporal-ca", "", "PEM `file` of the authorities to trust (default the machine's)")
	flags.StringVar(&f.Cert, "temporal-cert", "", "PEM `file` of the client's certificate")
	flags.StringVar(&f.Key, "temporal-key", "", "PEM `file` of that certificate's key")
}

// workFlags are those of `worker`.
type workFlags struct {
	options           setup.Options
	slots             int
	filesDir, sandbox string
}

func (a *app) workerCommand() *cobra.Command {
	var f workFlags
	cmd := &cobra.Command{
		Use:   "worker --temporal HOST:PORT",
		Short: "Run the jobs of runs on other machines",
		Long: `Run the jobs that runs with --temporal send to the task queue.

A worker uses its own git credentials, model keys and variables for whatever the
queue tells it to do. Whoever can write to the queue must be trusted with them.

On SIGTERM or Ctrl-C it finishes the jobs that it has, and exits. On a second,
it exits at once and those jobs are lost.`,
		Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error { return a.work(ctx, f) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	addFleetFlags(cmd, &f.options.Fleet, "the Temporal server's `host:port`")
	flags.IntVar(&f.slots, "slots", 0, "most jobs at once (default the CPUs)")
	flags.StringVar(&f.filesDir, "files-dir", ".", "`folder` of the files that a plan's access names")
	flags.StringArrayVar(&f.options.AgentEnv, "agent-env", nil, "hand an exec: or acp: agent the variable with this `name`")
	flags.StringArrayVar(&f.options.AgentFiles, "agent-file", nil, "hand an exec: or acp: agent this `path`, such as its login")
	addSandboxFlag(cmd, &f.sandbox)
	a.broker.add(cmd)
	return cmd
}

func (a *app) work(ctx context.Context, f workFlags) error {
	f.options.StateDir = a.stateDir
	f.options.Broker = a.broker.url
	w, err := setup.WorkerFromEnv(f.options)
	if err != nil {
		return err
	}
	w.Slots = f.slots
	w.Config.Sandbox = f.sandbox
	w.Config.FilesDir = f.filesDir
	w.Log = slog.New(slog.NewTextHandler(a.log.W, nil))
	if a.json {
		w.Log = slog.New(slog.NewJSONHandler(a.log.W, nil))
	}
	if err := a.configure(ctx, &w.Config); err != nil {
		return err
	}
	if err := w.Run(ctx); err != nil {
		return err
	}
	return a.print(map[string]string{"status": "drained"}, func() {})
}
