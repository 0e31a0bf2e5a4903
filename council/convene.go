package council

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
)

const (
	defaultTimeout = 5 * time.Minute
	// grace lets a member that was cancelled settle its request. One that
	// ignores its context is then left behind, so that it cannot hold the run.
	grace     = 5 * time.Second
	maxReason = 4 << 10
)

// Convene asks the council. Its error is ctx's, or wraps [model.ErrBudget] when
// the budget kept a vote from being cast that could have made the verdict GO.
// Any other failure of a member, a panic included, is a missing vote.
//
// The change of a local unit is judged by the local seats alone.
func Convene(ctx context.Context, cfg Config, pack Pack) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{Verdict: NoGo, Unreached: true}, err
	}
	veto := Rules{}.judge(pack)
	d := Decision{Verdict: veto.Verdict, Votes: []Vote{veto}}
	if veto.Verdict != Go {
		return d, nil
	}

	var ballots []*ballot
	for i, member := range cfg.Members {
		switch member.(type) {
		case Rules, *Rules:
			continue // it has had its say, and must not count toward a majority
		}
		s := &ballot{cfg: cfg, member: member}
		s.seat, s.err = seatOf(member)
		s.seat.Name = cmp.Or(printable(s.seat.Name), fmt.Sprintf("member %d", i+1))
		if s.err == nil && !s.seat.Local && pack.Diff != "" && len(pack.Units) > 0 && pack.Units[0].Local {
			d.Recused = append(d.Recused, s.seat.Name)
			continue
		}
		ballots = append(ballots, s)
	}
	var wg sync.WaitGroup
	for _, s := range ballots {
		if s.err == nil {
			wg.Go(func() { s.vote, s.err = s.consider(ctx, pack) })
		}
	}
	wg.Wait()

	var goVotes, missing int
	var budget error
	for _, s := range ballots {
		vote := Vote{Member: s.seat.Name, Verdict: s.vote.Verdict, Reason: printable(s.vote.Reason)}
		if s.err != nil {
			vote = Vote{Member: s.seat.Name, Error: printable(s.err.Error())}
			missing++
		} else if vote.Verdict == Go {
			goVotes++
		}
		if errors.Is(s.err, model.ErrBudget) {
			budget = s.err
		}
		d.Votes = append(d.Votes, vote)
	}
	if majority := len(ballots)/2 + 1; len(ballots) > 0 && goVotes < majority {
		d.Verdict = NoGo
		d.Unreached = goVotes+missing >= majority
	}
	if d.Unreached {
		return d, cmp.Or(ctx.Err(), budget)
	}
	return d, ctx.Err()
}

func seatOf(m Member) (_ Seat, err error) {
	defer fault.Recover(&err, "a council member")
	return m.Seat(), nil
}

// ballot is one member's part in one decision.
type ballot struct {
	cfg    Config
	member Member
	seat   Seat
	vote   Vote
	err    error
}

// consider gets the member's vote on the whole pack. Bytes only estimate
// tokens, so a model that finds a question too long gets shorter ones.
func (s *ballot) consider(ctx context.Context, pack Pack) (Vote, error) {
	if !s.seat.Local {
		pack = withhold(pack)
	}
	for size := max(cmp.Or(s.seat.MaxBytes, defaultBytes), leastBytes); ; size /= 2 {
		vote, err := s.askAll(ctx, questions(pack, size))
		if !errors.Is(err, model.ErrContext) || size/2 < leastBytes {
			return vote, err
		}
	}
}

// askAll gives GO only if every part has it.
func (s *ballot) askAll(ctx context.Context, parts []Question) (Vote, error) {
	if len(parts) == 1 {
		return s.ask(ctx, parts[0])
	}
	var reasons []string
	for i, q := range parts {
		part := fmt.Sprintf("part %d of %d", i+1, len(parts))
		vote, err := s.ask(ctx, q)
		if err != nil {
			return Vote{}, fmt.Errorf("%s: %w", part, err)
		}
		vote.Reason = part + ": " + vote.Reason
		if vote.Verdict != Go {
			return vote, nil
		}
		reasons = append(reasons, vote.Reason)
	}
	return Vote{Verdict: Go, Reason: strings.Join(reasons, "; ")}, nil
}

func (s *ballot) ask(ctx context.Context, q Question) (Vote, error) {
	timeout := cmp.Or(s.cfg.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	q.Tools = s.cfg.Tools

	var vote Vote
	err := errors.New("it stopped without an answer")
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer fault.Recover(&err, "council member "+s.seat.Name)
		vote, err = s.member.Vote(ctx, q)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(grace):
		}
	}
	switch {
	case ctx.Err() != nil:
		return Vote{}, context.Cause(ctx)
	case err != nil:
		return Vote{}, err
	case vote.Verdict != Go && vote.Verdict != NoGo:
		return Vote{}, errors.New(cmp.Or(vote.Error, fmt.Sprintf("its verdict %q is neither GO nor NO_GO", keepEnds(string(vote.Verdict), 80))))
	}
	return vote, nil
}

// withhold returns the pack without the text of its local units.
func withhold(pack Pack) Pack {
	pack.Units = slices.Clone(pack.Units)
	for i := range pack.Units {
		if u := &pack.Units[i]; u.Local {
			u.Prompt = ""
			u.Command = ""
			u.Proofs = nil
			u.Item = ""
		}
	}
	return pack
}

// printable makes a member's words one bounded line that is safe for a terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(keepEnds(text, maxReason), "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	}), " ")
}
