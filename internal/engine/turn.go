package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// turn is one agent's part in an attempt. An attempt has one, or one for each candidate.
type turn struct {
	w     *worker
	route route
	// racer counts from 1 in a race, and is otherwise 0.
	racer int
	// kept is what the agent starts from, and unfinished says that it was stopped there.
	kept       event.Change
	unfinished bool
	conflicts  []string
	// setupFailure is set if the agent starts without the setup, as that fails on kept.
	setupFailure string

	// These say how it ended.
	model  string
	result job.Result
	err    error
}

// runAgents has the agent work on the kept change, and returns the turn that counts.
func (w *worker) runAgents(ctx context.Context, ladder tier.Ladder, kept event.Change, conflicts []string) *turn {
	models := []tier.Model{ladder.Model(w.task.Number)}
	// Without a red proof the laziest would win. To resolve a conflict takes no race.
	if w.unit.Candidates > 1 && ladder.StrongProof && !w.plan.Kept.Intact {
		models = ladder.Racers(w.task.Number, w.unit.Candidates)
	}
	turns := make([]*turn, len(models))
	for i, m := range models {
		turns[i] = &turn{w: w, route: routeOf(ladder, m), kept: kept, unfinished: w.plan.Kept.Unfinished, conflicts: conflicts}
	}
	if len(turns) > 1 {
		return w.race(ctx, turns)
	}
	turns[0].run(ctx)
	return turns[0]
}

// race returns the first turn whose change passes, and stops the others. If none
// does, it returns one that asks, or else the one that has most to go on from.
func (w *worker) race(ctx context.Context, turns []*turn) *turn {
	racing, stop := context.WithCancel(ctx)
	defer stop()
	passed := make(chan *turn, len(turns))
	var all sync.WaitGroup
	for i, t := range turns {
		t.racer = i + 1
		all.Go(func() {
			t.run(racing)
			if t.passes(racing) {
				passed <- t
				stop()
			}
		})
	}
	all.Wait()
	if len(passed) > 0 {
		return <-passed
	}
	best := slices.MaxFunc(turns, func(a, b *turn) int { return a.worth() - b.worth() })
	if best.err != nil && best.unfinished {
		if err := w.recordUnfinished(ctx, best.kept); err != nil {
			best.err = err
		}
	}
	return best
}

// passes reports whether a finished racer's change would land. The racer does not
// see the verdict, so no proof need be left out.
func (t *turn) passes(ctx context.Context) bool {
	if t.err != nil || t.result.SetupFailed || t.result.Tree == "" {
		return false
	}
	change, err := t.w.changeOf(ctx, t.result)
	if err != nil || change.Empty() || change.Asks {
		return false
	}
	verdict, err := t.w.check(ctx, change, true)
	return err == nil && verdict.Passed // if it counts, the usual gates meet the error again
}

func (t *turn) worth() int {
	switch {
	case t.err == nil && t.result.Objection != "":
		return 4
	case t.err == nil && t.result.Commit != t.result.From:
		return 3
	case t.err != nil && t.unfinished:
		return 2
	case t.err == nil:
		return 1
	}
	return 0
}

func (t *turn) run(ctx context.Context) {
	t.result, t.err = t.withAnyModel(ctx)
	if t.err != nil || !t.result.SetupFailed || t.kept.Empty() {
		return
	}
	sound, err := t.w.x.isSound(ctx, t.kept.From)
	if !sound || err != nil {
		t.err = err
		return
	}
	// Only the agent can mend its change, so it starts without the setup.
	t.setupFailure = t.result.Failure + "\n" + t.result.Output
	t.result, t.err = t.withAnyModel(ctx)
}

func (t *turn) withAnyModel(ctx context.Context) (job.Result, error) {
	return t.w.x.engine.withFallback(ctx, t.w.unit.ID.Work(), t.route, func(m tier.Model) (job.Result, error) { return t.withModel(ctx, m) })
}

// withModel runs the agent. Whatever stops it, its files are kept, and the next start has them.
func (t *turn) withModel(ctx context.Context, m tier.Model) (job.Result, error) {
	t.model = m.ID
	for starts := 1; ; starts++ {
		c, err := t.call(ctx, m)
		if err == nil {
			err = t.w.announce(ctx, m.ID)
		}
		if err != nil {
			return job.Result{}, err
		}
		result, stopped := t.w.x.engine.jobs.run(ctx, c)
		if stopped == nil || result.Tree == "" || result.Commit == result.From {
			return result, stopped
		}
		if err := t.keepUnfinished(ctx, result); err != nil {
			return result, err
		}
		if starts == infraTries || ctx.Err() != nil || !mayStartAgain(c.job, stopped) {
			return result, stopped
		}
	}
}

func (t *turn) keepUnfinished(ctx context.Context, result job.Result) (err error) {
	t.kept, err = t.w.changeOf(context.WithoutCancel(ctx), result)
	t.unfinished = true
	if err != nil || t.racer > 0 { // a racer's is recorded only if it is the best
		return err
	}
	return t.w.recordUnfinished(ctx, t.kept)
}

// recordUnfinished records the files of an agent that has not finished, even if ctx is done.
func (w *worker) recordUnfinished(ctx context.Context, change event.Change) error {
	change.Objection = ""
	change.Asks = false
	return w.recordWorked(context.WithoutCancel(ctx), event.Worked{Change: change, Unfinished: true, Marked: w.marked})
}

// call returns the agent's job. Its id is the same after a kill, and differs for each start with other files.
func (t *turn) call(ctx context.Context, m tier.Model) (call, error) {
	w := t.w
	e := w.x.engine
	c := w.call(t.kept.Snapshot)
	prompt, err := t.instructions(ctx)
	if err != nil {
		return c, err
	}
	c.job.ID += "/" + m.ID
	c.job.Agent = &job.AgentCall{Name: e.profile.Name, Model: m, Prompt: prompt, Proofs: w.unit.Proofs}
	c.heading += " with " + m.ID
	c.agent = e.cfg.Agent
	c.check = w.answerCheck
	if t.racer > 0 {
		c.logSuffix = fmt.Sprintf("/candidate-%d", t.racer)
		c.job.ID += c.logSuffix
	}
	if t.setupFailure != "" {
		c.job.ID += "/no-setup"
		c.job.Setup = job.Setup{}
	}
	if t.unfinished {
		tree, err := e.cfg.Repo.Tree(ctx, t.kept.Snapshot)
		c.job.ID += "/" + string(tree)
		return c, err
	}
	return c, nil
}
