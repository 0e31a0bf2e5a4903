package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

// Site is where the jobs of a run are done. It is all that running proofs needs.
type Site struct {
	Run    event.Created
	Repo   repo.Repo
	Runner job.Runner
	// Parallel bounds the workers that run at once, and the proofs.
	Parallel int
	// Unconfined says that no sandbox keeps the jobs apart.
	Unconfined bool
	// Dir gets the logs. Empty keeps none.
	Dir rundir.Run
	// Activity, if set, is told what a job is doing. The unit of a guard or a question is empty.
	Activity func(unit ids.Unit, action string)
}

// infraTries is how often a job is started before an infra failure stands.
const infraTries = 3

// jobs runs the commands and agents of a run.
type jobs struct {
	site Site
	// book is nil where no agent runs.
	book *budget.Book
	// knownGood returns a commit on which setup is expected to work.
	knownGood func() ids.Commit
	// process tells this process's jobs from those of the run's earlier ones.
	process string
	count   atomic.Int64
}

func newJobs(site Site, knownGood func() ids.Commit) *jobs {
	return &jobs{site: site, knownGood: knownGood, process: rand.Text()[:8]}
}

// call is a job, and where it is logged and booked.
type call struct {
	job     job.Job
	task    ids.Task
	heading string
	// logSuffix gives a job that runs beside others of its task a log of its own.
	logSuffix string
	// logPass has it logged even if it passes in silence.
	logPass bool
	agent   agent.Agent
	check   func(context.Context, job.Result) (job.Verdict, error)
}

// newID returns a job id that no process has used.
func (j *jobs) newID(task ids.Task) string {
	return fmt.Sprintf("%s/%s-%d", task, j.process, j.count.Add(1))
}

// run runs a job. An infra failure is tried again, and costs no attempt. So a
// result with SetupFailed is one that the job's commit is to blame for.
func (j *jobs) run(ctx context.Context, c call) (job.Result, error) {
	run := j.site.Run
	c.job.Run = run.Run
	c.job.Repo = run.Repo
	c.job.Owner = run.Owner
	c.job.Base = workspace.Branch{Name: run.BaseBranch, Commit: string(run.Base)}
	c.job.Env = append(c.job.Env, "MUSTER_BASE="+string(run.Base))
	starts := &starts{jobs: j, call: c}
	var result job.Result
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		result, err = starts.next(ctx)
		if err == nil && result.SetupFailed {
			result, err = j.judgeSetup(ctx, starts, result)
		}
		// An agent that has got somewhere is started again by its worker, from there.
		gotSomewhere := c.job.Agent != nil && result.Tree != "" && result.Commit != result.From
		if err != nil && (gotSomewhere || !mayStartAgain(c.job, err)) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxTries(infraTries), backoff.WithMaxElapsedTime(0),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 4, MaxInterval: time.Second}))
	return result, err
}

func mayStartAgain(j job.Job, err error) bool {
	// The model client has its own retries, and a panic would only repeat.
	if fault.OriginOf(err) != fault.Infra || isUnavailable(err) || errors.Is(err, fault.ErrPanic) {
		return false
	}
	// An effect may have happened, unless it never got past its setup.
	return !j.Effect || fault.CauseOf(err) == fault.Setup
}

// starts gives each start of one call an id of its own.
type starts struct {
	jobs *jobs
	call call
	made int
}

// next starts the job once more. A resume walks the same ids to find the start
// that is in flight, and passes over those that had failed before it.
func (s *starts) next(ctx context.Context) (job.Result, error) {
	for {
		c := s.call
		c.job.ID = s.jobs.site.Run.Run + "/" + c.job.ID
		if s.made > 0 {
			c.job.ID += fmt.Sprintf("/retry-%d", s.made)
		}
		s.made++
		result, err := s.jobs.start(ctx, c)
		if !errors.Is(err, job.ErrEarlier) || c.job.Effect {
			return result, err
		}
	}
}

func (j *jobs) start(ctx context.Context, c call) (result job.Result, err error) {
	defer fault.Recover(&err, "the job runner")
	hooks := job.Hooks{Agent: c.agent, Check: c.check}
	if j.book != nil {
		account := j.book.Account(c.task)
		defer account.Close()
		hooks.Meter = account
	}
	if j.site.Dir != "" {
		log := j.site.Dir.Log(string(c.task)+c.logSuffix, c.heading)
		defer log.Close()
		defer func() {
			// That an agent has ended says nothing of its work.
			if err == nil && (result.Failure != "" || c.job.Kind == job.KindProof) {
				log.End(result.Failure, c.logPass)
			}
		}()
		hooks.Log = log
	}
	if tell := j.site.Activity; tell != nil {
		unit := c.task.Unit()
		hooks.Progress = func(action string) { tell(unit, action) }
	}
	return j.site.Runner.Run(ctx, c.job, hooks)
}

// registryDown is how package managers report a server that is there but failing.
// A commit that adds a dependency meets it when no other commit does, since the
// others' downloads are cached.
var registryDown = regexp.MustCompile(`(?i)\b(50[234] (bad gateway|service unavailable|gateway time-?out)|429 too many requests|` +
	`(code|errno|read|connect) (E50[234]|E429|ECONNRESET|ETIMEDOUT)|(status|status code:?|http error|got|fetch)[ _](50[234]|429)|too many (50[234]|429) error)\b`)

// judgeSetup decides whose failure a setup's is. It is the commit's only if setup
// works, now, on the commit before the change, and then fails on this one again.
func (j *jobs) judgeSetup(ctx context.Context, s *starts, failed job.Result) (job.Result, error) {
	good := j.knownGood()
	own := s.call.job
	if own.Effect || ids.Commit(own.Commit) == good {
		return failed, setupOutage(failed)
	}
	if sign := registryDown.FindString(failed.Output); sign != "" {
		// A compiler may only be quoting the change.
		diff, err := j.site.Repo.Diff(ctx, good, ids.Commit(own.Commit))
		if err != nil {
			return failed, err
		}
		if !strings.Contains(diff, sign) {
			return failed, setupOutage(failed)
		}
	}
	reference := s.call
	reference.heading = "setup, on the last checked commit " + good.Short()
	reference.job.ID = j.site.Run.Run + "/" + j.newID(reference.task)
	reference.job.Kind = job.KindSetup
	reference.job.Commit = string(good)
	reference.job.Command = ""
	reference.job.Agent = nil
	reference.job.Clean = true
	// No earlier run of setup had this constant, so none can stand in for this one.
	reference.job.Constants = map[string]string{"MUSTER_JOB": reference.job.ID}
	maps.Copy(reference.job.Constants, own.Constants)
	before, err := j.start(ctx, reference)
	if err != nil {
		return failed, err
	}
	if before.SetupFailed {
		return failed, setupOutage(failed)
	}
	return s.next(ctx)
}

func setupOutage(failed job.Result) error {
	return fault.Because(fault.Setup, fault.Errorf(fault.Infra,
		"%s, through no change of this run: resume once what it needs is back, or mend the plan's setup\n%s", failed.Failure, failed.Output))
}
