package setup

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ledger/postgres"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/swarm/temporal"
)

// Options are the choices that [FromEnv] does not make by itself. The zero
// value is `muster run` with no flag.
type Options struct {
	// StateDir holds runs, checkouts and caches. The default is that of [mission.FromEnv].
	StateDir string
	// Ledger is the URL of a PostgreSQL database. The default is
	// $MUSTER_LEDGER, or else files in StateDir.
	Ledger string

	// Repo, Base and Resume are those of [mission.Config]. A new run's Repo
	// defaults to the working directory.
	Repo, Base, Resume string
	// Amend names a run to take over; see [mission.Amendment].
	Amend string
	// Broker is the URL of a broker of credentials and keys, whose token is in
	// $MUSTER_BROKER_TOKEN. The default is $MUSTER_BROKER.
	Broker string
	// Project is the broker's id for the repository and its owner, in place of Repo.
	Project string

	// Models is the path of a models file. The default is the built-in models that have a key.
	Models string
	// Agent is builtin, claude, codex, acp:CMD or exec:CMD. The default is
	// builtin, or with no model an agent program that is logged in.
	Agent string
	// AgentEnv and AgentFiles name the variables and paths that an exec: or acp: agent gets.
	AgentEnv, AgentFiles []string
	// Council is "auto", the default, or "rules" to ask no model and so let T3 units land unread.
	Council string

	// Notify is the URL of a webhook for the diffs of T2 units, questions and parks, or [NoWebhook].
	// The default is $MUSTER_NOTIFY.
	Notify string
	// Fleet, if set, runs the jobs on other machines.
	Fleet Fleet
	// Waiting is told, each time it happens, that no worker of the fleet is listening.
	Waiting func(message string)
}

// FromEnv returns the Config that `muster run` would use, but for its goal and
// its limits. Change any field before the run. release closes the connections
// that it opened: call it once the Config is no longer used, unless there is an error.
func FromEnv(ctx context.Context, o Options) (cfg mission.Config, release func(), err error) {
	cfg, closeLedger, err := StorageFromEnv(ctx, o)
	if err != nil {
		return cfg, nil, err
	}
	defer func() {
		if err != nil {
			closeLedger()
		}
	}()
	if err := o.chooseRepo(ctx, &cfg); err != nil {
		return cfg, nil, err
	}
	if err := o.chooseAgent(ctx, &cfg); err != nil {
		return cfg, nil, err
	}
	if err := notifyTo(&cfg, cmp.Or(o.Notify, text.Getenv(cfg.Env, NotifyVar), NoWebhook)); err != nil {
		return cfg, nil, err
	}
	if o.Fleet == (Fleet{}) {
		return cfg, closeLedger, nil
	}
	client, err := o.Fleet.dial(ctx, cfg.Env, temporal.Config{Waiting: o.Waiting})
	if err != nil {
		return cfg, nil, err
	}
	cfg.Runner = client.Runner
	return cfg, func() {
		client.Close()
		closeLedger()
	}, nil
}

// StorageFromEnv is the part of [FromEnv] that [mission.Open] needs: where runs
// are kept, and how their repositories are reached. It uses only StateDir,
// Ledger and Broker, and looks for no model or agent.
func StorageFromEnv(ctx context.Context, o Options) (cfg mission.Config, release func(), err error) {
	cfg, err = o.machineFromEnv()
	if err != nil {
		return cfg, nil, err
	}
	url := cmp.Or(o.Ledger, text.Getenv(cfg.Env, "MUSTER_LEDGER"))
	if url == "" {
		return cfg, func() {}, nil
	}
	store, err := postgres.Open(ctx, url)
	if err != nil && postgres.CleanURL(url) == "" {
		return cfg, nil, invalid.Wrap(err)
	}
	if err != nil {
		return cfg, nil, err
	}
	cfg.Ledger = store
	cfg.Portable = true
	return cfg, func() { _ = store.Close() }, nil
}

// StateDirFromEnv returns the absolute path of the state dir that [FromEnv] would use.
func StateDirFromEnv(o Options) (string, error) {
	dir := cmp.Or(o.StateDir, mission.FromEnv().StateDir)
	if dir == "" {
		return "", invalid.Errorf("there is no home folder to keep runs in: give --state-dir, or set MUSTER_STATE_DIR")
	}
	return filepath.Abs(dir)
}

// machineFromEnv returns what a run and a worker both start from.
func (o Options) machineFromEnv() (cfg mission.Config, err error) {
	cfg = mission.FromEnv()
	cfg.StateDir, err = StateDirFromEnv(o)
	if err != nil {
		return cfg, err
	}
	cfg.Credentials, err = o.credentials(cfg.Env)
	return cfg, err
}
