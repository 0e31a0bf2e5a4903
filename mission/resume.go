package mission

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
)

// resume takes over a stored run, if it is the one that the caller describes.
func (s *session) resume(ctx context.Context) (err error) {
	cfg, run := s.cfg, s.cfg.Resume
	if s.meta, err = (&Runs{cfg}).meta(ctx, run); err != nil {
		return err
	}
	s.dir = cfg.layout().Run(run)
	if err := s.lease(ctx, run); err != nil {
		return err
	}
	state := journal.View(s.journal, func(s *journal.State) journal.State { return *s })
	if state.Successor != "" {
		if _, err := (&Runs{cfg}).meta(ctx, state.Successor); errors.Is(err, ErrUnknownRun) {
			return cutShortError(state.Successor, run)
		}
		return closedError(run, state.Successor)
	}
	if n := len(s.meta.Ancestors); n > 0 && !state.Inherited {
		return cutShortError(run, s.meta.Ancestors[n-1])
	}
	var differ []string
	for what, same := range map[string]bool{
		"goal": cfg.Goal == s.meta.Goal, "contract": cfg.Contract == s.meta.Contract, "plan": cfg.PlanDigest == s.meta.PlanDigest,
		"base": cfg.Base == "" || cfg.Base == s.meta.BaseRef || strings.HasPrefix(s.meta.Base, cfg.Base) || strings.HasSuffix(s.meta.BaseRef, "/"+cfg.Base),
	} {
		if !same {
			differ = append(differ, "the "+what)
		}
	}
	if len(differ) > 0 {
		slices.Sort(differ)
		return mismatch(run, differ)
	}
	if err := s.connect(ctx, cmp.Or(cfg.Repo, s.meta.Repo)); err != nil {
		return err
	}
	if url := s.repo.URL(); url != s.meta.Repo {
		return mismatch(run, []string{fmt.Sprintf("the repository (%s, not %s)", url, s.meta.Repo)})
	}
	s.shared = state.Opened.Shares
	if s.cfg.Portable = cfg.Portable || state.Opened.Portable; s.cfg.Portable {
		if err := obtain(ctx, s.repo, s.meta); err != nil {
			return err
		}
	}
	// gc frees the commits of a delivered run, which its branch still has.
	if d := state.Delivered; d.Commit != "" {
		if _, missing := s.repo.Tree(ctx, d.Commit); missing != nil {
			if _, err := s.repo.Fetch(ctx, d.Branch); err != nil {
				return fmt.Errorf("the state dir no longer has the commits of run %s: %w", run, err)
			}
			if err := s.repo.Keep(ctx, run, d.Commit); err != nil {
				return err
			}
		}
	}
	if r := s.report(); r.Status != Running {
		s.stood = journal.Ended{Status: string(r.Status), Origin: r.Origin, Error: r.Error}
	}
	specs, err := journal.ReadAll[journal.Spec](ctx, cfg.Ledger, run, journal.SpecsLog)
	if err != nil {
		return err
	}
	for _, spec := range specs {
		s.specs[spec.Mission] = spec
	}
	if err := s.checkApproved(ctx); err != nil {
		return err
	}
	return s.answers.load(ctx, cfg.Ledger, run)
}

// checkApproved refuses a resume that lacks a variable or a file for an
// approved unit. To start that unit would spend the approval for nothing.
func (s *session) checkApproved(ctx context.Context) error {
	r := s.report()
	if err := addParked(ctx, s.cfg.Ledger, &r); err != nil {
		return err
	}
	var m *engine.Mission // only the last one can wait
	for _, p := range r.Parked {
		if !p.Approved {
			continue
		}
		if m == nil {
			var err error
			if m, err = readSpec(s.specs[p.Mission]); err != nil {
				return err
			}
		}
		if err := cmp.Or(s.lacks(p.Access), s.lacks(Access(m.Setup.Access)), s.lacks(Access(m.ProofAccess))); err != nil {
			return invalid("%s is approved, and stays so, but cannot start: %v", p.Unit, err)
		}
	}
	return nil
}

// obtain fetches the commits that a run, and those it was proposed from, shared.
func obtain(ctx context.Context, repo engine.Repo, meta journal.Meta) error {
	for _, run := range append(slices.Clone(meta.Ancestors), meta.Run) {
		if err := repo.Obtain(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// unshare removes their refs from the remote.
func unshare(ctx context.Context, repo engine.Repo, meta journal.Meta) error {
	for _, run := range append(slices.Clone(meta.Ancestors), meta.Run) {
		if err := repo.Unshare(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func cutShortError(proposal, parent string) error {
	return invalid("the proposal %s was cut short: propose %s again, then resume", proposal, parent)
}

func closedError(run, successor string) error {
	return invalid("run %s is closed: it goes on as %s", run, successor)
}

func mismatch(run string, parts []string) error {
	const shown = 10
	if len(parts) > shown {
		parts = append(parts[:shown:shown], fmt.Sprintf("%d more", len(parts)-shown))
	}
	return invalid("%w: run %s was started with something else for %s; restore that, or start a new run",
		ErrResumeMismatch, run, strings.Join(parts, ", "))
}

// parts digests each part of the options, so that a mismatch can be named.
// Options leave out what is at its default, so a new field changes no digest.
func (o Options) parts() map[string]string {
	parts := make(map[string]string, len(o.Units)+len(o.Milestones)+2)
	order := make([]string, len(o.Units))
	for i, u := range o.Units {
		parts["unit "+u.ID], order[i] = shortDigest(u), u.ID
	}
	for _, m := range o.Milestones {
		parts["milestone "+m.ID] = shortDigest(m)
	}
	o.Units, o.Milestones = nil, nil
	parts["the list of units"], parts["the mission's settings"] = shortDigest(order), shortDigest(o)
	return parts
}

func shortDigest[T Options | Unit | Milestone | []string](value T) string {
	data, _ := json.Marshal(value) // strings, numbers and booleans cannot fail
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// differences names the parts that are not the same in both.
func differences(mission string, was, now map[string]string) []string {
	differ := map[string]bool{}
	for _, parts := range []map[string]string{was, now} {
		for name := range parts {
			if was[name] != now[name] {
				differ[name+" of "+mission] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differ))
}
