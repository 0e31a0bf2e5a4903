package swarm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
)

// gate is the state of a task that needs approval.
type gate struct {
	// From the events:
	digest  string // of the record that it last parked on
	started bool   // ever
	echoed  bool   // a tasklog.Rejected is its latest event
	held    Hold   // its latest, until it is reset
	asking  bool   // it has not started since that Hold

	// From the park records and the decisions:
	record    *Park // the latest
	records   int
	approval  *Approval
	rejection *Decision

	waived    bool // by [Config.Ungated], until it is reset
	listed    bool // in scheduler.waiting
	inWave    bool // in the wave being checked, and not reset since
	undecided bool // counted in scheduler.undecided
}

// check is a call of Checkpoint.
type check struct {
	wave  []int32
	tasks []Task
}

func (n *node) rejected() bool { return n.gate != nil && n.gate.rejection != nil }

// parkReason says why task i needs an approval to start, or returns "".
func (s *state) parkReason(i int32) string {
	g := s.nodes[i].gate
	if g == nil || g.waived {
		return ""
	}
	return cmp.Or(g.held.Reason, s.spec.Tasks[i].gate())
}

func (s *state) gated(i int32) bool { return s.parkReason(i) != "" }

// holdForApproval gates task i until it is reset. No earlier approval counts.
func (s *state) holdForApproval(i int32, hold Hold) {
	n := &s.nodes[i]
	if n.gate == nil {
		n.gate = &gate{}
		s.gates = append(s.gates, i)
	}
	n.gate.held = hold
	n.gate.waived = false
	n.gate.asking = true
	n.gate.approval = nil
}

// approvalLasts reports whether task i's approval outlasts a start. That of a
// repeatable task outlasts a reset too.
func (s *state) approvalLasts(i int32) bool {
	t := &s.spec.Tasks[i]
	g := s.nodes[i].gate
	mayRepeat := t.Repeatable
	if t.gate() == "" {
		mayRepeat = g.held.Reason != ""
	}
	return mayRepeat && !g.held.Once && g.started && !g.asking
}

func (s *state) revoke(i int32) {
	if !s.approvalLasts(i) {
		s.nodes[i].gate.approval = nil
	}
}

// reviewGate reports whether a gated task may start, given whether it could
// if it had no gate.
func (s *scheduler) reviewGate(i int32, ready bool) bool {
	n := &s.nodes[i]
	g := n.gate
	if s.ungated != nil && s.needsWave(i) && g.held.Reason == "" && !g.listed && !g.inWave {
		g.waived = s.ungated(s.spec.Tasks[i].ID)
	}
	closed := s.gated(i) && g.approval == nil && g.rejection == nil
	if undecided := closed && n.phase == parked; undecided != g.undecided {
		g.undecided = undecided
		if undecided {
			s.undecided++
		} else {
			s.undecided--
		}
	}
	if s.needsWave(i) && !g.listed && !g.inWave {
		g.listed = true
		s.waiting = append(s.waiting, i)
	}
	return ready && !closed && g.rejection == nil
}

func (s *scheduler) needsWave(i int32) bool {
	n := &s.nodes[i]
	return n.phase == pending && n.unmet == 0 && !n.busy && s.gated(i) && n.gate.approval == nil && n.gate.rejection == nil
}

// beginCheck asks for a Checkpoint if gated tasks wait or the run is idle.
func (s *scheduler) beginCheck() {
	if s.checking != nil || len(s.waiting) == 0 && (s.inFlight > 0 || s.checked) {
		return
	}
	c := &check{}
	slices.Sort(s.waiting)
	for _, i := range s.waiting {
		g := s.nodes[i].gate
		g.listed = false
		g.inWave = s.needsWave(i)
		if g.inWave {
			c.wave = append(c.wave, i)
			c.tasks = append(c.tasks, s.spec.Tasks[i])
		}
	}
	s.waiting = s.waiting[:0]
	if len(c.wave) == 0 {
		if s.inFlight > 0 || s.checked {
			return
		}
		s.checked = true
	}
	s.checking = c
	s.out.check = c
}

