package command

import (
	"cmp"
	"slices"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// owner identifies the last writer of each element of a box: ownerMap maps the element to a chunk of split, and split
// maps the chunk to a rank.
type owner struct {
	split    grid.Split
	ownerMap grid.OwnerMap
}

// newOwner normalizes the unsplit axes, so that owners that differ only on those axes compare equal and their boxes
// coalesce.
func newOwner(split grid.Split, ownerMap grid.OwnerMap) owner {
	for axis, parts := range split.Parts {
		if parts == 1 {
			split.Box = split.Box.Slice(axis, 0, 1)
			split.Grain[axis] = 1
			ownerMap[axis] = grid.AxisMap{}
		}
	}
	return owner{split, ownerMap}
}

// newSingleOwner returns the owner of a box that one rank has written.
func newSingleOwner(rank int) owner {
	return newOwner(grid.Split{Parts: grid.Point{1, 1, 1}, First: rank}, grid.OwnerMap{})
}

// forEachBoxOfRank yields the parts of box that rank owns, in the order of forEachOwnedBox.
func (o *owner) forEachBoxOfRank(rank int, box grid.Box, yield func(ownedBox grid.Box)) {
	o.split.ForEachChunk(rank, func(chunk grid.Box) {
		if ownedBox := o.ownerMap.GetOwnedBox(box, chunk); !ownedBox.Empty() {
			yield(ownedBox)
		}
	})
}

// forEachOwnedBox yields each part of box with its owner, without iterating over all ranks.
func (o *owner) forEachOwnedBox(box grid.Box, yield func(rank int, ownedBox grid.Box)) {
	if box.Empty() {
		return
	}
	for coordinates := range o.split.GetChunkCoordinates(o.ownerMap.GetOwners(box, o.split.Box)).Points {
		chunkIndex := o.split.GetChunkIndex(coordinates)
		if ownedBox := o.ownerMap.GetOwnedBox(box, o.split.Chunk(chunkIndex)); !ownedBox.Empty() {
			yield(o.split.GetOwner(chunkIndex), ownedBox)
		}
	}
}

// buffer is this rank's coherence state for one buffer.
type buffer struct {
	// owners has no entry for replicated data: initial contents and reduction results.
	owners grid.Map[owner]
	// received is the region of valid local replicas of remote data. sent lists the valid remote replicas of local
	// data, sorted by peer.
	received grid.Region
	sent     []replica
}

type replica struct {
	peer   int
	region grid.Region
}

func (g *Generator) getBuffer(id kernel.BufferID) *buffer {
	b := g.buffers[id]
	if b == nil {
		b = &buffer{}
		g.buffers[id] = b
	}
	return b
}

func (b *buffer) getSentRegion(peer int) *grid.Region {
	i, found := slices.BinarySearchFunc(b.sent, peer, func(r replica, peer int) int {
		return cmp.Compare(r.peer, peer)
	})
	if !found {
		b.sent = slices.Insert(b.sent, i, replica{peer: peer})
	}
	return &b.sent[i].region
}

func (b *buffer) overwrite(written grid.MapEntry[owner]) {
	b.owners.Set(written.Box, written.Value)
	b.invalidateCopies(written.Box)
}

// replicate records that every rank has written identical data to box.
func (b *buffer) replicate(box grid.Box) {
	b.owners.Delete(box)
	b.invalidateCopies(box)
}

func (b *buffer) invalidateCopies(box grid.Box) {
	b.received.Subtract(box)
	for i := range b.sent {
		b.sent[i].region.Subtract(box)
	}
}
