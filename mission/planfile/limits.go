package planfile

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/mission"
)

const maxDepth = 100

// maxValues bounds the parsed tree, which takes some 170 bytes a value however
// short the value is.
const maxValues = 4_000_000

var (
	errTooDeep       = errors.New("it nests far deeper than any plan does")
	errTooManyUnits  = fmt.Errorf("the plan has more than the limit of %d units: split it into several missions or runs", mission.MaxUnits)
	errTooManyValues = fmt.Errorf("it has more than the limit of %d values", maxValues)
)

// blockUnits counts the items of a top-level `units:` block, so that a plan
// far past the limit is refused without building its tree.
func blockUnits(text string) int {
	count := 0
	inside := false
	dash := -1
	for line := range strings.Lines(text) {
		rest := strings.TrimLeft(line, " ")
		indent := len(line) - len(rest)
		switch {
		case rest == "" || rest[0] == '\n' || rest[0] == '#':
		case inside && (strings.HasPrefix(rest, "- ") || rest == "-\n") && (dash < 0 || dash == indent):
			count++
			dash = indent
		case indent == 0:
			inside = strings.HasPrefix(rest, "units:")
		case dash < 0:
			inside = false
		}
	}
	return count
}

// checkAliases measures the document as it would be with every alias written
// out, visiting each node once.
func (f file) checkAliases(root *yaml.Node) error {
	type size struct{ values, bytes int }
	endless := size{maxValues + 1, MaxBytes + 1}
	anchors := map[*yaml.Node]size{}
	var measure func(n *yaml.Node) size
	measure = func(n *yaml.Node) size {
		if n.Kind == yaml.AliasNode {
			if s, ok := anchors[n.Alias]; ok {
				return s
			}
			return endless // it is inside its own anchor
		}
		total := size{1, len(n.Value)}
		for _, child := range n.Content {
			s := measure(child)
			total = size{min(total.values+s.values, endless.values), min(total.bytes+s.bytes, endless.bytes)}
		}
		if n.Anchor != "" {
			anchors[n] = total
		}
		return total
	}
	if s := measure(root); s.values > maxValues || s.bytes > MaxBytes {
		return fmt.Errorf("%s is past the limit of %d MiB or %d values, counting each alias as what it stands for", f.name, MaxBytes>>20, maxValues)
	}
	return nil
}

// nesting stops the YAML parser when it goes too deep, or when one bracketed
// list, which blockUnits cannot see into, has too many items to be units.
type nesting struct {
	siblings [maxDepth + 2]int // collections so far in the open one, by their depth
	err      error
}

func (n *nesting) CheckDepth(depth int, ctx *yaml.DepthContext) error {
	if depth > maxDepth {
		n.err = errTooDeep
	} else if ctx.Kind == yaml.DepthKindFlow {
		n.siblings[depth+1] = 0
		n.siblings[depth]++
		if depth > 1 && n.siblings[depth] > mission.MaxUnits {
			n.err = errTooManyUnits
		}
	}
	return n.err
}

// CheckAlias allows all, as the parser is not asked to expand any.
func (*nesting) CheckAlias(int, int) error { return nil }
