package mission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// resume takes over a stored run, if it is the one that the caller describes.
func (s *session) resume(ctx context.Context) error {
	runs := &Runs{s.cfg}
	created, err := runs.meta(ctx, s.id)
	if err != nil {
		return err
	}
	if err := s.lease(ctx); err != nil {
		return err
	}
	state := journal.View(s.journal, func(s *journal.State) journal.State { return *s })
	if closed := state.Closed; closed.Successor != "" {
		_, err := runs.meta(ctx, closed.Successor)
		switch {
		case !errors.Is(err, ErrUnknownRun):
			return closedError(s.id, closed.Successor)
		case closed.Amended:
			return invalid("the amendment of run %s was cut short: amend it again", s.id)
		}
		return cutShortError(closed.Successor, s.id)
	}
	if created.IsProposal() && !state.Inherited {
		return cutShortError(s.id, created.Parent())
	}
	if differ := s.cfg.differences(created); len(differ) > 0 {
		return mismatch(s.id, differ)
	}
	s.shared = state.Opened.Shares
	s.cfg.Portable = s.cfg.Portable || state.Opened.Portable
	s.stood = state.Ended
	if s.stood.Status == Running || s.stood.Status == "" {
		s.stood = event.Ended{Status: Interrupted}
	}
	s.draft, err = draftOf(ctx, s.cfg, cmp.Or(s.cfg.Repo, created.Repo), created)
	if err != nil {
		return err
	}
	if url := s.draft.site.repo.Store.URL(); url != created.Repo {
		return mismatch(s.id, []string{fmt.Sprintf("the repository (%s, not %s)", url, created.Repo)})
	}
	if s.stood.Status != Delivered || state.Replaces {
		if err := s.draft.checkSigning(ctx); err != nil {
			return err
		}
	}
	if err := s.recoverCommits(ctx, state.Delivered); err != nil {
		return err
	}
	specs, err := journal.ReadAll[journal.Spec](ctx, s.cfg.Ledger, s.id, journal.SpecsLog)
	if err != nil {
		return err
	}
	s.missions.stored = map[ids.Mission]journal.Spec{}
	for _, stored := range specs {
		s.missions.stored[stored.Mission] = stored
	}
	if err := s.checkApproved(ctx); err != nil {
		return err
	}
	if created.Amends != nil {
		s.draft.amended, err = s.draft.readLineage(ctx, created.Amends.From)
		if err != nil {
			return err
		}
	}
	return s.loadAnswers(ctx)
}

// differences names what the caller gives otherwise than the run began with.
func (c Config) differences(run event.Created) []string {
	sameBase := c.Base == "" || c.Base == run.BaseRef || strings.HasPrefix(string(run.Base), c.Base) || strings.HasSuffix(run.BaseRef, "/"+c.Base)
	var differ []string
	for what, same := range map[string]bool{
		"the base": sameBase, "the contract": c.Contract == run.Contract, "the goal": c.Goal == run.Goal, "the plan": c.PlanDigest == run.PlanDigest,
		"the branch": c.Branch == "" || c.Branch == run.BranchName(),
	} {
		if !same {
			differ = append(differ, what)
		}
	}
	slices.Sort(differ)
	return differ
}

// recoverCommits fetches what this machine lacks of the run.
func (s *session) recoverCommits(ctx context.Context, d event.Delivered) error {
	repo := s.draft.site.repo
	fetch := repo.Store.FetchTags
	if s.cfg.Portable {
		fetch = func(ctx context.Context) error { return obtain(ctx, repo.Store, s.draft.created) } // which brings the tags too
	}
	if err := fetch(ctx); err != nil {
		return err
	}
	// gc frees the commits of a delivered run, which its branch still has.
	if d.Commit == "" || repo.Has(ctx, d.Commit) {
		return nil
	}
	if _, err := repo.Store.Fetch(ctx, d.Branch); err != nil {
		return fmt.Errorf("the state dir no longer has the commits of run %s: %w", s.id, err)
	}
	return repo.Keep(ctx, s.id, false, d.Commit)
}

// checkApproved refuses a resume that lacks a variable or a file for an
// approved unit. To start that unit would spend the approval for nothing.
func (s *session) checkApproved(ctx context.Context) error {
	r := s.report()
	if err := addParked(ctx, s.cfg.Ledger, &r); err != nil {
		return err
	}
	approved := slices.DeleteFunc(r.Parked, func(p ParkedUnit) bool { return !p.Approved })
	if len(approved) == 0 {
		return nil
	}
	m, err := readSpec(s.missions.stored[ids.Mission(approved[0].Mission)]) // only the last one can wait
	if err != nil {
		return err
	}
	site := s.draft.site
	for _, p := range approved {
		if err := cmp.Or(site.lacks(p.Access.job()), site.lacks(m.Setup.Access), site.lacks(m.ProofAccess)); err != nil {
			return invalid("%s is approved, and stays so, but cannot start: %v", p.Unit, err)
		}
	}
	return nil
}

// obtain fetches the commits that a run, and those it follows, shared.
func obtain(ctx context.Context, store repo.Store, run event.Created) error {
	for _, id := range append(slices.Clone(run.Ancestors), run.Run) {
		if err := store.Obtain(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// unshare removes their refs from the remote.
func unshare(ctx context.Context, store repo.Store, run event.Created) error {
	for _, id := range append(slices.Clone(run.Ancestors), run.Run) {
		if err := store.Unshare(ctx, id); err != nil {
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
	return invalid("%w: run %s was started with something else for %s; restore that, or amend the run, which keeps the work that still holds",
		ErrResumeMismatch, run, strings.Join(parts, ", "))
}

// parts digests each part of the options, so that a mismatch can be named.
// Options leave out what is at its default, so a new field changes no digest.
func (o Options) parts() map[string]string {
	parts := make(map[string]string, len(o.Units)+len(o.Milestones)+2)
	order := make([]string, len(o.Units))
	for i, u := range o.Units {
		parts["unit "+u.ID] = shortDigest(u)
		order[i] = u.ID
	}
	for _, m := range o.Milestones {
		parts["milestone "+m.ID] = shortDigest(m)
	}
	o.Units = nil
	o.Milestones = nil
	parts["the list of units"] = shortDigest(order)
	parts["the mission's settings"] = shortDigest(o)
	return parts
}

func shortDigest[T Options | Unit | Milestone | []string](value T) string {
	return spec.Sum(spec.Marshal(value))[:32]
}

// differences names the parts that are not the same in both.
func differences(mission ids.Mission, was, now map[string]string) []string {
	differ := map[string]bool{}
	for _, parts := range []map[string]string{was, now} {
		for name := range parts {
			if was[name] != now[name] {
				differ[name+" of "+string(mission)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differ))
}
