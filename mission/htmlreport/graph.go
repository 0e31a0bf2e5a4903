package htmlreport

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/mission/internal/words"
)

const (
	// maxLabelled is the most units whose names fit in the graph.
	maxLabelled = 80
	// maxEdges bounds the lines that are not on the critical path.
	maxEdges = 5000
	margin   = 8
)

// graph is laid out in layers from left to right, in pixels.
type graph struct {
	Width, Height int
	shape
	Nodes []node
	Edges []edge
	// Thinned is set if some edges are not drawn.
	Thinned bool
}

// shape is the size of a node, the gaps around it, and the nodes in a column.
type shape struct {
	W, H                int
	Labelled            bool
	gap, layerGap, rows int
}

type node struct {
	*unit
	X, Y  int
	Label string
}

type edge struct {
	Path, From, To string
	Critical       bool
}

func newGraph(units []*unit) graph {
	g := graph{shape: shape{W: 14, H: 14, gap: 4, layerGap: 30, rows: 25}}
	if len(units) <= maxLabelled {
		g.shape = shape{W: 132, H: 30, Labelled: true, gap: 10, layerGap: 44, rows: 14}
	}
	placed := map[*unit]node{}
	x := margin
	for _, layer := range layers(units) {
		// Each unit goes near the middle of what it needs, so that few lines cross.
		pull := map[*unit]int{}
		for _, u := range layer {
			for _, need := range u.needs {
				pull[u] += placed[need].Y
			}
			pull[u] /= max(1, len(u.needs))
		}
		slices.SortStableFunc(layer, func(a, b *unit) int { return cmp.Compare(pull[a], pull[b]) })
		columns := (len(layer)-1)/g.rows + 1
		for i, u := range layer {
			n := node{u, x + i%columns*(g.W+g.gap), margin + i/columns*(g.H+g.gap), words.Line(u.ID, 16)}
			g.Nodes = append(g.Nodes, n)
			placed[u] = n
			g.Width = max(g.Width, n.X+g.W+margin)
			g.Height = max(g.Height, n.Y+g.H+margin)
		}
		x = g.Width - margin + g.layerGap
	}
	for _, to := range g.Nodes {
		for _, need := range to.needs {
			from, shown := placed[need]
			critical := to.Critical && to.after == need
			if !shown || !critical && len(g.Edges) >= maxEdges {
				g.Thinned = true
				continue
			}
			x1 := from.X + g.W
			y1 := from.Y + g.H/2
			y2 := to.Y + g.H/2
			path := fmt.Sprintf("M%d %dH%dC%d %[2]d %[4]d %d %d %[5]d", x1, y1, max(x1, to.X-g.layerGap), to.X-g.layerGap/2, y2, to.X)
			g.Edges = append(g.Edges, edge{path, need.Anchor, to.Anchor, critical})
		}
	}
	return g
}

// layers puts each unit one layer past all that it needs, and each mission
// past the one before.
func layers(units []*unit) (list [][]*unit) {
	depths := map[*unit]int{}
	floor := 0
	var depth func(*unit) int
	depth = func(u *unit) int {
		d, known := depths[u]
		if !known {
			d = floor
			for _, need := range u.needs {
				if need.Anchor != "" {
					d = max(d, depth(need)+1)
				}
			}
			depths[u] = d
		}
		return d
	}
	for i, u := range units {
		if i > 0 && u.Mission != units[i-1].Mission {
			floor = len(list)
		}
		d := depth(u)
		for len(list) <= d {
			list = append(list, nil)
		}
		list[d] = append(list[d], u)
	}
	return list
}
