package command

import (
	"slices"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/task"
)

// addEdgesFrom makes the newest node depend on the commands in Out[first:].
func (g *Generator) addEdgesFrom(first int) {
	for i := first; i < len(g.Out); i++ {
		g.graph.AddDependency(g.Out[i].ID, depend.Flow)
	}
}

// addExchanges adds the Gather or Scatter commands of t, whose Gather commands start at Out[first].
func (g *Generator) addExchanges(kind Kind, t *task.Task, first int) {
	for i := range t.Call.Exchanges {
		exchange := &t.Call.Exchanges[i]
		use := &t.Call.Shape.Buffers[exchange.Use]
		buffer := t.Call.Buffer(exchange.Use)
		if kind == Scatter && !use.IsPrivatized {
			continue
		}
		id := g.graph.Add()
		access := g.graph.Read
		if kind == Scatter {
			g.addEdgesFrom(first)
			g.getBuffer(buffer).invalidateCopies(use.Write[0])
			access = g.graph.Write
		}
		for j := range exchange.Exports {
			access(g.trackers.GetTracker(buffer), exchange.Exports[j].Box)
		}
		c := g.appendCommand(kind, t, id)
		c.Buffer = buffer
		c.Box = use.Read[0]
		c.Slot = i
	}
}

// Ownership specifies which rank has the newest data for each element of a buffer. It is the same on all ranks.
type Ownership struct{ owners grid.Map[owner] }

// Ownership returns the current ownership of buffer id. The result is a view that the next Add may modify.
func (g *Generator) Ownership(id kernel.BufferID) Ownership { return Ownership{g.getBuffer(id).owners} }

// Clone returns an independent copy of o.
func (o Ownership) Clone() Ownership { return Ownership{slices.Clone(o.owners)} }

// Equal reports whether o and other have identical entries.
func (o Ownership) Equal(other Ownership) bool { return slices.Equal(o.owners, other.owners) }

// Each yields each part of box with its owner. It yields replicated parts with the rank self.
func (o Ownership) Each(box grid.Box, self int, yield func(rank int, ownedBox grid.Box)) {
	for i := range o.owners {
		o.owners[i].Value.forEachOwnedBox(box.Intersect(o.owners[i].Box), yield)
	}
	for _, ownedBox := range o.getReplicatedRegion(box) {
		yield(self, ownedBox)
	}
}

// Covers reports whether each element of box has one owner.
func (o Ownership) Covers(box grid.Box) bool { return len(o.getReplicatedRegion(box)) == 0 }

func (o Ownership) getReplicatedRegion(box grid.Box) grid.Region {
	remaining := grid.Union([]grid.Box{box})
	for i := range o.owners {
		remaining.Subtract(o.owners[i].Box)
	}
	return remaining
}

// AssignOwners distributes the replicated elements of box evenly over the ranks along axis.
func (g *Generator) AssignOwners(id kernel.BufferID, box grid.Box, axis int) {
	for _, ownedBox := range g.Ownership(id).getReplicatedRegion(box) {
		limit := grid.Point{1, 1, 1}
		ownerMap := grid.OwnerMap{}
		limit[axis] = g.ranks
		ownerMap[axis] = grid.AxisMap{Dim: axis, Scale: 1}
		g.getBuffer(id).owners.Set(ownedBox, newOwner(grid.NewSplit(box, g.ranks, limit, grid.Point{}), ownerMap))
	}
}
