package mission_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// role is what a unit of a random plan does beside writing its own file.
type role int

const (
	plain       role = iota
	sharer           // appends to a file that others append to, and so conflicts
	failing          // never passes its proof
	guardKiller      // passes its proof, and breaks the guard
	rival            // passes its proof, and breaks that of its victim
	deploy           // parks, and changes no file
)

// randomPlan is a mission whose commands are real bash, each with a twin that
// works on a tree in memory.
type randomPlan struct {
	mission.Options
	roles map[string]role
	// contested units may lose to a rival, or be the rival that loses.
	contested map[string]bool
	work      map[string]func(files)
	proofs    map[string]func(files) bool
}

func newRandomPlan(r *rand.Rand, prompts, parking bool) *randomPlan {
	p := &randomPlan{roles: map[string]role{}, contested: map[string]bool{}, work: map[string]func(files){}, proofs: map[string]func(files) bool{}}
	guard := p.proof("test ! -e poison", func(f files) bool { return f["poison"] == "" })
	p.Guards = []string{guard}
	var names []string
	for i := range 2 + r.IntN(9) {
		id := fmt.Sprintf("u%d", i)
		u := mission.Unit{ID: id, Tier: []tier.Tier{tier.T0, tier.T1, tier.T2, tier.T3}[r.IntN(4)]}
		for _, other := range names {
			if r.IntN(5) == 0 {
				u.Needs = append(u.Needs, other)
			}
		}
		role := []role{plain, plain, plain, sharer, sharer, sharer, failing, guardKiller, rival, deploy}[r.IntN(10)]
		if role == deploy && !parking || role == rival && i == 0 {
			role = plain
		}
		p.fill(r, &u, role)
		if role != guardKiller && role != deploy && r.IntN(2) == 0 {
			u.Proofs = append(u.Proofs, guard) // it can now fail for another's fault
		}
		if prompts && role != deploy && r.IntN(2) == 0 {
			u.Prompt, u.Command = u.Command, ""
		}
		if parking && role == plain && r.IntN(6) == 0 {
			u.Markers = []mission.Marker{mission.Security}
		}
		p.Units, names = append(p.Units, u), append(names, id)
		if r.IntN(8) == 0 {
			m := mission.Milestone{ID: "m" + id, Units: []string{id}, Proofs: []string{guard}}
			p.Milestones, names = append(p.Milestones, m), append(names, m.ID)
		}
	}
	return p
}

func (p *randomPlan) proof(command string, twin func(files) bool) string {
	p.proofs[command] = twin
	return command
}

func (p *randomPlan) fill(r *rand.Rand, u *mission.Unit, role role) {
	id, also := u.ID, ""
	p.roles[id] = role
	u.Command = "echo done > " + id
	u.Proofs = []string{p.proof(fmt.Sprintf("test -e %s -a ! -e no-%[1]s", id), func(f files) bool { return f[id] != "" && f["no-"+id] == "" })}
	switch role {
	case sharer:
		u.Command += fmt.Sprintf("; echo %s >> shared", id)
		u.Proofs = append(u.Proofs, p.proof(fmt.Sprintf("grep -qx %s shared", id), func(f files) bool { return strings.Contains(f["shared"], id+"\n") }))
	case failing:
		u.Proofs = append(u.Proofs, p.proof("false", func(files) bool { return false }))
	case guardKiller:
		also = "poison"
	case rival:
		victim := p.Units[r.IntN(len(p.Units))].ID
		also, p.contested[id], p.contested[victim] = "no-"+victim, true, true
	case deploy:
		u.Tier, u.Command, u.Proofs = tier.T4, "echo deploying "+id, []string{p.proof("true", func(files) bool { return true })}
		p.work[u.Command] = func(files) {}
		return
	}
	if also != "" {
		u.Command += "; echo " + id + " > " + also
	}
	p.work[u.Command] = func(f files) {
		if f[id] = "done\n"; also != "" {
			f[also] = id + "\n"
		}
		if role == sharer { // an agent also resolves a conflict, by keeping both sides
			lines := slices.DeleteFunc(strings.Fields(f["shared"]+id), func(word string) bool { return word[0] != 'u' })
			slices.Sort(lines)
			f["shared"] = strings.Join(slices.Compact(lines), "\n") + "\n"
		}
	}
}

func (p *randomPlan) unit(id string) mission.Unit {
	return p.Units[slices.IndexFunc(p.Units, func(u mission.Unit) bool { return u.ID == id })]
}

// wronged returns the units that deserved to be delivered and were not, and
// those that were delivered and did not.
func (p *randomPlan) wronged(report mission.Report) []string {
	status := map[string]mission.Status{}
	for _, u := range slices.Concat(report.Units, report.Milestones) {
		status[u.ID] = u.Status
	}
	var wrong []string
	for _, u := range slices.Concat(report.Units, report.Milestones) {
		ready := !slices.ContainsFunc(u.Needs, func(need string) bool { return status[need] != mission.Delivered })
		guilty := p.roles[u.ID] == failing || p.roles[u.ID] == guardKiller
		switch {
		case u.Status == mission.Delivered && (guilty || !ready),
			u.Status != mission.Delivered && u.Status != mission.Rejected && ready && !guilty && !p.contested[u.ID],
			u.Status == mission.Pending:
			wrong = append(wrong, fmt.Sprintf("%s is %s: %s", u.ID, u.Status, u.Error))
		}
	}
	return wrong
}
