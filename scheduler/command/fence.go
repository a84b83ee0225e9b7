package command

import (
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/task"
)

// For fences and broadcasts, each rank sends its owned boxes to all destination ranks, ignoring existing replicas. All
// ranks have the same owner map, so they enumerate boxes in the same order.

func (g *Generator) addFence(t *task.Task) {
	first := len(g.Out)
	isDestination := t.Root == task.EveryRank || t.Root == g.rank
	addDirectTransfer := func(kind Kind, peer int, box grid.Box, dependency depend.ID) {
		id := g.graph.Add()
		g.graph.AddDependency(dependency, depend.Flow)
		c := g.appendCommand(kind, t, id)
		c.Buffer = t.Buffer
		c.Box = box
		c.Peer = peer
		c.Direct = true
	}
	replicated := grid.Region{t.Box}.AppendIntersection(g.region[:0], t.Box)
	for _, entry := range g.getBuffer(t.Buffer).owners {
		replicated.Subtract(entry.Box)
		if box := entry.Box.Intersect(t.Box); !isDestination {
			entry.Value.forEachBoxOfRank(g.rank, box, func(ownedBox grid.Box) {
				g.addAccess(g.graph.Read, Push, t, t.Buffer, ownedBox).Peer = t.Root
			})
			continue
		}
		entry.Value.forEachOwnedBox(entry.Box.Intersect(t.Box), func(owner int, ownedBox grid.Box) {
			if owner != g.rank {
				addDirectTransfer(Await, owner, ownedBox, 0)
				return
			}
			capture := g.addAccess(g.graph.Read, Capture, t, t.Buffer, ownedBox).ID
			for peer := 0; peer < g.ranks && t.Root == task.EveryRank; peer++ {
				if peer != g.rank {
					addDirectTransfer(Push, peer, ownedBox, capture)
				}
			}
		})
	}
	for i := 0; i < len(replicated) && isDestination; i++ {
		g.addAccess(g.graph.Read, Capture, t, t.Buffer, replicated[i])
	}
	g.region = replicated
	id := g.graph.Add()
	g.addEdgesFrom(first)
	g.appendCommand(Fence, t, id).Buffer = t.Buffer
}

// broadcastBuffer replicates the whole of the small buffer id on every rank.
func (g *Generator) broadcastBuffer(t *task.Task, id kernel.BufferID) {
	for _, entry := range g.getBuffer(id).owners {
		entry.Value.forEachOwnedBox(entry.Box, func(owner int, ownedBox grid.Box) {
			if owner != g.rank {
				g.addAccess(g.graph.Write, Await, t, id, ownedBox).Peer = owner
				return
			}
			for peer := range g.ranks {
				if peer != g.rank {
					g.addAccess(g.graph.Read, Push, t, id, ownedBox).Peer = peer
				}
			}
		})
	}
}
