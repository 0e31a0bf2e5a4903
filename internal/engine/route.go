package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// downFor is how long a model that was unavailable is passed over.
const downFor = 5 * time.Minute

// route is the model that work starts with, and how it may change.
type route struct {
	model  tier.Model
	models tier.Registry // to fall back on; none if pinned
}

// routeUnit returns the route of a unit's attempt. Every second failure moves
// it up a tier.
func (e *Engine) routeUnit(u *Unit, attempt int) (route, error) {
	models := e.cfg.Models
	if u.Args.Local {
		models = models.LocalOnly()
	}
	m, ok := models.Find(u.Task.Model)
	if !ok {
		// The run was resumed with other models than it was compiled with.
		var err error
		if m, err = models.Route(u.Task.Tier); err != nil || u.Args.Pinned {
			if m, ok = u.mission.models.Find(u.Task.Model); !ok {
				return route{}, fmt.Errorf("the model %s is not among the run's models", u.Task.Model)
			}
		}
	}
	if u.Args.Pinned {
		return route{model: m}, nil
	}
	for range (attempt - 1) / 2 {
		if above, ok := models.Above(m.Tier); ok {
			m = above
		}
	}
	return route{m, models}, nil
}

// candidates lists the models to try in turn, those that were down last.
func (e *Engine) candidates(r route) []tier.Model {
	all := []tier.Model{r.model}
	for _, m := range r.models.Ranked(r.model.Tier) {
		if m.ID != r.model.ID {
			all = append(all, m)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var up, down []tier.Model
	for _, m := range all {
		if time.Since(e.down[m.ID]) < downFor {
			down = append(down, m)
		} else {
			up = append(up, m)
		}
	}
	return append(up, down...)
}

// withFallback calls try with each candidate until one is available.
func (e *Engine) withFallback(ctx context.Context, r route, try func(tier.Model) (job.Result, error)) (result job.Result, err error) {
	for _, m := range e.candidates(r) {
		if result, err = try(m); !errors.Is(err, model.ErrUnavailable) || ctx.Err() != nil {
			break
		}
		e.mu.Lock()
		e.down[m.ID] = time.Now()
		e.mu.Unlock()
	}
	return result, err
}
