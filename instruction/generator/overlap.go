package generator

import (
	"slices"
	"sort"

	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// Below this many items, extra launches cost more than the wait that they hide.
const minOverlapItems = 1 << 16

// splitForOverlap splits p into an interior that is independent of pending transfers, and the boundary. It returns
// nil if p must run as one launch, as with reductions and declared regions.
func (g *Generator) splitForOverlap(call *kernel.Call, p *chunk.Part, buffers []*memory.BufferState) []chunk.Subrange {
	if len(g.Memory.PendingTransfers) == 0 || len(call.Reductions)+call.Shape.CountDeclarations() > 0 ||
		p.Items.Volume() < minOverlapItems || p.Sparse != nil {
		return nil
	}
	g.pendingRegions = g.pendingRegions[:0]
	for _, a := range g.Memory.PendingTransfers {
		if use := slices.Index(buffers, a.Buffer); use >= 0 && a.MemoryID == p.UseMemories[use] {
			g.pendingRegions = append(g.pendingRegions, chunk.PendingRegion{Use: use, Box: a.Box})
		}
	}
	if slices.Equal(g.pendingRegions, p.PendingRegions) {
		return p.OverlapSubranges
	}
	p.PendingRegions = slices.Clone(g.pendingRegions)
	p.OverlapSubranges = nil
	core := p.Items
	for _, pending := range p.PendingRegions {
		core = shrinkToIndependent(call.Shape, core, pending)
	}
	if core != p.Items && core.Volume() > p.Items.Volume()/2 {
		rest := grid.Region{p.Items}
		rest.Subtract(core)
		for _, items := range slices.Insert(rest, 0, core) {
			p.OverlapSubranges = append(p.OverlapSubranges, chunk.NewSubrange(call.Shape, items))
		}
	}
	return p.OverlapSubranges
}

// shrinkToIndependent returns the largest box, obtained by shrinking one side of core, that does not read pending.
func shrinkToIndependent(shape *access.LaunchAnalysis, core grid.Box, pending chunk.PendingRegion) (best grid.Box) {
	clear := func(items grid.Box) bool { return !shape.Buffers[pending.Use].MayRead(items, pending.Box) }
	if clear(core) {
		return core
	}
	for axis, splittable := range shape.Splittable {
		lo, hi := core.Min[axis], core.Max[axis]
		for _, without := range []func(n int) grid.Box{
			func(n int) grid.Box { return core.Slice(axis, lo+n, hi) },
			func(n int) grid.Box { return core.Slice(axis, lo, hi-n) },
		} {
			rest := without(sort.Search(hi-lo, func(n int) bool { return clear(without(n)) }))
			if splittable && rest.Volume() > best.Volume() {
				best = rest
			}
		}
	}
	return best
}