// finishCheck takes the result of a Checkpoint. An error ends the run.
func (s *scheduler) finishCheck(r result) error {
	var wave []int32
	for _, i := range s.checking.wave {
		if g := s.nodes[i].gate; g.inWave && s.needsWave(i) {
			wave = append(wave, i)
		}
		s.nodes[i].gate.inWave = false
	}
	all := s.checking.wave
	s.checking = nil
	defer func() {
		for _, i := range all {
			s.review(i)
		}
	}()
	if r.err == nil && len(r.redos) == 0 {
		s.dropped = 0
		return s.park(wave, validText(r.checkpoint))
	}
	s.checked = false
	if s.stopping {
		return nil
	}
	named := slices.DeleteFunc(slices.Clone(r.redos), func(r Redo) bool { return r.Task == "" })
	if err := s.checkRedos(named); err != nil {
		return err
	}
	s.dropped++
	if s.redo(named) {
		s.dropped = 0
	}
	if s.dropped >= maxDropped {
		return errAllDropped(r.redos)
	}
	return r.err
}

// park writes a wave's records, and only then its events. After a crash between
// the two, restoreGates adds the events.
func (s *scheduler) park(wave []int32, checkpoint string) error {
	for _, i := range wave {
		t := &s.spec.Tasks[i]
		g := s.nodes[i].gate
		p := &Park{
			Task: t.ID, Reason: s.parkReason(i), Spec: s.spec.Hash, Checkpoint: checkpoint,
			Uncertain: g.started && !g.asking || g.held.Uncertain, Command: t.Command, Prompt: t.Prompt,
		}
		var err error
		p.Digest, err = s.setRecord(i, p)
		if err != nil {
			return err
		}
		s.out.records = append(s.out.records, record{kind: tasklog.Parked, park: p})
	}
	for _, i := range wave {
		s.emitParked(i)
	}
	return nil
}

// setRecord makes p the latest record of task i, and returns the digest due to it.
func (s *scheduler) setRecord(i int32, p *Park) (string, error) {
	g := s.nodes[i].gate
	g.record = p
	g.records++
	header := fmt.Appendf(nil, "muster park 1\n%x\n%x\n%d\n", p.Spec, p.Checkpoint, g.records)
	text, err := s.spec.Tasks[i].encode(&canonicalizer{}, header)
	digest := sum(text)
	s.taskOfDigest[digest] = i
	return digest, err
}

func (s *scheduler) emitParked(i int32) {
	p := s.nodes[i].gate.record
	s.emit(tasklog.Parked, i, tasklog.Event{Error: p.Reason, Digest: p.Digest, Uncertain: p.Uncertain})
}

// restoreGates joins the replayed events with the other three logs.
func (s *scheduler) restoreGates(parks []Park, decisions []Decision) error {
	for _, p := range parks {
		i, ok := s.index[p.Task]
		if !ok || p.Spec != s.spec.Hash || s.nodes[i].gate == nil {
			continue
		}
		digest, err := s.setRecord(i, &p)
		if err != nil {
			return err
		}
		if digest != p.Digest {
			return s.mismatch(fmt.Sprintf("has changed the task %q since it parked", p.Task))
		}
	}
	for _, i := range s.gates {
		n := &s.nodes[i]
		g := n.gate
		switch {
		case g.record == nil && g.digest != "":
			return fault.Errorf(fault.Infra, "task %q has parked, but the log %s has no record of it; restore that log", s.spec.Tasks[i].ID, tasklog.ParkedLog)
		case g.record != nil && g.record.Digest != g.digest && n.phase == pending && n.unmet == 0:
			s.emitParked(i)
		}
	}
	s.decide(decisions)
	for _, i := range s.gates {
		// In a copy of a run without its rejections, say that the task waits again.
		if n := &s.nodes[i]; n.phase == parked && n.gate.echoed && !n.rejected() {
			s.emitParked(i)
		}
	}
	return nil
}

// decide takes decisions from the logs. An approval counts only for the record
// that its task is parked on. A rejection is final, whichever record it names.
func (s *scheduler) decide(decisions []Decision) {
	for _, d := range decisions {
		i, ok := s.taskOfDigest[d.Digest]
		if !ok || s.spec.Tasks[i].ID != d.Task || s.nodes[i].rejected() {
			continue
		}
		n := &s.nodes[i]
		switch g := n.gate; {
		case !d.Approved:
			g.rejection = &d
			if !g.echoed {
				s.emit(tasklog.Rejected, i, tasklog.Event{Origin: fault.Policy, Error: d.String(), Digest: d.Digest})
			}
		case d.Digest == g.digest && d.Digest == g.record.Digest && (n.phase == parked || s.approvalLasts(i)):
			g.approval = &Approval{Checkpoint: g.record.Checkpoint, Done: d.Done}
			s.checked = false
			s.movedOn = true
		}
		s.review(i)
	}
}
