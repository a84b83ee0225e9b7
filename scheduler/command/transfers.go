package command

import (
	"cmp"
	"slices"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/scheduler/task"
)

// plan caches the regions and owners that a launch analysis implies for this rank.
type plan struct{ uses []usePlan }

type usePlan struct {
	read, write grid.Region
	owners      grid.Map[owner]
	// If OverlapDepth is positive, redundantRegion contains the peer-owned elements that this rank also computes, and
	// peerRedundantRegions the locally owned elements that peers also compute.
	redundantRegion      grid.Region
	peerRedundantRegions []transfer
	// readers caches the results of findReaders.
	readers []readerCacheEntry
}

type readerCacheEntry struct {
	owned             grid.Box
	requiredTransfers []transfer
}

type transfer struct {
	peer int
	box  grid.Box
}

func (g *Generator) getPlan(analysis *access.LaunchAnalysis) *plan {
	if p := g.plans[analysis]; p != nil {
		return p
	}
	p := &plan{make([]usePlan, len(analysis.Buffers))}
	for i := range p.uses {
		u := &p.uses[i]
		u.read, u.write = analysis.ComputeRankRegions(&analysis.Buffers[i])
		for _, tile := range analysis.Buffers[i].WriteBoxes {
			if analysis.Buffers[i].Layout != nil {
				split := analysis.ComputeStorageSplit(&analysis.Buffers[i])
				u.owners = append(u.owners,
					grid.MapEntry[owner]{Box: split.Box, Value: newOwner(split, grid.OwnerMap{2: {Dim: 2, Scale: 1}})})
				continue
			}
			u.owners = append(u.owners, grid.MapEntry[owner]{Box: tile.Box,
				Value: newOwner(analysis.Split, tile.Owners)})
		}
		for _, listed := range analysis.Buffers[i].Owners {
			u.owners = append(u.owners, grid.MapEntry[owner]{Box: listed.Box, Value: newSingleOwner(listed.Value)})
		}
		if analysis.OverlapDepth > 0 {
			u.computeRedundantRegions(analysis, &analysis.Buffers[i], g.rank)
		}
	}
	g.plans.Put(analysis, p)
	return p
}

func (u *usePlan) computeRedundantRegions(analysis *access.LaunchAnalysis, use *access.BufferAccess, rank int) {
	localChunk := analysis.Split.Chunk(rank)
	_, owned := use.ComputeRegions(localChunk)
	u.redundantRegion = slices.Clone(u.write)
	for _, box := range owned {
		u.redundantRegion.Subtract(box)
	}
	if len(owned) == 0 {
		return
	}
	for coordinates := range analysis.Split.GetChunkCoordinates(analysis.ExpandByOverlap(localChunk)).Points {
		if peer := analysis.Split.GetChunkIndex(coordinates); peer != rank {
			_, written := use.ComputeRegions(analysis.ExpandByOverlap(analysis.Split.Chunk(peer)))
			for _, box := range owned {
				for _, shared := range written.AppendIntersection(nil, box) {
					u.peerRedundantRegions = append(u.peerRedundantRegions, transfer{peer, shared})
				}
			}
		}
	}
}

// findReaders inverts the access map of use, and returns the parts of owned that each peer reads.
func (g *Generator) findReaders(analysis *access.LaunchAnalysis, u *usePlan, use *access.BufferAccess,
	owned grid.Box) []transfer {
	for i := range u.readers {
		if u.readers[i].owned == owned {
			return u.readers[i].requiredTransfers
		}
	}
	var requiredTransfers []transfer
	split := &analysis.Split
	split.SearchChunks(func(items grid.Box) bool {
		return use.MayRead(analysis.ExpandByOverlap(items), owned)
	}, func(chunkIndex int) {
		peer := split.GetOwner(chunkIndex)
		if peer == g.rank {
			return
		}
		read, _ := use.ComputeRegions(analysis.ExpandByOverlap(split.Chunk(chunkIndex)))
		for _, box := range read.AppendIntersection(nil, owned) {
			requiredTransfers = append(requiredTransfers, transfer{peer, box})
		}
	})
	const maxCachedReaders = 128
	u.readers = append(u.readers[max(0, len(u.readers)-maxCachedReaders):], readerCacheEntry{owned, requiredTransfers})
	return requiredTransfers
}

const maxUnfilteredOwners = 4

func (g *Generator) addPushes(t *task.Task, p *plan, use int) {
	id := t.Call.Buffer(use)
	b := g.getBuffer(id)
	g.transfers = g.transfers[:0]
	// Shrinking ranges, as in Gaussian elimination, accumulate many owner entries, so filter by bounding box.
	boundingBox, bounded := grid.Box{}, false
	if len(b.owners) > maxUnfilteredOwners {
		boundingBox, bounded = t.Call.Shape.Buffers[use].GetBoundingBox()
	}
	for i := range b.owners {
		if bounded && !b.owners[i].Box.Overlaps(&boundingBox) {
			continue
		}
		b.owners[i].Value.forEachBoxOfRank(g.rank, b.owners[i].Box, func(owned grid.Box) {
			g.transfers = append(g.transfers,
				g.findReaders(t.Call.Shape, &p.uses[use], &t.Call.Shape.Buffers[use], owned)...)
		})
	}
	g.forEachMissing(b.getSentRegion, func(peer int, box grid.Box) {
		g.addAccess(g.graph.Read, Push, t, id, box).Peer = peer
	})
}

func (g *Generator) addAwaits(t *task.Task, p *plan, use int) {
	id := t.Call.Buffer(use)
	b := g.getBuffer(id)
	g.transfers = g.transfers[:0]
	for i := range b.owners {
		for _, box := range p.uses[use].read {
			if !b.owners[i].Box.Overlaps(&box) {
				continue
			}
			b.owners[i].Value.forEachOwnedBox(box.Intersect(b.owners[i].Box), func(peer int, ownedBox grid.Box) {
				if peer != g.rank {
					g.transfers = append(g.transfers, transfer{peer, ownedBox})
				}
			})
		}
	}
	g.forEachMissing(func(int) *grid.Region { return &b.received },
		func(peer int, box grid.Box) { g.addAccess(g.graph.Write, Await, t, id, box).Peer = peer })
}

// forEachMissing yields the parts of g.transfers that are not in copies(peer), and adds them to it. Sender and receiver
// compute the same region with different decompositions, so the boxes are canonicalized.
func (g *Generator) forEachMissing(copies func(peer int) *grid.Region, yield func(peer int, box grid.Box)) {
	slices.SortFunc(g.transfers, func(a, b transfer) int { return cmp.Compare(a.peer, b.peer) })
	for remaining := g.transfers; len(remaining) > 0; {
		peer := remaining[0].peer
		for g.region = g.region[:0]; len(remaining) > 0 && remaining[0].peer == peer; remaining = remaining[1:] {
			g.region = append(g.region, remaining[0].box)
		}
		existing := copies(peer)
		for _, box := range *existing {
			g.region.Subtract(box)
		}
		for _, box := range grid.Union(g.region) {
			yield(peer, box)
			existing.Add(box)
		}
	}
}
