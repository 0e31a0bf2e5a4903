package oracle

import "fmt"

// The parts in this file have units that meet: in a file, in a guard, or in a proof that must go on holding.

// addHeldProof adds a proof that a value is old, and a unit that makes it new.
func addHeldProof(p *part) {
	source, read := p.value("old")
	old := "grep -qx old " + read
	follow := func(name string, r role, needs ...string) *unit {
		return p.work(name, r, "echo new > "+source, "grep -qx new "+source, needs...)
	}

	var holder *unit
	switch p.IntN(4) {
	case 0:
		holder = p.work("landed", right, "", old)
	case 1:
		holder = p.idle("idle", right, old)
	case 2:
		holder = p.idle("skipped", right, old)
		holder.toPrompt()
		holder.AlreadyPassing = "skip"
	case 3:
		member := p.work("member", right, "", "")
		m := &milestone{ID: p.name + "-milestone", Units: []string{member.ID}, Proofs: []string{and(old, "test -s "+member.writes)}}
		p.Milestones = append(p.Milestones, m)
		if p.oneIn(4) {
			follow("supersede", right).Supersedes = []string{m.ID}
		} else {
			follow("break", wrong, m.ID)
		}
		return
	}

	switch p.IntN(6) {
	case 0, 1:
		follow("break", wrong, holder.ID)
	case 2, 3:
		follow("supersede", right).Supersedes = []string{holder.ID}
	case 4:
		// When this unit is rewound, the proof that it superseded applies again.
		limit := p.name + "-limit.txt"
		p.Guards = append(p.Guards, "test ! -e "+limit)
		failed := p.work("overreach", wrong, fmt.Sprintf("echo new > %s && echo over > %s", source, limit), "")
		failed.Supersedes = []string{holder.ID}
		follow("break", wrong, holder.ID)
	case 5:
		// A skipped unit's proof holds from the base, so nothing comes before it.
		if holder.AlreadyPassing != "" {
			follow("break", wrong)
		} else {
			makeRivals(holder, follow("rival", right))
		}
	}
}

// addConflicts adds units that each append a line to one file. An agent resolves a conflict by keeping both sides.
func addConflicts(p *part) {
	path := p.file("CHANGES", "start\n")
	p.Guards = append(p.Guards, "! grep -q '^[<=>|]' "+path)
	for i := range 2 + p.IntN(3) {
		line := fmt.Sprint("line", i)
		script := fmt.Sprintf(`kept=$(grep -v -e '^[<=>|]' -e %s %s) && printf '%%s\n' "$kept" %[1]s > %[2]s`, line, path)
		p.work(line, right, script, fmt.Sprintf("grep -qx %s %s", line, path))
	}
}

// addBreaker adds a unit that passes its own proof and breaks a guard. It may mend that on its second attempt.
func addBreaker(p *part) *unit {
	source, read := p.value("good")
	p.Guards = append(p.Guards, "grep -qx good "+read)
	if p.oneIn(2) {
		return p.work("break", wrong, "echo bad > "+source, "")
	}
	u := p.command("mend", mended, `if test "$MUSTER_ATTEMPT" = 1; then echo bad; else echo good; fi > `+source, "")
	u.toPrompt()
	return u
}

// addRewind adds a breaker, and work that may land on top of it before it is found out.
func addRewind(p *part) {
	breaker := addBreaker(p)
	there := "test -e " + breaker.writes
	if p.oneIn(2) {
		p.work("dependent", right, "", there, breaker.ID)
	} else {
		p.idle("dependent", right, there, breaker.ID)
	}
	first := p.work("first", right, "", "")
	if p.oneIn(2) {
		p.work("second", right, "", "", first.ID)
	}
	if breaker.role == wrong && p.oneIn(3) {
		// Its proof passes only while the breaker is on the tip.
		p.idle("lucky", wrong, "test -s "+breaker.writes, first.ID)
	}
}

// addRivals adds two units that each keep a guard passing, and together break it.
func addRivals(p *part) {
	a := p.work("a", right, "", "")
	b := p.work("b", right, "", "")
	p.Guards = append(p.Guards, fmt.Sprintf("test ! -e %s || test ! -e %s", a.writes, b.writes))
	if p.oneIn(3) {
		b.Needs = []string{a.ID}
		b.role = wrong
	} else {
		makeRivals(a, b)
	}
}

// addHiddenStatus adds a command whose exit status in plain bash hides a
// failure, and a proof in which a failure is meant.
func addHiddenStatus(p *part) {
	source := p.file("value", "good\n")
	check := "grep -x good " + source
	hiding := fmt.Sprintf(pick(p.Rand, "%s 2>&1 | tail -20", "%s | cat", "%s | tee /dev/null | head -5", "%s\necho checked"), check)
	p.strict[hiding] = check

	switch p.IntN(5) {
	case 0, 1:
		p.Guards = append(p.Guards, hiding)
		p.work("break", wrong, "echo bad > "+source, "")
	case 2, 3:
		p.command("break", wrong, "echo bad > "+source, "").Proofs = []string{hiding}
	case 4:
		p.command("negated", wrong, "", "").Proofs = []string{"! seq 1000000 | grep -qx 1"}
	}
	meant := p.work("meant", right, "", "")
	meant.Proofs = append(meant.Proofs, fmt.Sprintf(pick(p.Rand,
		"ls no-%s 2>&1 | grep no-",
		"yes %s | head -1",
		"seq 1000000 | grep -qx -e 1 -e %s",
		"test -e no-%s\ntest $? = 1",
	), p.name))
}
