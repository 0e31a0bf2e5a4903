package mission

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/tier"
)

const (
	maxIDBytes = 100
	// maxCommandBytes is what Linux allows for one argument, here that of bash -c.
	maxCommandBytes = 128<<10 - 1
	maxTimeout      = 30 * 24 * time.Hour
	maxAttempts     = 1000
	maxCandidates   = 8
)

// place is a unit, a milestone or the mission itself, for reporting mistakes.
type place struct {
	c     *compiler
	list  string // "units", "milestones", or "" for the mission
	index int
	id    string
}

// path returns the [Mistake.Path] of one of its fields.
func (p place) path(field string) string {
	if p.list == "" {
		return field
	}
	return fmt.Sprintf("%s[%d].%s", p.list, p.index, field)
}

func (p place) fail(field, format string, args ...any) {
	p.c.mistakes = append(p.c.mistakes, Mistake{Path: p.path(field), ID: p.id, Message: fmt.Sprintf(format, args...)})
}

// place returns the node that [compiler.index] numbers i, and what it needs.
func (c *compiler) place(i int) (place, []string) {
	if i < len(c.opts.Units) {
		u := &c.opts.Units[i]
		if len(u.Supersedes) == 0 {
			return place{c, "units", i, u.ID}, u.Needs
		}
		return place{c, "units", i, u.ID}, slices.Concat(u.Needs, u.Supersedes)
	}
	i -= len(c.opts.Units)
	return place{c, "milestones", i, c.opts.Milestones[i].ID}, c.opts.Milestones[i].Units
}

func (c *compiler) validate() {
	top := place{c: c}
	o := c.opts
	nodes := len(o.Units) + len(o.Milestones)
	switch {
	case len(o.Units) > MaxUnits || len(o.Milestones) > MaxUnits:
		top.fail("units", "there are %d units and %d milestones, and the limit for each is %d", len(o.Units), len(o.Milestones), MaxUnits)
		return
	case len(o.Units) == 0:
		top.fail("units", "a mission needs at least one unit")
	}
	if problem := idProblem(string(c.id)); problem != "" {
		top.fail("mission", "the id %q %s", c.id, problem)
	}
	top.tier(o.Tier)
	top.alreadyPassing(o.AlreadyPassing)
	top.commands("guards", o.Guards)
	top.commands("setup", o.Setup)
	top.globs("setup_inputs", o.SetupInputs)
	top.globs("protect", o.Protect)
	top.constants(o.Env)
	top.access("setup_access", o.SetupAccess)
	top.access("proof_access", o.ProofAccess)

	c.index = make(map[string]int, nodes)
	for i := range nodes {
		p, _ := c.place(i)
		if problem := idProblem(p.id); problem != "" {
			p.fail("id", "the id %s", problem)
		}
		if first, taken := c.index[p.id]; !taken {
			c.index[p.id] = i
		} else if p.id != "" {
			other, _ := c.place(first)
			p.fail("id", "duplicate id: %s[%d] has it too; rename one", other.list, other.index)
		}
	}
	for i := range o.Units {
		place{c, "units", i, o.Units[i].ID}.unit(&o.Units[i])
	}
	for i, m := range o.Milestones {
		p := place{c, "milestones", i, m.ID}
		if len(m.Units) == 0 {
			p.fail("units", "a milestone needs at least one unit")
		}
		p.unitNames("units", m.Units)
		p.commands("proofs", m.Proofs)
	}
	c.cycles(nodes)
}

