package oracle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A plan is a plan file, and what the generator knows about its units.
type plan struct {
	Setup       []string     `json:"setup,omitempty" yaml:"setup,omitempty"`
	Guards      []string     `json:"guards,omitempty" yaml:"guards,omitempty"`
	ProofAccess *access      `json:"proof_access,omitempty" yaml:"proof_access,omitempty"`
	Units       []*unit      `json:"units" yaml:"units"`
	Milestones  []*milestone `json:"milestones,omitempty" yaml:"milestones,omitempty"`
}

type access struct {
	Network bool `json:"network" yaml:"network"`
}

type milestone struct {
	ID     string   `json:"id" yaml:"id"`
	Units  []string `json:"units" yaml:"units"`
	Proofs []string `json:"proofs" yaml:"proofs"`
}

// A role says what must become of a unit whose needs were delivered.
type role string

const (
	// right is delivered on its first attempt, unless its rival is delivered.
	right role = "right"
	// mended is wrong on its first attempt and right on its second.
	mended role = "mended"
	// wrong is never delivered.
	wrong role = "wrong"
)

type unit struct {
	ID             string   `json:"id" yaml:"id"`
	Needs          []string `json:"needs,omitempty" yaml:"needs,omitempty"`
	Supersedes     []string `json:"supersedes,omitempty" yaml:"supersedes,omitempty"`
	Tier           string   `json:"tier,omitempty" yaml:"tier,omitempty"`
	Access         *access  `json:"access,omitempty" yaml:"access,omitempty"`
	AlreadyPassing string   `json:"already_passing,omitempty" yaml:"already_passing,omitempty"`
	Attempts       int      `json:"attempts,omitempty" yaml:"attempts,omitempty"`
	Prompt         string   `json:"prompt,omitempty" yaml:"prompt,omitempty"`
	Command        string   `json:"command,omitempty" yaml:"command,omitempty"`
	Proofs         []string `json:"proofs" yaml:"proofs"`

	role role
	// script is what its command or its agent does to the checkout.
	script string
	// writes is a file that only this unit makes. It is empty if the unit changes nothing.
	writes string
	// rival contradicts this unit, and neither needs the other.
	rival string
	// generated is a tracked file that setup makes from what this unit changes.
	generated string
	// generator is the command of setup that makes it.
	generator string
	// slow marks an effect whose proof fails until a person says that it is done.
	slow bool
}

func (u *unit) parks() bool { return u.Tier == "T4" }

// provedOnce reports whether the unit is an effect that changes no file.
func (u *unit) provedOnce() bool {
	return u.Command != "" && (u.parks() || u.Access != nil) && u.writes == ""
}

func (p *plan) unit(id string) *unit {
	i := slices.IndexFunc(p.Units, func(u *unit) bool { return u.ID == id })
	if i < 0 {
		return nil
	}
	return p.Units[i]
}

// needs returns what a unit or a milestone waits for directly.
func (p *plan) needs(id string) []string {
	for _, m := range p.Milestones {
		if m.ID == id {
			return m.Units
		}
	}
	u := p.unit(id)
	return slices.Concat(u.Needs, u.Supersedes)
}

// ready reports whether all that id waits for, directly or not, is done.
func (p *plan) ready(id string, done map[string]bool) bool {
	return !slices.ContainsFunc(p.needs(id), func(need string) bool { return !done[need] || !p.ready(need, done) })
}

// An obligation is a command that a report vouches for. A guard has no unit.
type obligation struct {
	unit    string
	command string
	// once marks the proof of an effect, which need not hold on later commits.
	once bool
}

func (o obligation) String() string {
	switch {
	case o.unit == "":
		return fmt.Sprintf("the guard %q", o.command)
	case o.once:
		return fmt.Sprintf("the run-once proof %q of %s", o.command, o.unit)
	}
	return fmt.Sprintf("the proof %q of %s", o.command, o.unit)
}

// obligations returns what must have passed if these units and milestones are done.
func (p *plan) obligations(done map[string]bool) []obligation {
	superseded := map[string]bool{}
	for _, u := range p.Units {
		for _, id := range u.Supersedes {
			superseded[id] = superseded[id] || done[u.ID]
		}
	}
	var list []obligation
	for _, command := range p.Guards {
		list = append(list, obligation{command: command})
	}
	add := func(id string, proofs []string, once bool) {
		if !done[id] || superseded[id] {
			return
		}
		for _, command := range proofs {
			list = append(list, obligation{unit: id, command: command, once: once})
		}
	}
	for _, u := range p.Units {
		add(u.ID, u.Proofs, u.provedOnce())
	}
	for _, m := range p.Milestones {
		add(m.ID, m.Proofs, false)
	}
	return list
}

// encode returns the plan as a file of the format "yaml" or "json".
func (p *plan) encode(format string) ([]byte, error) {
	if format == "yaml" {
		return yaml.Marshal(p)
	}
	return json.MarshalIndent(p, "", "  ")
}

// agent returns a shell script that does each prompt unit.
func (p *plan) agent() string {
	var script strings.Builder
	script.WriteString("cat > /dev/null\ncase $MUSTER_UNIT in\n")
	for _, u := range p.Units {
		if u.Prompt != "" {
			fmt.Fprintf(&script, "%s) %s ;;\n", u.ID, u.script)
		}
	}
	script.WriteString("*) exit 1 ;;\nesac\n")
	return script.String()
}
