// Package outofcore splits a launch that exceeds a device's memory limit into subchunks and pipelines them.
package outofcore

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/builder"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/submission"
)

// Pipeline moves subchunks through the slots of each device's ring buffer.
type Pipeline struct {
	*builder.Builder
	Memory *memory.Manager
	// suballocations are those of the current subchunk.
	suballocations []suballocation
}

// ReserveRing ensures that memoryID has a ring allocation of at least bytes.
func (pipeline *Pipeline) ReserveRing(memoryID, bytes int) {
	limit := &pipeline.Memory.Limits[memoryID]
	if bytes == 0 {
		return
	}
	if limit.Ring != nil && limit.Ring.Bytes() < bytes {
		pipeline.Memory.EvictAllocation(limit.Ring)
	}
	if limit.Ring == nil {
		limit.Ring = pipeline.Memory.Allocate(instruction.RingBuffer, memoryID, grid.NewBox1D(0, bytes), 1)
	}
	pipeline.Memory.MarkUsed(limit.Ring)
}

// suballocation is an array within a ring.
type suballocation struct {
	*submission.TrackedAllocation
	bytes grid.Box
}

// LoadSlot suballocates the streamed buffers of piece from the ring at offset, and copies their inputs there.
func (pipeline *Pipeline) LoadSlot(piece *chunk.Part, buffers []*memory.BufferState, offset int) {
	for use, b := range buffers {
		for i := 0; i < len(piece.AllocationBoxes[use]) && piece.UseMemories[use] == memory.StreamedID; i++ {
			a := &submission.TrackedAllocation{BufferID: b.ID, MemoryID: piece.MemoryID,
				Allocation: &backend.Allocation{
					Array: grid.Array{Box: piece.AllocationBoxes[use][i],
						ElemSize: b.ElemSize}, Device: pipeline.Memory.Memories[piece.MemoryID],
				}}
			w := suballocation{a, grid.NewBox1D(offset, offset+a.Bytes())}
			offset += alignBytes(a.Bytes())
			pipeline.addSlotInstruction(instruction.Suballocate, w)
			pipeline.suballocations = append(pipeline.suballocations, w)
			b.Suballocations = append(b.Suballocations, a)
			for _, box := range piece.Read[use] {
				if a.Box.ContainsBox(&box) {
					pipeline.Memory.GatherBox(a, b, box, true)
				}
			}
		}
	}
}

// StoreSlot copies the regions that piece writes from its suballocations to host memory.
func (pipeline *Pipeline) StoreSlot(piece *chunk.Part, buffers []*memory.BufferState) {
	for use, b := range buffers {
		for _, src := range b.Suballocations {
			for _, dst := range b.Placements[memory.HostID].Allocations {
				for _, box := range piece.Write[use] {
					box = box.Intersect(src.Box).Intersect(dst.Box)
					if !box.Empty() {
						pipeline.Memory.CopyBox(dst, src, box)
					}
				}
			}
		}
		b.Suballocations = b.Suballocations[:0]
	}
	for _, w := range pipeline.suballocations {
		pipeline.addSlotInstruction(instruction.ReleaseSuballocation, w)
	}
	pipeline.suballocations = pipeline.suballocations[:0]
}

// addSlotInstruction adds a Carve or a Vacate.
func (pipeline *Pipeline) addSlotInstruction(kind instruction.Kind, w suballocation) {
	in := pipeline.Begin(kind)
	ring := pipeline.Memory.Limits[w.MemoryID].Ring
	in.Dst = w.Allocation
	in.Src = ring.Allocation
	in.Target = w.bytes.Min[2]
	in.Buffer = w.BufferID
	pipeline.Graph.Write(&ring.Uses, w.bytes)
	pipeline.Graph.Write(&w.Uses, w.Box)
	pipeline.End(in)
}
