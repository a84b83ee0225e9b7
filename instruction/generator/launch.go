package generator

import (
	"slices"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// prepareLaunch makes the tables and exchange buffers of call resident for p.
func (g *Generator) prepareLaunch(call *kernel.Call, p *chunk.Part) {
	if p.Sparse != nil {
		g.tables.prepareTables(call, p)
	}
	g.Transfers.PrepareExchanges(call, p)
}

// mapping holds the parts and residency requests that a shape implies for this rank.
type mapping struct {
	parts []chunk.Part
	// Requests are those of the parts that are not streamed.
	Requests []memory.ResidencyRequest
}

// getMapping returns the cached parts of this rank's chunk for call, computing them on first use.
func (g *Generator) getMapping(call *kernel.Call) *mapping {
	shape := call.Shape
	if m := g.mappings[shape]; m != nil {
		return m
	}
	parts := make([]chunk.Part, len(shape.DeviceChunks))
	uses := make([]int, len(shape.Buffers))
	for i, mapped := range shape.DeviceChunks {
		p := &parts[i]
		*p = chunk.Part{
			Index: i, DeviceIndex: mapped.Device, MemoryID: 1 + mapped.Device, Subrange: chunk.NewSubrange(shape,
				mapped.Items),
			AllocationBoxes: make([]grid.Region, len(uses)), AccessLimits: make([][]kernel.Limit, len(uses)),
		}
		if shape.Plan.IsSparse {
			p.Sparse = &chunk.SparseLaunch{
				Points:   shape.Space.IntersectBox(p.Items),
				SpansKey: shape.FormatSpanTableKey(p.Items),
			}
		}
		p.EndBlock = kernel.ReductionBlocks(p.GetLaunchRange()).Count
		if call.HostFunc != nil {
			g.planWindows(call, p)
		}
		for use := range uses {
			uses[use] = use
			p.UseMemories = append(p.UseMemories, p.MemoryID)
			if shape.IsZeroCopy(use, p.DeviceIndex) {
				p.UseMemories[use] = g.Memory.StagingID
			}
		}
		p.ComputeAllocationBoxes(call, uses)
	}
	g.pipeline.PlanParts(call, parts, g.getBuffers(call))
	m := &mapping{parts, chunk.CollectRequests(g.Memory.Limits, parts, func(p *chunk.Part) bool {
		return p.OutOfCore == nil
	})}
	g.mappings.Put(shape, m)
	return m
}

// getBuffers returns the buffers of a call by use, until the next call.
func (g *Generator) getBuffers(call *kernel.Call) []*memory.BufferState {
	g.usedBuffers = g.usedBuffers[:0]
	for use := range call.Shape.Buffers {
		g.usedBuffers = append(g.usedBuffers, g.Memory.Buffers[call.Buffer(use)])
	}
	return g.usedBuffers
}

// ReserveForExecute reserves the allocations for an Execute of call, and reports whether a new one is needed.
func (g *Generator) ReserveForExecute(call *kernel.Call) (allocates bool) {
	parts := g.getMapping(call).parts
	for use, b := range g.getBuffers(call) {
		for i := range parts {
			p := &parts[i]
			for j := 0; j < len(p.AllocationBoxes[use]) &&
				(p.UseMemories[use] != memory.StreamedID || len(p.Write[use]) > 0); j++ {
				allocates = g.Memory.ReserveBox(b, p.GetOutputMemory(use), p.AllocationBoxes[use][j]) || allocates
			}
		}
	}
	return allocates
}

// Execute runs a call on this rank's chunk, which is not empty. A closure of one part may have a promise to fulfill.
func (g *Generator) Execute(call *kernel.Call, promise *submission.Promise) {
	m := g.getMapping(call)
	parts, buffers := m.parts, g.getBuffers(call)
	if len(m.Requests) > 0 {
		g.Memory.PinAllocations(m.Requests, buffers, 0)
	}
	// All devices fetch before any launches, so that none waits for a sibling's kernel.
	for use, b := range buffers {
		for i := range parts {
			if parts[i].OutOfCore == nil {
				g.establishCoherence(b, &parts[i], use)
			}
		}
	}
	for _, slot := range call.Reductions {
		g.reserveBlocks(g.Memory.Buffers[call.Operands[slot].Buffer], call.Operands[slot].Reducer, parts)
	}
	for i := range parts {
		p := &parts[i]
		switch {
		case p.OutOfCore != nil:
			continue
		case call.HostFunc != nil:
			g.addHostTask(call, p, buffers, promise)
		default:
			g.prepareLaunch(call, p)
			sections := g.splitForOverlap(call, p, buffers)
			for j := range sections {
				g.addLaunch(call, p, &sections[j], buffers)
			}
			if sections == nil {
				g.addLaunch(call, p, &p.Subrange, buffers)
			}
		}
		// An eviction for a later part must not bring older data back over these writes.
		p.MarkWritten(buffers)
	}
	// Out-of-core parts come last, since they may evict the allocations of the other parts.
	for i := range parts {
		if parts[i].OutOfCore != nil {
			g.executeOutOfCore(call, &parts[i], buffers)
		}
	}
	g.Memory.PendingTransfers = g.Memory.PendingTransfers[:0]
	g.Memory.StagedSegments = g.Memory.StagedSegments[:0]
}

// establishCoherence allocates the boxes of use for p and makes those that p reads coherent.
func (g *Generator) establishCoherence(b *memory.BufferState, p *chunk.Part, use int) {
	for _, box := range p.AllocationBoxes[use] {
		g.Memory.EnsureAllocation(b, p.UseMemories[use], box)
	}
	for _, box := range p.Read[use] {
		g.Memory.MakeCoherent(b, b.Placements[p.UseMemories[use]].FindCovering(&box), box)
	}
}

func (g *Generator) addLaunch(call *kernel.Call, p *chunk.Part, s *chunk.Subrange, buffers []*memory.BufferState) {
	in := g.Begin(instruction.Launch)
	if in.LaunchStorage == nil {
		in.LaunchStorage = &kernel.Launch{}
	}
	l := in.LaunchStorage
	in.Name = call.Name
	in.Device = g.Memory.Memories[p.MemoryID]
	in.Launch = l
	l.Variant = call.Variant
	l.Chunk = s.Items
	l.Interior = s.Items.Intersect(call.Shape.Interior)
	l.Shape = call.Shape
	l.BlockItems = p.BlockItems
	l.Value = append(l.Value[:0], call.Value...)
	l.Slots = l.Slots[:0]
	l.Allocations = l.Allocations[:0]
	l.Views = l.Views[:0]
	l.Partials = l.Partials[:0]

	l.Points = nil
	if p.Sparse != nil {
		g.tables.bindTables(l, p)
	}
	l.Ghosts = slices.Grow(l.Ghosts[:0], len(call.Shape.Plan.Ghosts))[:len(call.Shape.Plan.Ghosts)]
	g.pieceRanges = g.pieceRanges[:0]
	for use, b := range buffers {
		first := len(l.Allocations)
		for _, a := range b.GetAllocations(p.UseMemories[use]) {
			if g.RecordAccesses(a, s.Read[use], s.Write[use]) && p.AccessLimits[use] == nil {
				l.Allocations = append(l.Allocations, kernel.BoundAllocation{Array: &a.Array})
			}
			for i := range p.AccessLimits[use] {
				if limit := &p.AccessLimits[use][i]; a.Box.ContainsBox(&limit.Box) {
					l.Allocations = append(l.Allocations, kernel.BoundAllocation{Array: &a.Array, Limit: limit})
				}
			}
		}
		if len(call.Exchanges) > 0 {
			g.Transfers.BindExchangeBuffers(l, call, use, p)
		}
		g.pieceRanges = append(g.pieceRanges, [2]int{first, len(l.Allocations)})
	}
	for _, operand := range call.Operands {
		binding := kernel.Binding{Size: operand.Size}
		if operand.Use >= 0 {
			binding.First = g.pieceRanges[operand.Use][0]
			binding.End = g.pieceRanges[operand.Use][1]
		}
		l.Slots = append(l.Slots, binding)
	}
	for i, view := range call.Shape.Plan.Views {
		b := l.Slots[view.Parameter]
		l.Views = append(l.Views, nil)
		for _, piece := range l.Allocations[b.First:b.End] {
			if piece.Box.Overlaps(&p.Views[i]) {
				l.Views[i] = piece.Array
			}
		}
	}
	for _, slot := range call.Reductions {
		b := g.Memory.Buffers[call.Operands[slot].Buffer]
		first := getBlockResults(b, p.Index).Min[2]
		results := grid.NewBox1D(first+p.FirstBlock, first+p.EndBlock)
		g.Graph.Write(&b.Scratch.Uses, results)
		l.Partials = append(l.Partials,
			kernel.Partial{Reducer: call.Operands[slot].Reducer, Array: &b.Scratch.Array, First: results.Min[2]})
	}
	g.End(in)
}

// executeOutOfCore runs p one subchunk at a time. Streamed inputs are copied to a ring slot, and outputs to the host.
func (g *Generator) executeOutOfCore(call *kernel.Call, p *chunk.Part, buffers []*memory.BufferState) {
	s, limit := p.OutOfCore, &g.Memory.Limits[p.MemoryID]
	for use, b := range buffers {
		for i := 0; i < len(p.AllocationBoxes[use]) && p.UseMemories[use] == memory.StreamedID &&
			len(p.Write[use]) > 0; i++ {
			g.Memory.EnsureAllocation(b, memory.HostID, p.AllocationBoxes[use][i])
		}
	}
	g.Memory.PinAllocations(s.Requests, buffers, s.SlotCount*s.SlotBytes)
	for use, b := range buffers {
		if p.UseMemories[use] != memory.StreamedID {
			g.establishCoherence(b, p, use)
		}
	}
	g.pipeline.ReserveRing(p.MemoryID, s.SlotCount*s.SlotBytes)
	g.prepareLaunch(call, p)
	for i := range s.Subchunks {
		piece := &s.Subchunks[i]
		limit.SlotCounter++
		g.pipeline.LoadSlot(piece, buffers, limit.SlotCounter%max(s.SlotCount, 1)*s.SlotBytes)
		if call.HostFunc != nil {
			g.addHostTask(call, piece, buffers, nil)
		} else {
			g.addLaunch(call, piece, &piece.Subrange, buffers)
		}
		g.pipeline.StoreSlot(piece, buffers)
	}
	p.MarkWritten(buffers)
}
