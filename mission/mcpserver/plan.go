package mcpserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/tier"
)

// The keys that the calling model may set. Each describes work, or only adds to what
// must hold. Some that look harmless are left out:
//
//   - env reaches setup, which has the network, and names such as BASH_ENV run code there;
//   - already_passing lets through work that would otherwise park or be contested;
//   - model and local choose who sees the code, and which seats of the council can vote;
//   - message is trusted as a person's words, and could sign off in their name;
//   - candidates runs more agents at once than Parallel allows.
var (
	planKeys      = []string{"units", "milestones", "tier", "guards", "protect"}
	unitKeys      = []string{"id", "needs", "prompt", "command", "proofs", "tier", "markers", "paths", "supersedes", "attempts", "timeout", "for_each"}
	milestoneKeys = []string{"id", "units", "proofs"}
)

// plan is the calling model's draft, joined with the server's settings.
type plan struct {
	draft planfile.Plan
	// text is the whole as a plan file, with which a person can resume or amend the run.
	text  string
	whole planfile.Plan
}

// admit refuses a draft that sets what is not the calling model's to set.
func (c Config) admit(text string) (p plan, err error) {
	p.draft, err = planfile.ParsePlan("plan", text)
	if err != nil {
		return p, err
	}
	if mistakes := c.oversteps(p.draft.Options); len(mistakes) > 0 {
		return p, p.draft.Locate(mistakes)
	}
	p.text, err = planText(c.join(p.draft.Options))
	if err != nil {
		return p, err
	}
	p.whole, err = planfile.ParsePlan(PlanFile, p.text)
	return p, err
}

func (c Config) oversteps(draft mission.Options) (found mission.Mistakes) {
	refuseKeys := func(path, id string, set, allowed []string) {
		for _, key := range set {
			if !slices.Contains(allowed, key) {
				found = append(found, mission.Mistake{Path: path + key, ID: id,
					Message: "only the person who starts the server can set this; the keys that you may use here are " + strings.Join(allowed, ", ")})
			}
		}
	}
	refuseTier := func(path, id string, t tier.Tier) {
		if least := c.Settings.Tier; t.Valid() && t < least {
			found = append(found, mission.Mistake{Path: path + "tier", ID: id, Message: fmt.Sprintf("the server's settings ask for at least %s", least)})
		}
	}
	top := draft
	top.Units = nil
	refuseKeys("", "", keysOf(top), planKeys)
	refuseTier("", "", draft.Tier)
	for i, u := range draft.Units {
		path := fmt.Sprintf("units[%d].", i)
		refuseKeys(path, u.ID, keysOf(u), unitKeys)
		refuseTier(path, u.ID, u.Tier)
	}
	for i, m := range draft.Milestones {
		refuseKeys(fmt.Sprintf("milestones[%d].", i), m.ID, keysOf(m), milestoneKeys)
	}
	return found
}

// keysOf returns the keys that are set. Its encoding leaves out those at their default.
func keysOf[T mission.Options | mission.Unit | mission.Milestone](value T) []string {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(spec.Marshal(value), &keys) // it is an object
	return slices.Sorted(maps.Keys(keys))
}

// join adds an admitted draft to the settings.
func (c Config) join(draft mission.Options) mission.Options {
	opts := c.Settings
	opts.Units = slices.Clone(draft.Units)
	opts.Milestones = draft.Milestones
	opts.Tier = cmp.Or(draft.Tier, opts.Tier)
	opts.Guards = spec.Union(opts.Guards, draft.Guards)
	opts.Protect = spec.Union(opts.Protect, draft.Protect)
	for i := range opts.Units {
		u := &opts.Units[i]
		u.Unprotect = c.Unprotect
		// A command's edits of tests are accepted unread, which is what unprotect grants.
		if u.Command != "" && !c.AllowCommands {
			u.Tier = tier.T4
		}
	}
	return opts
}

// planText writes options as a plan file, in which a timeout has its unit.
func planText(opts mission.Options) (string, error) {
	type unit struct {
		mission.Unit
		Timeout string `json:"timeout,omitempty"`
	}
	file := struct {
		mission.Options
		Units []unit `json:"units"`
	}{Options: opts}
	for _, u := range opts.Units {
		written := unit{Unit: u}
		if u.Timeout != 0 {
			written.Timeout = u.Timeout.String()
		}
		file.Units = append(file.Units, written)
	}
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(file)
	return text.String(), err
}
