package mission

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/spec"
)

const (
	// maxForEachIDBytes leaves room in an id for an item's name and digest.
	maxForEachIDBytes = 60
	// An item's id ends in a digest of its path. It is short if the id spells the whole path.
	shortItemDigest, longItemDigest = 6, 12
)

// Expand returns the options with each unit that has a [Unit.ForEach] replaced by one
// for each of its items. files are the slash paths of a commit's files. It is pure. A
// run calls it with the commit that the mission starts from, and then [Compile].
//
// An item's unit has [Unit.Item] set, and an id that depends only on the unit's id and
// the item. If anything needs the unit, a milestone of them all takes its id.
//
// The error is a [Mistakes], as for a glob that matches nothing.
func (o Options) Expand(files []string) (Options, error) {
	x, err := expand(o, files)
	return x.Options, err
}

func (o Options) hasForEach() bool {
	return slices.ContainsFunc(o.Units, func(u Unit) bool { return u.ForEach != "" })
}

// expansion is a mission's options as they are compiled, and where their units came from.
type expansion struct {
	Options
	// sources has a place for each of the first units. It is nil if they are the plan's own.
	sources []place
}

func expand(o Options, files []string) (expansion, error) {
	x := expansion{Options: o}
	if !o.hasForEach() {
		return x, nil
	}
	c := &compiler{}
	taken := map[string]int{}
	needed := map[string]bool{}
	for _, u := range o.Units {
		taken[u.ID]++
		for _, need := range u.Needs {
			needed[need] = true
		}
	}
	x.Units = nil
	members := map[string][]string{}
	var joins []Milestone
	for i, u := range o.Units {
		p := place{c, "units", i, u.ID}
		if u.ForEach == "" {
			x.add(u, p)
			continue
		}
		if taken[u.ID] > 1 || slices.ContainsFunc(o.Milestones, func(m Milestone) bool { return m.ID == u.ID }) {
			p.fail("id", "duplicate id: rename one")
		}
		for _, item := range p.items(&u, files) {
			one := u.forItem(item)
			x.add(one, p)
			members[u.ID] = append(members[u.ID], one.ID)
		}
		// One node between them keeps two such units from having an edge for each pair of items.
		if needed[u.ID] {
			joins = append(joins, Milestone{ID: u.ID, Units: members[u.ID]})
		}
	}
	for i := range x.Units {
		x.Units[i].Supersedes = spellOut(x.Units[i].Supersedes, members)
	}
	x.Milestones = slices.Concat(o.Milestones, joins)
	for i, m := range o.Milestones {
		x.Milestones[i].Units = spellOut(m.Units, members)
	}
	return x, c.err()
}

func (x *expansion) add(u Unit, source place) {
	x.Units = append(x.Units, u)
	x.sources = append(x.sources, source)
}

// spellOut replaces each name that has members by them.
func spellOut(names []string, members map[string][]string) []string {
	var all []string
	for _, name := range names {
		if list, expanded := members[name]; expanded {
			all = append(all, list...)
		} else {
			all = append(all, name)
		}
	}
	return all
}

// onPlan rewrites the [Mistakes] in err to be about the units that the plan has, each
// once. It returns any other error as it is.
func (x expansion) onPlan(err error) error {
	mistakes, ok := errors.AsType[Mistakes](err)
	if !ok || x.sources == nil {
		return err
	}
	var own Mistakes
	seen := map[Mistake]bool{}
	for _, m := range mistakes {
		var i int
		var field string
		if n, _ := fmt.Sscanf(m.Path, "units[%d].%s", &i, &field); n == 2 && i < len(x.sources) {
			m.Path = x.sources[i].path(field)
			m.ID = x.sources[i].id
		}
		if !seen[m] {
			seen[m] = true
			own = append(own, m)
		}
	}
	return own
}

// forEach checks the keys that are about items, and reports whether they are sound.
func (p place) forEach(u *Unit) bool {
	before := len(p.c.mistakes)
	if problem := textProblem(u.Item); problem != "" {
		p.fail("item", "it %s", problem)
	} else if len(spec.ItemVariable)+len(u.Item) >= maxCommandBytes {
		p.fail("item", "it has %d bytes, and the limit is 128 KiB", len(u.Item))
	}
	if u.ForEach == "" {
		return len(p.c.mistakes) == before
	}
	p.globs("for_each", []string{u.ForEach})
	if u.Item != "" {
		p.fail("item", "for_each gives each unit its item; keep one of them")
	}
	if len(u.ID) > maxForEachIDBytes {
		p.fail("id", "with for_each an id may have %d bytes, as each item's is made from it", maxForEachIDBytes)
	}
	return len(p.c.mistakes) == before
}

// items returns the paths that a unit's ForEach selects.
func (p place) items(u *Unit, files []string) []string {
	if problem := idProblem(u.ID); problem != "" {
		p.fail("id", "the id %s", problem)
	}
	if !p.forEach(u) {
		return nil
	}
	items := protect.Select(u.ForEach, files)
	if i := slices.IndexFunc(items, func(item string) bool { return !utf8.ValidString(item) }); i >= 0 {
		p.fail("for_each", "the name of %q is not UTF-8, so it cannot be stored: rename it, or narrow the glob", items[i])
	}
	if len(items) == 0 {
		p.fail("for_each", "%q matches no file or folder in the commit that the mission starts from. "+
			"A glob starts at the repository's root, only ** crosses a slash, and uncommitted files do not count", u.ForEach)
	}
	return items
}

// forItem returns the unit for one of u's items.
func (u Unit) forItem(path string) Unit {
	u.ID = itemID(u.ID, path)
	u.ForEach = ""
	u.Item = path
	if strings.HasPrefix(path, "-") { // a program would take it for an option
		u.Item = "./" + path
	}
	return u
}

// itemID names an item's unit by the end of its path, as far as an id can spell that.
func itemID(id, path string) string {
	name := strings.Join(strings.FieldsFunc(path, func(r rune) bool { return !wordRune(r) }), "-")
	room := maxIDBytes - len(id) - len(".-") - longItemDigest
	name = strings.TrimPrefix(name[max(0, len(name)-room):], "-")
	digits := longItemDigest
	if len(name) == len(path) {
		digits = shortItemDigest
	}
	return id + "." + cmp.Or(name, "item") + "-" + spec.Sum([]byte(path))[:digits]
}

// withItem returns a prompt that names the unit's item, if it has one.
func withItem(prompt, item string) string {
	if item == "" {
		return prompt
	}
	return fmt.Sprintf("%s\n\nDo this for one item only: %q. Your shell and the proofs have it in $%s.", strings.TrimRight(prompt, "\n"), item, spec.ItemVariable)
}

// globsWithItem puts the item in place of its variable, where it matches only itself.
func globsWithItem(globs []string, item string) []string {
	if item == "" {
		return globs
	}
	literal := protect.Literal(item)
	replacer := strings.NewReplacer("${"+spec.ItemVariable+"}", literal, "$"+spec.ItemVariable, literal)
	var with []string
	for _, glob := range globs {
		with = append(with, replacer.Replace(glob))
	}
	return with
}
