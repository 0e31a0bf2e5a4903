package missiontest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/swarm/job"
)

// scriptedRun follows a script, and keeps what happened.
type scriptedRun struct {
	Script
	stop context.CancelCauseFunc
	// decided holds the tasks that have had their decision. It changes only
	// between resumes.
	decided map[string]bool

	mu       sync.Mutex
	turns    map[string]int
	prompts  map[string][]string
	commands []string
}

func (s *scriptedRun) unscripted(format string, args ...any) error {
	err := fmt.Errorf("%w: %s", ErrUnscripted, fmt.Sprintf(format, args...))
	s.stop(err)
	return err
}

// forUnit looks a unit up by its task id, and then by its name.
func forUnit[T any](entries map[string]T, task string) (T, bool) {
	entry, ok := entries[task]
	if !ok {
		_, name, _ := strings.Cut(task, "/")
		entry, ok = entries[name]
	}
	return entry, ok
}

// turn returns the index in a list of n entries that is next for a key.
func (s *scriptedRun) turn(key string, n int) int {
	s.turns[key]++
	return min(s.turns[key], n) - 1
}

// runner rewrites each job by the script, and has the real runner do it.
type runner struct {
	*scriptedRun
	local job.Runner
}

func (r runner) Run(ctx context.Context, j job.Job, h job.Hooks) (job.Result, error) {
	// A job's id starts with its run and its unit's task.
	parts := strings.Split(j.ID, "/")
	task := strings.Join(parts[1:min(3, len(parts))], "/")
	var err error
	switch {
	case j.Kind == job.KindAsk:
		answer, err := r.answer(j.Agent.Prompt)
		return job.Result{From: j.Commit, Answer: answer}, err
	case j.Agent != nil:
		h.Agent, err = r.work(task, j.Agent.Prompt)
	case j.Kind == job.KindWork:
		j.Command, err = r.command(task, j)
	default:
		j.Command, err = r.standIn(j.Command, j.Access, false)
	}
	if err != nil {
		return job.Result{}, err
	}
	j.Setup.Commands = slices.Clone(j.Setup.Commands)
	for i, command := range j.Setup.Commands {
		j.Setup.Commands[i], err = r.standIn(command, j.Setup.Access, false)
		if err != nil {
			return job.Result{}, err
		}
	}
	j.Access = job.Access{}
	j.Setup.Access = job.Access{}
	return r.local.Run(ctx, j, h)
}

func (s *scriptedRun) command(task string, j job.Job) (string, error) {
	command, err := s.standIn(j.Command, j.Access, s.decided[task])
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.commands = append(s.commands, j.Command)
	}
	return command, err
}

func (s *scriptedRun) standIn(command string, a job.Access, parked bool) (string, error) {
	if other, ok := s.Commands[command]; ok {
		return cmp.Or(other, "true"), nil
	}
	if parked || a.Network || len(a.Env)+len(a.Files) > 0 {
		return "", s.unscripted("%q parks or has access, so it is not run: give it a stand-in in Script.Commands", command)
	}
	return command, nil
}

func (s *scriptedRun) work(task, prompt string) (agent.Agent, error) {
	_, name, _ := strings.Cut(task, "/")
	attempts, _ := forUnit(s.Work, task)
	if len(attempts) == 0 {
		return nil, s.unscripted("the unit %s has a prompt: add Script.Work[%[1]q]", name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prompts[name] = append(s.prompts[name], prompt)
	return scriptedAgent{attempts[s.turn("work "+task, len(attempts))]}, nil
}

func (s *scriptedRun) answer(prompt string) (string, error) {
	question := engine.QuestionIn(prompt)
	pieces := slices.SortedFunc(maps.Keys(s.Answers), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, piece := range pieces {
		if strings.Contains(question, piece) {
			return s.Answers[piece], nil
		}
	}
	return "", s.unscripted("no key of Script.Answers is part of the question %.200q", question)
}

// scriptedAgent is an agent that does one attempt.
type scriptedAgent struct{ Work }

func (scriptedAgent) Profile() agent.Profile { return agent.Profile{Name: "script"} }

func (a scriptedAgent) Run(_ context.Context, t agent.Task) (agent.Result, error) {
	return agent.Result{}, a.apply(t.Dir)
}

// scriptedMember is the council's one member beside its rules.
type scriptedMember struct{ *scriptedRun }

// Seat has room for any diff, so that a review is one question.
func (scriptedMember) Seat() council.Seat {
	return council.Seat{Name: "script", Local: true, MaxBytes: 1 << 30}
}

func (s scriptedMember) Vote(_ context.Context, q council.Question) (council.Vote, error) {
	vote := s.PlanVote
	if q.Pack.Diff != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		unit := q.Pack.Units[0].ID
		vote = council.Vote{}
		if len(s.DiffVotes[unit]) > 0 {
			vote = s.DiffVotes[unit][s.turn("vote "+unit, len(s.DiffVotes[unit]))]
		}
	}
	return council.Vote{Verdict: cmp.Or(vote.Verdict, council.Go), Reason: cmp.Or(vote.Reason, "as scripted")}, nil
}
