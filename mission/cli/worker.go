package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/swarm/temporal"
)

const temporalKeyVar = "MUSTER_TEMPORAL_API_KEY"

// fleetFlags say where the task queue is, for `run` and for `worker`.
type fleetFlags struct {
	address, namespace, queue string
	tls                       bool
	ca, cert, key             string
}

func (f *fleetFlags) add(cmd *cobra.Command, purpose string) {
	flags := cmd.Flags()
	flags.StringVar(&f.address, "temporal", "", purpose+", with $"+temporalKeyVar+" if it is set")
	flags.StringVar(&f.namespace, "temporal-namespace", "", "Temporal `namespace` (default \"default\")")
	flags.StringVar(&f.queue, "temporal-queue", "", "Temporal task `queue` (default \"muster\")")
	flags.BoolVar(&f.tls, "temporal-tls", false, "connect with TLS, as an API key or any of the next three flags also does")
	flags.StringVar(&f.ca, "temporal-ca", "", "PEM `file` of the authorities to trust (default the machine's)")
	flags.StringVar(&f.cert, "temporal-cert", "", "PEM `file` of the client's certificate")
	flags.StringVar(&f.key, "temporal-key", "", "PEM `file` of that certificate's key")
}

// tlsConfig returns nil if no flag asks for TLS.
func (f fleetFlags) tlsConfig() (cfg *tls.Config, err error) {
	if f.tls || f.ca+f.cert+f.key != "" {
		cfg = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if f.ca != "" {
		pem, err := os.ReadFile(f.ca)
		if err != nil {
			return nil, usagef("--temporal-ca: %w", err)
		}
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usagef("--temporal-ca: %s holds no PEM certificate", f.ca)
		}
	}
	if (f.cert == "") != (f.key == "") {
		return nil, usagef("--temporal-cert and --temporal-key go together")
	}
	if f.cert != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return nil, usagef("--temporal-cert and --temporal-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

// dialFleet connects with cfg, once the flags have filled it in.
func (a *app) dialFleet(ctx context.Context, f fleetFlags, cfg temporal.Config) (_ *temporal.Client, err error) {
	if f.address == "" {
		return nil, usagef("give --temporal, the server's host:port")
	}
	cfg.Address, cfg.Namespace, cfg.TaskQueue, cfg.APIKey = f.address, f.namespace, f.queue, strings.TrimSpace(os.Getenv(temporalKeyVar))
	if cfg.TLS, err = f.tlsConfig(); err != nil {
		return nil, err
	}
	client, err := temporal.Dial(ctx, cfg)
	if err != nil {
		return nil, badSettings(err)
	}
	a.closers = append(a.closers, client.Close)
	return client, nil
}

func badSettings(err error) error {
	if errors.Is(err, temporal.ErrConfig) {
		return usage(err)
	}
	return err
}

// useFleet sends a run's jobs to the fleet, if its flags name one.
func (a *app) useFleet(ctx context.Context, f *runFlags, progress *termview.Progress, cfg *mission.Config) error {
	if f.fleet == (fleetFlags{}) || f.dryRun {
		return nil
	}
	client, err := a.dialFleet(ctx, f.fleet, temporal.Config{Waiting: func(msg string) {
		progress.Printf("%s To start one: %s worker --temporal %s", msg, a.Name, f.fleet.address)
	}})
	if err == nil {
		cfg.Runner = client.Runner
	}
	return err
}

func (a *app) workerCommand() *cobra.Command {
	var (
		fleet fleetFlags
		cfg   temporal.WorkerConfig
		grant agent.Grant
	)
	cmd := &cobra.Command{
		Use:   "worker --temporal HOST:PORT",
		Short: "Run the jobs of runs on other machines",
		Long: `Run the jobs that runs with --temporal send to the task queue.

A worker uses its own git credentials, model keys and variables for whatever the
queue tells it to do. Whoever can write to the queue must be trusted with them.

On SIGTERM or Ctrl-C it finishes the jobs that it has, and exits. On a second,
it exits at once and those jobs are lost.`,
		Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error { return a.work(ctx, fleet, cfg, grant) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	fleet.add(cmd, "the Temporal server's `host:port`")
	flags.IntVar(&cfg.Slots, "slots", 0, "most jobs at once (default the CPUs)")
	flags.StringVar(&cfg.FilesDir, "files-dir", ".", "`folder` of the files that a plan's access names")
	flags.StringArrayVar(&grant.Env, "agent-env", nil, "hand an exec: or acp: agent the variable with this `name`")
	flags.StringArrayVar(&grant.Files, "agent-file", nil, "hand an exec: or acp: agent this `path`, such as its login")
	addSandboxFlag(cmd, &cfg.Sandbox)
	a.broker.add(cmd)
	return cmd
}

func (a *app) work(ctx context.Context, fleet fleetFlags, cfg temporal.WorkerConfig, grant agent.Grant) (err error) {
	// Any job may name a command as its agent.
	if err := (workerFlags{agent: "exec:", council: "auto", env: grant.Env, files: grant.Files}).check(); err != nil {
		return err
	}
	machine := mission.FromEnv()
	if machine.StateDir, err = a.state(); err != nil {
		return err
	}
	if machine.Credentials, err = a.credentials(machine.Env); err != nil {
		return err
	}
	keys, brokered, err := a.keys(machine.Env)
	if err != nil {
		return err
	}
	machine.Providers, machine.Sandbox, machine.FilesDir = providers.New(keys), cfg.Sandbox, cfg.FilesDir
	if err := a.configure(ctx, &machine); err != nil {
		return err
	}
	from := agents.Config{Env: machine.Env, Grant: grant}
	if brokered {
		from.Keys = keys
	}
	cfg.StateDir, cfg.BuildCacheDir, cfg.Env, cfg.FilesDir = machine.StateDir, machine.BuildCacheDir, machine.Env, machine.FilesDir
	cfg.Sandbox, cfg.Credentials, cfg.Providers = machine.Sandbox, machine.Credentials, machine.Providers
	cfg.Agents = func(name string) (agent.Agent, error) {
		if own := machine.Agent; own != nil && own.Profile().Name == name {
			return own, nil
		}
		return agents.New(context.WithoutCancel(ctx), name, from) // a job that drains may still ask
	}
	var log slog.Handler = slog.NewTextHandler(a.log.W, nil)
	if a.json {
		log = slog.NewJSONHandler(a.log.W, nil)
	}
	client, err := a.dialFleet(ctx, fleet, temporal.Config{Log: slog.New(log)})
	if err != nil {
		return err
	}
	if err := client.Work(ctx, cfg); err != nil {
		return badSettings(err)
	}
	return a.print(map[string]string{"status": "drained"}, func() {})
}
