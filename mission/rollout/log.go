package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/internal/invalid"
)

const rolloutLog ledger.Log = "rollout"

const (
	version  = 1
	idPrefix = "rollout-"
)

// IsID reports whether id has the form of a rollout's, which no run's has.
func IsID(id string) bool { return strings.HasPrefix(id, idPrefix) }

func newID() string { return idPrefix + text.NewID() }

// created is the first record. Goal and Contract are digests.
type created struct {
	Version    int      `json:"version"`
	Owner      string   `json:"owner,omitempty"`
	Goal       string   `json:"goal_digest"`
	Contract   string   `json:"contract_digest"`
	PlanDigest string   `json:"plan_digest"`
	Base       string   `json:"base,omitempty"`
	Repos      []string `json:"repos"`
	// HadCredentials says that the list had some, which Repos lack.
	HadCredentials bool `json:"had_credentials,omitempty"`
}

// opened begins the start or a resume.
type opened struct {
	Parallel     int  `json:"parallel"`
	PullRequests bool `json:"pull_requests,omitempty"`
}

// ended says that every repository has had its turn.
type ended struct{}

// started names a repository's run, which may not be stored yet, or ever.
type started struct {
	Repo string `json:"repo"`
	Run  string `json:"run"`
}

// failed is a failure that the repository's run has no record of.
type failed struct {
	Repo   string       `json:"repo"`
	Origin fault.Origin `json:"origin"`
	Error  string       `json:"error"`
}

// published says what the repository's pull request shows.
type published struct {
	Repo   string         `json:"repo"`
	URL    string         `json:"url"`
	Commit string         `json:"commit"`
	Status mission.Status `json:"status"`
}

func (created) Type() string   { return "rollout.created" }
func (opened) Type() string    { return "rollout.opened" }
func (ended) Type() string     { return "rollout.ended" }
func (started) Type() string   { return "repo.started" }
func (failed) Type() string    { return "repo.failed" }
func (published) Type() string { return "repo.published" }

// repoState is what the log says of one repository.
type repoState struct {
	run       string
	published published
	failed    failed
	failedAt  time.Time
}

// state is the fold over a rollout's log.
type state struct {
	created created
	opened  opened
	// unfinishedSince is when the first opening after the last end was, or zero after an end.
	unfinishedSince time.Time
	repos           map[string]repoState
}

func (s *state) apply(rec ledger.Record) error {
	switch rec.Type {
	case created{}.Type():
		return json.Unmarshal(rec.Data, &s.created)
	case opened{}.Type():
		if s.unfinishedSince.IsZero() {
			s.unfinishedSince = rec.Time
		}
		s.opened = opened{}
		return json.Unmarshal(rec.Data, &s.opened)
	case ended{}.Type():
		s.unfinishedSince = time.Time{}
		return nil
	}
	var about started // each of the other records has its Repo, and only this one a Run
	err := json.Unmarshal(rec.Data, &about)
	repo := s.repos[about.Repo]
	repo.failed = failed{}
	switch rec.Type {
	case started{}.Type():
		repo.run = about.Run
	case failed{}.Type():
		repo.failedAt = rec.Time
		err = json.Unmarshal(rec.Data, &repo.failed)
	case published{}.Type():
		err = json.Unmarshal(rec.Data, &repo.published)
	}
	s.repos[about.Repo] = repo
	return err
}

// stored is a rollout in the ledger. Its methods may be called at once.
type stored struct {
	id     string
	owner  string
	ledger ledger.Store
	runs   *mission.Runs
	budget *mission.SharedBudget

	mu    sync.Mutex
	state state
}

// locate does no IO.
func locate(cfg mission.Config, id string) (*stored, error) {
	runs, err := mission.Open(cfg)
	if err != nil {
		return nil, err
	}
	s := &stored{id: id, owner: cfg.Owner, runs: runs, state: state{repos: map[string]repoState{}}}
	s.budget, err = runs.SharedBudget(id)
	if err != nil {
		return nil, err
	}
	s.ledger, err = ledgerOf(cfg)
	return s, err
}

func ledgerOf(cfg mission.Config) (ledger.Store, error) {
	if cfg.Ledger != nil {
		return cfg.Ledger, nil
	}
	dir, err := filepath.Abs(cfg.StateDir)
	return ledger.Dir(rundir.State(dir).Runs()), err
}

// load reads the log. Another owner's rollout is unknown.
func (s *stored) load(ctx context.Context) error {
	s.state = state{repos: map[string]repoState{}}
	for rec, err := range s.ledger.Read(ctx, s.id, rolloutLog, 0) {
		if err != nil {
			return err
		}
		err = s.state.apply(rec)
		if found := s.state.created.Version; found > version {
			return invalid.Errorf("%s has format %d, and this Muster reads up to %d: upgrade it", s.id, found, version)
		}
		if err != nil {
			return fmt.Errorf("%w: record %d of %s: %w", ledger.ErrCorrupt, rec.Seq, s.id, err)
		}
	}
	if c := s.state.created; c.Version == 0 || s.owner != "" && s.owner != c.Owner {
		return invalid.Errorf("%w %q: no such rollout is stored here", mission.ErrUnknownRun, s.id)
	}
	return nil
}

// record appends, even if ctx is done: what has happened is recorded. The
// caller holds the budget, whose lease is the rollout's too.
func (s *stored) record(ctx context.Context, p event.Payload) error {
	entry, err := journal.Entry(p)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	records, err := s.ledger.Append(context.WithoutCancel(ctx), s.id, ledger.Batch{Log: rolloutLog, Entries: []ledger.Entry{entry}})
	if err != nil {
		return fault.Errorf(fault.Infra, "recording %s in %s: %w", p.Type(), s.id, err)
	}
	return s.state.apply(records[0])
}

func (s *stored) repo(repo string) repoState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.repos[repo]
}

// Latest returns the id of the rollout that was started last, to the second. Of
// cfg it uses what [mission.Open] does.
func Latest(ctx context.Context, cfg mission.Config) (string, error) {
	store, err := ledgerOf(cfg)
	if err != nil {
		return "", err
	}
	ids, err := store.Runs(ctx)
	if err != nil {
		return "", err
	}
	for _, id := range slices.Backward(ids) {
		if !IsID(id) {
			continue
		}
		if _, err := open(ctx, cfg, id); !isUnknown(err) {
			return id, err
		}
	}
	return "", invalid.Errorf("%w: there is no rollout yet", mission.ErrUnknownRun)
}

func open(ctx context.Context, cfg mission.Config, id string) (*stored, error) {
	s, err := locate(cfg, id)
	if err != nil {
		return nil, err
	}
	return s, s.load(ctx)
}
