package main

import (
	"fmt"

	"github.com/muster/muster/mission"
)

// graph returns the earlier units that unit i needs.
type graph func(i int) []int

func wide(int) []int { return nil }

func deep(i int) []int { return []int{i - 1}[:min(i, 1)] }

// diamonds is a chain of them: one unit, eight that need it, one that needs those.
func diamonds(i int) (needs []int) {
	if i%9 != 0 {
		return []int{i - i%9}
	}
	for j := max(0, i-8); j < i; j++ {
		needs = append(needs, j)
	}
	return needs
}

// units returns n command units, each of which adds a line to its own file, and has its own proof.
func (g graph) units(n int) []mission.Unit {
	units := make([]mission.Unit, n)
	for i := range units {
		id := fmt.Sprint("unit-", i)
		file := source(i)
		units[i] = mission.Unit{
			ID:      id,
			Command: fmt.Sprintf("f=%s; [ -f $f ] || mkdir -p ${f%%/*}; echo %s >>$f", file, id),
			Proofs:  []string{fmt.Sprintf("grep -qx %s %s", id, file)},
		}
		for _, need := range g(i) {
			units[i].Needs = append(units[i].Needs, units[need].ID)
		}
	}
	return units
}
