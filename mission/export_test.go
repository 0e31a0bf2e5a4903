package mission

import (
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/swarm/job"
)

// WithBackend returns cfg with a simulated repository and runner.
func WithBackend(cfg Config, store repo.Store, runner job.Runner) Config {
	cfg.backend = func() (repo.Store, job.Runner) { return store, runner }
	return cfg
}