func (p place) unit(u *Unit) {
	switch {
	case u.Prompt != "" && u.Command != "":
		p.fail("command", "it has both a prompt and a command; keep one")
	case u.Command != "":
		p.command("command", u.Command)
		if u.Model != "" {
			p.fail("model", "a command uses no model; remove it")
		}
		if u.AlreadyPassing != "" {
			p.fail("already_passing", "it applies to prompts only, and a command always runs; remove it")
		}
	case blank(u.Prompt):
		p.fail("prompt", "it has no work; give a prompt or a command")
	default:
		p.prompt(u)
	}
	if len(u.Proofs) == 0 {
		p.fail("proofs", "it has no proof; add a command that passes only when the work is done")
	}
	p.commands("proofs", u.Proofs)
	p.tier(u.Tier)
	for _, need := range u.Needs {
		if _, ok := p.c.index[need]; !ok {
			p.fail("needs", "unknown need %q: no unit or milestone has that id", need)
		}
	}
	for _, name := range u.Supersedes {
		if _, ours := p.c.index[name]; !ours && !p.c.inEarlierMission(name) {
			p.fail("supersedes", "unknown unit %q: no unit or milestone has that id", name)
		}
	}
	for _, m := range u.Markers {
		if m != Legal && m != Security && m != Irreversible {
			p.fail("markers", "unknown marker %q; use legal, security or irreversible", m)
		}
	}
	p.forEach(u)
	p.message(u.Message)
	p.globs("paths", u.Paths)
	p.globs("unprotect", u.Unprotect)
	p.access("access", u.Access)
	if u.Attempts < 0 || u.Attempts > maxAttempts {
		p.fail("attempts", "%d is not between 1 and %d", u.Attempts, maxAttempts)
	}
	switch {
	case u.Candidates < 0 || u.Candidates > maxCandidates:
		p.fail("candidates", "%d is not between 1 and %d", u.Candidates, maxCandidates)
	case u.Candidates > 0 && u.Prompt == "":
		p.fail("candidates", "only agents race, and this unit has no prompt")
	}
	if u.Timeout != 0 && (u.Timeout < time.Millisecond || u.Timeout > maxTimeout) {
		p.fail("timeout", "%s is not between 1ms and %s", u.Timeout, maxTimeout)
	}
}

// inEarlierMission reports whether name is well formed for a unit of another
// mission. Only a run can tell whether there is one.
func (c *compiler) inEarlierMission(name string) bool {
	id := c.id.Resolve(name)
	return id.Mission() != c.id && idProblem(string(id.Mission())) == "" && idProblem(id.Name()) == ""
}

func (p place) alreadyPassing(a AlreadyPassing) {
	if a != "" && a != Refuse && a != Skip && a != RunAnyway {
		p.fail("already_passing", "unknown value %q; use refuse, skip or run", a)
	}
}

func (p place) prompt(u *Unit) {
	if problem := textProblem(u.Prompt); problem != "" {
		p.fail("prompt", "it %s", problem)
	}
	if len(u.Access.Env)+len(u.Access.Files) > 0 {
		p.fail("access", "a prompt unit may ask for the network only; move what needs a secret to a command unit, or to proof_access")
	}
	p.alreadyPassing(u.AlreadyPassing)
	if _, err := p.c.route(u); err != nil && u.Model != "" {
		p.fail("model", "%v", err)
	} else if err != nil && p.c.tierOf(u).Valid() {
		p.fail("tier", "%v", err)
		p.c.mistakes[len(p.c.mistakes)-1].Cause = fault.CauseOf(err)
	}
}

func (p place) unitNames(field string, names []string) {
	for _, name := range names {
		if i, ok := p.c.index[name]; !ok || i >= len(p.c.opts.Units) {
			p.fail(field, "unknown unit %q", name)
		}
	}
}

func (p place) tier(t tier.Tier) {
	if t != "" && !t.Valid() {
		p.fail("tier", "unknown tier %q; use T0, T1, T2, T3 or T4", t)
	}
}

func (p place) commands(field string, commands []string) {
	for _, command := range commands {
		p.command(field, command)
	}
}

func (p place) command(field, command string) {
	switch problem := textProblem(command); {
	case blank(command):
		p.fail(field, "a command is empty")
	case len(command) > maxCommandBytes:
		p.fail(field, "a command has %d bytes, and the limit is 128 KiB; put it in a script", len(command))
	case problem != "":
		p.fail(field, "a command %s", problem)
	}
}

