package termview

import (
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

// parked prints in full what an approval would start.
func (s Screen) parked(p mission.ParkedUnit) {
	switch {
	case p.Approved:
		s.Heading("%s is approved by %s, and runs on the next resume", p.Task, p.ApprovedBy)
	case p.Question != "" && !p.Landing: // it has no change to approve
		s.Heading("%s asks", p.Unit)
		s.indented(p.Question, 200)
		return
	default:
		s.Heading("%s waits for approval", p.Task)
	}
	s.field("reason", p.Reason)
	if !strings.Contains(p.Reason, p.Question) {
		s.field("it asks", p.Question)
	}
	s.effects("earlier", p.Earlier)
	if p.Uncertain {
		s.field("uncertain", "it was started before, and may have had its effect: check before approving")
		s.field("last time", ends(p.Failure, 16))
	}
	s.field("item", pathName(p.Item))
	s.field("command", words.Exact(p.Command))
	s.field("prompt", words.Exact(p.Prompt))
	for _, proof := range p.Proofs {
		s.field("proof", words.Exact(proof))
	}
	s.field("access", access(p.Access))
	if p.Landing {
		s.field("change", "is proved; an approval accepts it as it is, and runs nothing but its proofs")
	} else {
		s.field("on commit", p.Commit)
	}
	switch {
	case p.BaseMoved == nil:
	case *p.BaseMoved == 0:
		s.field("base", "has not moved since the run began")
	default:
		s.field("base", "has moved by "+words.Count(*p.BaseMoved, "commit")+", which this commit lacks")
	}
	s.field("digest", p.Digest)
}

func access(a mission.Access) string {
	var parts []string
	if a.Network {
		parts = append(parts, "the network")
	}
	for _, name := range a.Env {
		parts = append(parts, "$"+name)
	}
	return words.Exact(strings.Join(append(parts, a.Files...), ", "))
}
