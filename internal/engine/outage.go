package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

const (
	// downFor is how long a model that was unavailable is passed over.
	downFor = 5 * time.Minute
	// The pause before a model that is down is tried again doubles between these.
	firstPause   = 2 * time.Second
	longestPause = time.Minute
)

// outages remembers which models were unavailable and when, and which have answered.
type outages struct {
	down     sync.Map // of model id to time.Time
	answered sync.Map // of model id
}

// inTurn lists the models to try, those that were down last.
func (o *outages) inTurn(r route) []tier.Model {
	all := []tier.Model{r.model}
	for _, m := range r.models.Ranked(r.model.Tier) {
		if m.ID != r.model.ID {
			all = append(all, m)
		}
	}
	var up, down []tier.Model
	for _, m := range all {
		if since, ok := o.down.Load(m.ID); ok && time.Since(since.(time.Time)) < downFor {
			down = append(down, m)
		} else {
			up = append(up, m)
		}
	}
	return append(up, down...)
}

func isUnavailable(err error) bool {
	return errors.Is(err, model.ErrUnavailable) || fault.CauseOf(err) == fault.UsageLimit
}

// hasAnswered tells an outage from a model that was never within reach.
func (e *Engine) hasAnswered(m tier.Model) bool {
	_, answered := e.outages.answered.Load(m.ID)
	return answered || journal.View(e.cfg.Journal, func(s *journal.State) bool { return s.Spending.ByModel[m.ID].Tokens != tier.Usage{} })
}

// withFallback calls try with each model of the route until one is available. If none
// is, it waits for one that is only down, or for a usage limit to end if the run may wait.
func (e *Engine) withFallback(ctx context.Context, task ids.Task, r route, try func(tier.Model) (job.Result, error)) (result job.Result, err error) {
	var giveUp time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		var outage, limit event.Waiting
		for _, m := range e.outages.inTurn(r) {
			result, err = try(m)
			if err == nil {
				e.outages.answered.Store(m.ID, true)
			}
			if !isUnavailable(err) || ctx.Err() != nil {
				return result, err
			}
			e.outages.down.Store(m.ID, time.Now())
			why := event.Waiting{Task: task, Model: m.ID, Reason: text.FirstLine(err.Error()), Until: fault.ResumeAt(err)}
			switch {
			case !why.Until.IsZero() && (limit.Model == "" || why.Until.Before(limit.Until)):
				limit = why
			case fault.CauseOf(err) == fault.Outage && e.hasAnswered(m):
				outage = why
			}
		}
		var failed error
		if outage.Model != "" && giveUp.IsZero() && e.cfg.OutageWait > 0 {
			giveUp = time.Now().Add(e.cfg.OutageWait)
			outage.Until = giveUp
			failed = e.record(ctx, outage)
		}
		switch left := time.Until(giveUp); {
		case failed != nil:
		case outage.Model != "" && left > 0:
			failed = sleep(ctx, min(pause, left))
		case limit.Model != "":
			limit.Stops = !e.cfg.Wait
			failed = e.record(ctx, limit)
			if failed == nil && limit.Stops {
				return result, err
			}
			giveUp = time.Time{}
			failed = errors.Join(failed, sleep(ctx, max(time.Until(limit.Until), pause)))
		default:
			return result, err
		}
		if failed != nil {
			return result, failed
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
