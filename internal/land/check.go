package land

import (
	"context"
	"fmt"
)

// Check runs the guards and every landed proof on the tip, rewinding past each
// culprit, and returns the commit on which all of them passed.
func (q *Queue) Check(ctx context.Context) (string, error) {
	if err := q.wait(ctx); err != nil {
		return "", err
	}
	defer func() { <-q.turn }()
	return q.check(ctx)
}

// CheckMilestone runs the guards, the milestone's proofs and those of its
// units on the tip. It stops early, and says so, after a rewind.
func (q *Queue) CheckMilestone(ctx context.Context, m *Unit) (rewound bool, err error) {
	if err := q.wait(ctx); err != nil {
		return false, err
	}
	defer func() { <-q.turn }()
	members := map[string]bool{}
	for _, u := range m.Needs {
		members[u.ID] = true
	}
	s := q.State()
	duties := q.duties(q.cfg.Guards(), s.Line, s.Floor, func(unit string) bool { return members[unit] })
	if rewound, err := q.examine(ctx, s, duties); rewound || err != nil {
		return rewound, err
	}
	duties = duties[:0]
	for _, d := range q.duties(m.Proofs, nil, 0, nil) {
		duties = append(duties, duty{proof: d.proof, owner: m.ID})
	}
	return q.examine(ctx, s, duties)
}

// Checked returns the commit of the last full check, and the entries up to it.
func (q *Queue) Checked() (string, []Entry) {
	s := q.State()
	return span{s.Base, s.Line}.at(s.Floor), s.Line[:s.Floor]
}

// Due lists what a full check of the checked commit ran, each proof once.
func (q *Queue) Due() []Proof {
	_, entries := q.Checked()
	var proofs []Proof
	for _, d := range q.duties(q.cfg.Guards(), entries, 0, nil) {
		proofs = append(proofs, d.proof)
	}
	return proofs
}

func (q *Queue) wait(ctx context.Context) error {
	select {
	case q.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue) check(ctx context.Context) (string, error) {
	for {
		s := q.State()
		tip := span{s.Base, s.Line}.tip()
		if s.Floor == len(s.Line) {
			return tip, nil
		}
		rewound, err := q.examine(ctx, s, q.duties(q.cfg.Guards(), s.Line, s.Floor, nil))
		if err != nil {
			return "", err
		}
		if rewound {
			continue
		}
		if err := q.cfg.Checked(context.WithoutCancel(ctx), len(s.Line), tip); err != nil {
			return "", err
		}
		q.mu.Lock()
		q.state.Floor = len(s.Line)
		q.mu.Unlock()
		return tip, nil
	}
}

// examine runs the duties on the tip. If one fails, it takes the culprit off
// the line and lands the later patches again, all in one move.
func (q *Queue) examine(ctx context.Context, s State, duties []duty) (rewound bool, err error) {
	open := span{span{s.Base, s.Line}.at(s.Floor), s.Line[s.Floor:]}
	t := q.newTrial()
	d, failure, err := t.red(ctx, duties, open.tip())
	if failure == nil || err != nil {
		return false, err
	}
	culprit, broke, err := t.blame(ctx, open, d)
	if err != nil {
		return false, err
	}
	if culprit < 0 {
		return false, fmt.Errorf("the tip fails, and %w: %w", ErrRed, failure)
	}
	x := extension{trial: t, span: span{base: open.at(culprit)}, gone: map[string]bool{}}
	x.reject(Rejection{Patch: open.entries[culprit].Patch, Broke: broke})
	if err := x.extend(ctx, patches(open.entries[culprit+1:])); err != nil {
		return false, err
	}
	// A later patch that fails on the rebuilt line, which is unchecked, has not
	// been shown to be at fault.
	for i := 1; i < len(x.rejected); i++ {
		x.rejected[i].Broke = nil
	}
	return true, q.move(ctx, Move{Keep: s.Floor + culprit, Landed: x.entries, Evicted: x.rejected}, x.tip())
}
