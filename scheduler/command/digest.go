package command

import (
	"hash/maphash"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

var seed = maphash.MakeSeed()

// ComputeDigest hashes the ownership and replica state of the buffers in ids, which together with the tasks determines
// their commands. owners covers only the ownership entries, whose order is the same on all ranks.
func (g *Generator) ComputeDigest(ids []kernel.BufferID) (all, owners grid.Digest) {
	for _, id := range ids {
		b := g.buffers[id]
		if b == nil {
			continue
		}
		for i := range b.owners {
			owners = owners.With(int(id), int(maphash.Comparable(seed, b.owners[i])))
		}
		hashReplicas := func(peer int, region grid.Region) {
			for i := range region {
				all += grid.Digest(id).With(peer).WithBox(&region[i])
			}
		}
		hashReplicas(g.rank, b.received)
		for _, r := range b.sent {
			hashReplicas(r.peer, r.region)
		}
	}
	return all + owners, owners
}
