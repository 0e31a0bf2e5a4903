package setup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/swarm/temporal"
)

// TemporalKeyVar is the variable that holds the API key of a fleet's server, if it has one.
const TemporalKeyVar = "MUSTER_TEMPORAL_API_KEY"

// Fleet says where the task queue is that joins runs to workers.
type Fleet struct {
	// Address is the Temporal server's host:port.
	Address string
	// Namespace defaults to "default", and Queue to "muster".
	Namespace, Queue string
	// TLS is implied by an API key, and by any of the files below.
	TLS bool
	// CA is a PEM file of the authorities to trust. The default is the machine's.
	CA string
	// Cert and Key are the PEM files of the client's certificate.
	Cert, Key string
}

// tlsConfig returns nil if nothing asks for TLS.
func (f Fleet) tlsConfig() (*tls.Config, error) {
	if !f.TLS && f.CA+f.Cert+f.Key == "" {
		return nil, nil
	}
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, invalid.Errorf("--temporal-ca: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, invalid.Errorf("--temporal-ca: %s holds no PEM certificate", f.CA)
		}
	}
	if (f.Cert == "") != (f.Key == "") {
		return nil, invalid.Errorf("--temporal-cert and --temporal-key go together")
	}
	if f.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, invalid.Errorf("--temporal-cert and --temporal-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

// dial connects with cfg, once f has filled it in.
func (f Fleet) dial(ctx context.Context, env []string, cfg temporal.Config) (client *temporal.Client, err error) {
	if f.Address == "" {
		return nil, invalid.Errorf("give --temporal, the server's host:port")
	}
	cfg.Address = f.Address
	cfg.Namespace = f.Namespace
	cfg.TaskQueue = f.Queue
	cfg.APIKey = strings.TrimSpace(text.Getenv(env, TemporalKeyVar))
	cfg.TLS, err = f.tlsConfig()
	if err != nil {
		return nil, err
	}
	client, err = temporal.Dial(ctx, cfg)
	return client, markBadSettings(err)
}

func markBadSettings(err error) error {
	if errors.Is(err, temporal.ErrConfig) {
		return invalid.Wrap(err)
	}
	return err
}

// Worker runs the jobs of runs on other machines, as `muster worker` does.
type Worker struct {
	// Config is the machine. Its folders, Env, Sandbox, Credentials and Providers
	// count, and an Agent of the caller's own serves the jobs that name it.
	Config mission.Config
	// Slots is how many jobs run at once. The default is the number of CPUs.
	Slots int
	// Log, if set, is told of each job.
	Log *slog.Logger

	options Options
}

// WorkerFromEnv returns a worker for o.Fleet. Of the other options it uses
// StateDir, Broker, AgentEnv and AgentFiles. It connects to nothing yet.
func WorkerFromEnv(o Options) (*Worker, error) {
	if err := o.checkGrant(); err != nil {
		return nil, err
	}
	cfg, err := o.machineFromEnv()
	if err != nil {
		return nil, err
	}
	keys, brokered, err := o.keys(cfg.Env)
	if err != nil {
		return nil, err
	}
	cfg.Providers = source(keys, brokered)
	cfg.FilesDir = "."
	return &Worker{Config: cfg, options: o}, nil
}

// Run takes jobs until ctx is done, and returns nil once it has finished those that it has.
func (w *Worker) Run(ctx context.Context) error {
	cfg := w.Config
	from, err := w.options.agentsConfig(cfg.Env)
	if err != nil {
		return err
	}
	client, err := w.options.Fleet.dial(ctx, cfg.Env, temporal.Config{Log: w.Log})
	if err != nil {
		return err
	}
	defer client.Close()
	return markBadSettings(client.Work(ctx, temporal.WorkerConfig{
		Slots: w.Slots, StateDir: cfg.StateDir, BuildCacheDir: cfg.BuildCacheDir, Env: cfg.Env, FilesDir: cfg.FilesDir,
		Sandbox: cfg.Sandbox, Credentials: cfg.Credentials, Providers: cfg.Providers,
		Agents: func(name string) (agent.Agent, error) {
			if cfg.Agent != nil && cfg.Agent.Profile().Name == name {
				return cfg.Agent, nil
			}
			return agents.New(context.WithoutCancel(ctx), name, from) // a job that drains may still ask
		},
	}))
}
