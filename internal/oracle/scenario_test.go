package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A scenario is all that a seed decides.
type scenario struct {
	files map[string]string
	// plans run in order, on one repository and one state dir.
	plans []*plan
	// strict maps a command that plain bash would misjudge to one that it judges rightly.
	strict   map[string]string
	format   string
	parallel int
	verify   bool
	usesGo   bool
}

// A part adds a few units to a plan. It keeps to the files and ids that start
// with its name, so parts can neither break nor mend each other.
type part struct {
	*scenario
	*plan
	*rand.Rand
	name string
	// earlier holds the units of a run that comes before the plan's.
	earlier *plan
	// server is the host and port of the test's server, as "host/port".
	server string
}

type kind struct {
	name   string
	weight int
	add    func(*part)
}

var kinds = []kind{
	{"build", 4, addBuild},
	{"lock", 2, addLockfile},
	{"boot", 1, addSetupScript},
	{"cache", 3, addResultCache},
	{"left", 3, addLeftovers},
	{"hold", 6, addHeldProof},
	{"conflict", 2, addConflicts},
	{"rewind", 3, addRewind},
	{"rivals", 1, addRivals},
	{"status", 2, addHiddenStatus},
	{"effect", 3, addEffect},
}

func generate(seed uint64, server string) *scenario {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := &scenario{
		files:    map[string]string{".gitignore": "/dist/\n"},
		strict:   map[string]string{},
		format:   pick(rng, "yaml", "json"),
		parallel: pick(rng, 1, 2, 4, 8),
		verify:   rng.IntN(4) == 0,
	}
	var weighted []kind
	for _, k := range kinds {
		weighted = append(weighted, slices.Repeat([]kind{k}, k.weight)...)
	}
	var chosen []kind
	// The Go toolchain costs as much as many other plans do together.
	if seed%100 == 20 {
		chosen = append(chosen, kind{name: "go", add: addGoTest})
	} else {
		for range 1 + rng.IntN(3) {
			chosen = append(chosen, pick(rng, weighted...))
		}
	}

	main := &plan{}
	earlier := &plan{}
	for i, k := range chosen {
		before := len(main.Units)
		k.add(&part{scenario: s, plan: main, Rand: rng, name: fmt.Sprint(k.name, i), earlier: earlier, server: server})
		// A need of an earlier part never orders two rivals.
		for _, u := range main.Units[before:] {
			if before > 0 && u.AlreadyPassing == "" && rng.IntN(5) == 0 {
				u.Needs = append(u.Needs, main.Units[rng.IntN(before)].ID)
			}
		}
	}
	rng.Shuffle(len(main.Units), func(i, j int) { main.Units[i], main.Units[j] = main.Units[j], main.Units[i] })

	if len(earlier.Units) > 0 {
		earlier.Setup = main.Setup
		earlier.Guards = main.Guards
		earlier.ProofAccess = main.ProofAccess
		s.plans = append(s.plans, earlier)
	}
	s.plans = append(s.plans, main)
	return s
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (p *part) oneIn(n int) bool { return p.IntN(n) == 0 }

// file adds a file to the base commit, and returns its path.
func (p *part) file(name, content string) string {
	path := p.name + "/" + name
	p.files[path] = content
	return path
}

// untracked returns a folder that no commit holds, and that may not exist yet.
func (p *part) untracked() string {
	return pick(p.Rand, "dist", "dist", "$HOME/.tool", "${XDG_CACHE_HOME:-$HOME/.cache}") + "/" + p.name
}

// value adds a file to the base, and returns its path and the path at which
// proofs read it: the same one, or that of a copy which setup makes.
func (p *part) value(content string) (source, read string) {
	source = p.file("value", content+"\n")
	if !p.oneIn(4) {
		return source, source
	}
	dir := p.untracked()
	p.Setup = append(p.Setup, fmt.Sprintf("mkdir -p %s && cp %s %[1]s/value", dir, source))
	return source, dir + "/value"
}

// command adds a command unit that runs script and writes a file of its own.
// Its proof asks for that file, and for condition. Either may be empty.
func (p *part) command(name string, r role, script, condition string, needs ...string) *unit {
	id := p.name + "-" + name
	u := &unit{ID: id, Needs: needs, role: r, writes: id + ".txt"}
	u.script = and(script, "echo written > "+u.writes)
	u.Command = u.script
	u.Proofs = []string{and(condition, "test -s "+u.writes)}
	p.Units = append(p.Units, u)
	return u
}

// work is like command, but may give the script to the agent.
func (p *part) work(name string, r role, script, condition string, needs ...string) *unit {
	u := p.command(name, r, script, condition, needs...)
	if p.oneIn(3) {
		u.toPrompt()
	}
	return u
}

func (u *unit) toPrompt() {
	u.Command = ""
	u.Prompt = "Do " + u.ID + "."
	u.Attempts = 2
}

// idle adds a command unit that changes nothing, as a formatter may.
func (p *part) idle(name string, r role, proof string, needs ...string) *unit {
	u := &unit{ID: p.name + "-" + name, Needs: needs, Command: "true", Proofs: []string{proof}, role: r, script: "true"}
	p.Units = append(p.Units, u)
	return u
}

func and(first, second string) string {
	if first == "" {
		return second
	}
	return first + " && " + second
}

func makeRivals(a, b *unit) {
	a.rival = b.ID
	b.rival = a.ID
}
