package generator

import (
	"math/bits"
	"unsafe"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// A scalar's scratch array in host memory has a pair of values for each round between ranks, then a value for each
// part, then one for each block.
const (
	maxRounds = 32
	partStart = 2 * maxRounds
)

// BarrierBuffer is the target of a barrier, which is a reduction whose value nobody reads.
const BarrierBuffer kernel.BufferID = 0

var barrierReducer = &kernel.Reducer{
	Count: 1, Identity: []byte{0}, Combine: func(_, _ unsafe.Pointer, _ int) {},
}

// reserveBlocks allocates scratch space for the block results of parts, and stores their end offsets in b.BlockEnds.
func (g *Generator) reserveBlocks(b *memory.BufferState, r *kernel.Reducer, parts []chunk.Part) {
	end := partStart + len(parts)
	b.BlockEnds = b.BlockEnds[:0]
	for i := range parts {
		end += parts[i].EndBlock
		b.BlockEnds = append(b.BlockEnds, end)
	}
	if b.Scratch != nil && b.Scratch.Box.Max[2] >= end {
		return
	}
	if b.Scratch != nil {
		g.Memory.FreeAllocation(b.Scratch)
	}
	b.Scratch = g.Memory.Allocate(b.ID, memory.HostID, grid.NewBox1D(0, end), r.Size())
}

func getBlockResults(b *memory.BufferState, part int) grid.Box {
	if part == 0 {
		return grid.NewBox1D(partStart+len(b.BlockEnds), b.BlockEnds[0])
	}
	return grid.NewBox1D(b.BlockEnds[part-1], b.BlockEnds[part])
}

// Assign sets a scalar to the identity of r, on this rank.
func (g *Generator) Assign(id kernel.BufferID, r *kernel.Reducer) {
	b := g.Memory.Buffers[id]
	result := g.Memory.EnsureAllocation(b, g.Memory.StagingID, grid.NewBox1D(0, 1))
	g.addReduction(r, result, grid.Box{}, result, 0)
	b.Valid.Set(result.Box, 1<<g.Memory.StagingID)
}

// Reduce sets a scalar, or bins, on every rank, to the combination of what the preceding Execute left on each. A rank
// that had none contributes the identity.
func (g *Generator) Reduce(id kernel.BufferID, r *kernel.Reducer) {
	b, whole := g.Memory.Buffers[id], grid.NewBox1D(0, r.Count)
	if len(b.BlockEnds) == 0 {
		g.reserveBlocks(b, r, nil)
	}
	result := g.Memory.EnsureAllocation(b, g.Memory.StagingID, whole)
	if r.IncludesCurrentValue {
		g.Memory.MakeCoherent(b, result, whole)
		g.Memory.PendingTransfers = g.Memory.PendingTransfers[:0]
	}
	values := grid.NewBox1D(partStart, partStart+len(b.BlockEnds))
	if len(b.BlockEnds) == 1 {
		values = getBlockResults(b, 0)
	} else {
		for part := range b.BlockEnds {
			g.addReduction(r, b.Scratch, getBlockResults(b, part), b.Scratch, partStart+part)
		}
	}
	b.BlockEnds = b.BlockEnds[:0]
	b.Valid.Set(whole, 1<<g.Memory.StagingID)

	// Recursive doubling over the largest power of two of ranks. Each remaining rank uses a partner in that set.
	inner := 1 << (bits.Len(uint(g.Ranks)) - 1)
	round := 0
	exchangeValues := func(peer int, send bool) {
		local, other := 2*round, 2*round+1
		if peer < g.Rank {
			local, other = other, local
		}
		g.addReduction(r, b.Scratch, values, b.Scratch, local)
		if send {
			g.Transfers.AddMessage(instruction.Send, b.Scratch, peer, grid.NewBox1D(local, local+1))
		}
		g.Transfers.AddMessage(instruction.Receive, b.Scratch, peer, grid.NewBox1D(other, other+1))
		values = grid.NewBox1D(2*round, 2*round+2)
		round++
	}
	if g.Rank >= inner {
		g.addReduction(r, b.Scratch, values, b.Scratch, 0)
		g.Transfers.AddMessage(instruction.Send, b.Scratch, g.Rank-inner, grid.NewBox1D(0, 1))
		g.Transfers.AddMessage(instruction.Receive, result, g.Rank-inner, whole)
		return
	}
	if g.Rank+inner < g.Ranks {
		exchangeValues(g.Rank+inner, false)
	}
	for distance := 1; distance < inner; distance *= 2 {
		exchangeValues(g.Rank^distance, true)
	}
	g.addReduction(r, b.Scratch, values, result, 0).KeepsOld = r.IncludesCurrentValue
	if g.Rank+inner < g.Ranks {
		g.Transfers.AddMessage(instruction.Send, result, g.Rank+inner, whole)
	}
}

func (g *Generator) addReduction(r *kernel.Reducer, src *submission.TrackedAllocation, values grid.Box,
	dst *submission.TrackedAllocation, target int) *instruction.Instruction {
	in := g.Begin(instruction.Reduce)
	in.Buffer = dst.BufferID
	in.KeepsOld = false
	in.Reducer = r
	in.Src = src.Allocation
	in.Box = values
	in.Dst = dst.Allocation
	in.Target = target
	if !values.Empty() {
		g.Graph.Read(&src.Uses, values)
		g.Graph.Write(&src.Uses, values)
	}
	g.Graph.Write(&dst.Uses, grid.NewBox1D(target, target+r.Size()/dst.ElemSize))
	g.End(in)
	return in
}
