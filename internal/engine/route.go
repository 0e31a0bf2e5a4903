package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/internal/spec"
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
func routeUnit(models tier.Registry, u *spec.Unit, attempt int) (route, error) {
	if u.Local {
		models = models.LocalOnly()
	}
	m, err := firstModel(models, u)
	if err != nil || u.Pinned {
		return route{model: m}, err
	}
	for range (attempt - 1) / 2 {
		if above, ok := models.Above(m.Tier); ok {
			m = above
		}
	}
	return route{m, models}, nil
}

// firstModel returns the model that the unit was compiled with. A run that was
// resumed with other models takes the cheapest of the tier among them, unless the
// unit is pinned or they have none.
func firstModel(models tier.Registry, u *spec.Unit) (tier.Model, error) {
	if m, ok := models.Find(u.Model); ok {
		return m, nil
	}
	if m, err := models.Route(u.Tier); err == nil && !u.Pinned {
		return m, nil
	}
	if m, ok := u.Mission.Models.Find(u.Model); ok {
		return m, nil
	}
	return tier.Model{}, fmt.Errorf("the model %s is not among the run's models", u.Model)
}

// outages remembers which models were unavailable, and when.
type outages struct {
	mu   sync.Mutex
	down map[string]time.Time
}

// candidates lists the models to try in turn, those that were down last.
func (o *outages) candidates(r route) []tier.Model {
	all := []tier.Model{r.model}
	for _, m := range r.models.Ranked(r.model.Tier) {
		if m.ID != r.model.ID {
			all = append(all, m)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	var up, down []tier.Model
	for _, m := range all {
		if time.Since(o.down[m.ID]) < downFor {
			down = append(down, m)
		} else {
			up = append(up, m)
		}
	}
	return append(up, down...)
}

// withFallback calls try with each candidate until one is available.
func (o *outages) withFallback(ctx context.Context, r route, try func(tier.Model) (job.Result, error)) (result job.Result, err error) {
	for _, m := range o.candidates(r) {
		result, err = try(m)
		if !errors.Is(err, model.ErrUnavailable) || ctx.Err() != nil {
			break
		}
		o.note(m)
	}
	return result, err
}

func (o *outages) note(m tier.Model) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.down == nil {
		o.down = map[string]time.Time{}
	}
	o.down[m.ID] = time.Now()
}
