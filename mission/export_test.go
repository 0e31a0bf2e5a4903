package mission

import (
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/swarm/job"
)

// WithBackend returns cfg with a simulated repository and runner.
func WithBackend(cfg Config, store interface {
	repo.Objects
	repo.Store
}, runner job.Runner) Config {
	cfg.backend = func() (repo.Repo, job.Runner) { return repo.Repo{Objects: store, Store: store}, runner }
	return cfg
}