func (p place) globs(field string, globs []string) {
	for _, glob := range globs {
		if problem := textProblem(glob); problem != "" {
			p.fail(field, "a glob %s", problem)
		} else if err := protect.CheckGlob(glob); err != nil {
			p.fail(field, "%v", err)
		}
	}
}

// reservedVariables are set for each job by Muster.
var reservedVariables = []string{"HOME", "TMPDIR", "PATH", "PWD"}

func (p place) constants(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch problem := textProblem(env[name]); {
		case !isVariable(name):
			p.fail("env", "%.60q is not the name of a variable: use letters, digits and '_', and no digit first", name)
		case slices.Contains(reservedVariables, name) || strings.HasPrefix(name, "MUSTER_"):
			p.fail("env", "%s is set by Muster for each job, and a constant expands nothing: set it in the command that needs it", name)
		case problem != "":
			p.fail("env", "the value of %s %s", name, problem)
		case len(name)+len(env[name]) >= maxCommandBytes:
			p.fail("env", "the value of %s has %d bytes, and the limit is 128 KiB", name, len(env[name]))
		}
	}
}

func isVariable(name string) bool {
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool { return !wordRune(r) })
}

func (p place) access(field string, a Access) {
	for _, name := range a.Env {
		// The text is not echoed, as it may be a secret that was pasted here.
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return !wordRune(r) }) {
			p.fail(field+".env", "an entry is not the name of a variable; give only the name, and set its value in the environment")
		}
	}
	for _, file := range a.Files {
		if !filepath.IsLocal(file) || textProblem(file) != "" {
			p.fail(field+".files", "%q is not a path inside the project, or one that starts with ~/", file)
		}
	}
}

// cycles reports each cycle of needs that shares no node with an earlier one.
func (c *compiler) cycles(nodes int) {
	const (
		unseen = iota
		onPath
		done
	)
	type frame struct {
		node  int
		needs []string
	}
	state := make([]byte, nodes)
	var path []frame
	enter := func(node int) {
		_, needs := c.place(node)
		state[node] = onPath
		path = append(path, frame{node, needs})
	}
	for start := range nodes {
		if state[start] == unseen {
			enter(start)
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			if len(top.needs) == 0 {
				state[top.node] = done
				path = path[:len(path)-1]
				continue
			}
			next, known := c.index[top.needs[0]]
			top.needs = top.needs[1:]
			if known && state[next] == unseen {
				enter(next)
			} else if known && state[next] == onPath {
				from := len(path) - 1
				for path[from].node != next {
					from--
				}
				var ids []string
				for _, f := range path[from:] {
					p, _ := c.place(f.node)
					ids = append(ids, p.id)
					state[f.node] = done
				}
				path = path[:from]
				p, _ := c.place(next)
				field := "needs"
				if p.list == "milestones" {
					field = "units"
				}
				p.fail(field, "cycle: %s -> %s; remove one of these needs", strings.Join(ids, " -> "), p.id)
			}
		}
	}
}

// idProblem says why id is unsafe in a path, a ref or an argument, if it is.
func idProblem(id string) string {
	switch {
	case id == "":
		return "is empty"
	case len(id) > maxIDBytes:
		return fmt.Sprintf("is longer than %d bytes", maxIDBytes)
	case !wordRune(rune(id[0])) || strings.Contains(id, "..") ||
		strings.ContainsFunc(id, func(r rune) bool { return !wordRune(r) && r != '-' && r != '.' }):
		return "is unsafe: use letters, digits and '_', and after the first also '-' and single dots"
	}
	return ""
}

func wordRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// textProblem says why text cannot be stored and sent on, if it cannot.
func textProblem(text string) string {
	switch {
	case len(text) > MaxPromptBytes:
		return fmt.Sprintf("has %d bytes, and the limit is 1 MiB", len(text))
	case !utf8.ValidString(text):
		return "is not valid UTF-8"
	case strings.IndexByte(text, 0) >= 0:
		return "has a NUL byte"
	}
	return ""
}
