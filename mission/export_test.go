package mission

import (
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/swarm/job"
)

// WithBackend returns cfg with a simulated repository and runner.
func WithBackend(cfg Config, repo engine.Repo, runner job.Runner) Config {
	cfg.backend = func() (engine.Repo, job.Runner) { return repo, runner }
	return cfg
}
