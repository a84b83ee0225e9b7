// Package depend derives the edges of a dependency graph from the boxes that its nodes read and write. The task,
// command and instruction graphs all use it.
//
// A horizon is a node that depends on all earlier nodes. Adding a horizon applies the previous one: every later node
// depends on the applied horizon, which replaces all older nodes in the trackers. This bounds the state regardless of
// program length. An epoch is a horizon that is applied immediately.
package depend

import "github.com/skein/skein/internal/grid"

// ID identifies a node of a graph. IDs are sequential and start at 1.
type ID int64

// Kind is the type of a dependency.
type Kind uint8

const (
	// Flow is a read-after-write dependency.
	Flow Kind = iota
	// Anti is a write-after-read or write-after-write dependency.
	Anti
	// Order is a dependency without data, such as one on a horizon or an epoch.
	Order
)

// Edge is a dependency on the earlier node Predecessor.
type Edge struct {
	Predecessor ID
	Kind        Kind
}

// Tracker stores the last writers of one array, and its readers since those writes. The zero value represents an array
// with no accesses.
type Tracker struct {
	writers, readers accessIndex
	appliedHorizon   ID
}

// Graph allocates node IDs and collects the edges of the newest node. The zero value is an empty graph.
type Graph struct {
	// Disabled makes the methods that add nodes, edges or accesses no-ops.
	Disabled bool

	last, appliedHorizon, horizon ID
	edges                         []Edge
	// edgeIndices[id-appliedHorizon] is the index in edges of the edge from node id. A stale entry is out of range or
	// refers to an edge from another node, so the slice is never cleared.
	edgeIndices []int
	// recent contains the nodes added since the newest horizon.
	recent           []node
	frontSize, depth int
}

type node struct {
	depth        int32
	hasSuccessor bool
}

// Add adds a node and returns its ID. Later calls of Read, Write and AddDependency apply to that node.
func (g *Graph) Add() ID {
	if g.Disabled {
		return g.last
	}
	g.last++
	g.edges = g.edges[:0]
	g.recent = append(g.recent, node{depth: 1})
	g.frontSize++
	g.depth = max(g.depth, 1)
	if g.appliedHorizon != 0 {
		g.edges = append(g.edges, Edge{g.appliedHorizon, Order})
	}
	return g.last
}

// Edges returns the edges of the newest node. The slice is valid until the next node is added.
func (g *Graph) Edges() []Edge { return g.edges }

// AppliedHorizon returns the horizon or epoch on which every new node depends.
func (g *Graph) AppliedHorizon() ID { return g.appliedHorizon }

// Depth returns the length of the critical path since the newest horizon.
func (g *Graph) Depth() int { return g.depth }

// FrontSize returns the number of nodes since the newest horizon that have no successor.
func (g *Graph) FrontSize() int { return g.frontSize }

// AddDependency adds an edge of the given kind from predecessor to the newest node.
func (g *Graph) AddDependency(predecessor ID, kind Kind) {
	if predecessor <= g.appliedHorizon || predecessor == g.last || g.Disabled {
		return
	}
	for ID(len(g.edgeIndices)) <= predecessor-g.appliedHorizon {
		g.edgeIndices = append(g.edgeIndices, 0)
	}
	edgeIndex := &g.edgeIndices[predecessor-g.appliedHorizon]
	if *edgeIndex < len(g.edges) && g.edges[*edgeIndex].Predecessor == predecessor {
		g.edges[*edgeIndex].Kind = min(g.edges[*edgeIndex].Kind, kind)
		return
	}
	*edgeIndex = len(g.edges)
	g.edges = append(g.edges, Edge{predecessor, kind})
	if predecessor <= g.horizon {
		return
	}
	before := &g.recent[predecessor-g.horizon-1]
	newest := &g.recent[len(g.recent)-1]
	if !before.hasSuccessor {
		before.hasSuccessor = true
		g.frontSize--
	}
	newest.depth = max(newest.depth, before.depth+1)
	g.depth = max(g.depth, int(newest.depth))
}

// Read records that the newest node reads box.
func (g *Graph) Read(t *Tracker, box grid.Box) {
	if g.Disabled || box.Empty() {
		return
	}
	g.pruneTracker(t)
	t.writers.visitOverlapping(&box, func(m *grid.Map[ID]) {
		for i := range *m {
			if p := &(*m)[i]; p.Box.OverlapsNonEmpty(&box) {
				g.AddDependency(p.Value, Flow)
			}
		}
	})
	t.readers.add(box, g.last)
}

// Write records that the newest node writes box.
func (g *Graph) Write(t *Tracker, box grid.Box) {
	if g.Disabled || box.Empty() {
		return
	}
	g.pruneTracker(t)
	g.supersedeAccesses(&t.readers, &box)
	g.supersedeAccesses(&t.writers, &box)
	t.writers.add(box, g.last)
}

// Access records that the newest node reads the region read, and then writes the region write.
func (g *Graph) Access(t *Tracker, read, write grid.Region) {
	for _, box := range read {
		g.Read(t, box)
	}
	for _, box := range write {
		g.Write(t, box)
	}
}

// supersedeAccesses adds an Anti edge from each node in index that accessed box, and removes box from their entries.
func (g *Graph) supersedeAccesses(index *accessIndex, box *grid.Box) {
	emptied := false
	index.visitOverlapping(box, func(m *grid.Map[ID]) {
		for i := len(*m) - 1; i >= 0; i-- {
			if p := &(*m)[i]; p.Box.OverlapsNonEmpty(box) {
				g.AddDependency(p.Value, Anti)
				m.SubtractFromEntry(i, box)
			}
		}
		emptied = emptied || len(*m) == 0 && m != &index.tail
	})
	if emptied {
		index.removeEmptyBlocks()
	}
}

func (g *Graph) pruneTracker(t *Tracker) {
	if t.appliedHorizon == g.appliedHorizon {
		return
	}
	t.appliedHorizon = g.appliedHorizon
	t.writers.pruneUpTo(g.appliedHorizon)
	t.readers.pruneUpTo(g.appliedHorizon)
}

// AddHorizon adds a node that depends on all earlier nodes, and applies the previous horizon.
func (g *Graph) AddHorizon() ID {
	if g.Disabled {
		return g.appliedHorizon
	}
	g.last++
	g.edges = g.edges[:0]
	if g.horizon != 0 {
		g.edges = append(g.edges, Edge{g.horizon, Order})
	}
	for i, n := range g.recent {
		if !n.hasSuccessor {
			g.edges = append(g.edges, Edge{g.horizon + 1 + ID(i), Order})
		}
	}
	g.appliedHorizon, g.horizon = g.horizon, g.last
	g.recent, g.frontSize, g.depth = g.recent[:0], 0, 0
	return g.last
}

// AddEpoch adds a node that depends on all earlier nodes, and on which all later nodes depend.
func (g *Graph) AddEpoch() ID {
	g.appliedHorizon = g.AddHorizon()
	return g.appliedHorizon
}
