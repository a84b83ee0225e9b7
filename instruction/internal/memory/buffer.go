package memory

import (
	"math/bits"
	"unsafe"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// GetAllocations returns those of a memory, or the windows of the piece that is streamed.
func (b *BufferState) GetAllocations(memoryID int) []*submission.TrackedAllocation {
	if memoryID == StreamedID {
		return b.Suballocations
	}
	return b.Placements[memoryID].Allocations
}

// Mask has a bit for each memory.
type Mask uint64

// First returns the lowest memory ID in s.
func (s Mask) First() int { return bits.TrailingZeros64(uint64(s)) }

// BufferState holds a buffer's allocations, and records which memories have a valid copy of each element.
type BufferState struct {
	ID                kernel.BufferID
	ElemSize          int
	reallocationCount int
	// Effects orders the closures that use a host object, which has no elements.
	Effects depend.Tracker
	// Valid specifies which memories hold this rank's newest copy of each element. An element with no entry is still
	// zero, or has never been needed here.
	Valid          grid.Map[Mask]
	Placements     []Placement
	stagingBuffers []*StagingBuffer
	// Suballocations are the buffer's ring allocations for the current subchunk.
	Suballocations []*submission.TrackedAllocation
	// Layout is that of a compact buffer, once a kernel has used it.
	Layout *space.Layout
	// Scratch holds partial reduction results, and BlockEnds the end offset of each part's blocks.
	Scratch   *submission.TrackedAllocation
	BlockEnds []int
}

// Placement holds the disjoint allocations and the reserved boxes of a buffer in one memory.
type Placement struct {
	Allocations []*submission.TrackedAllocation
	reserved    grid.Region
}

// FindCovering returns the allocation that contains box, or nil.
func (p *Placement) FindCovering(box *grid.Box) *submission.TrackedAllocation {
	for _, a := range p.Allocations {
		if a.Box.ContainsBox(box) {
			return a
		}
	}
	return nil
}

// ComputeDigest hashes the state that determines later instructions for b, with before as the seed.
func (b *BufferState) ComputeDigest(before grid.Digest) grid.Digest {
	// A trace keeps the allocations that it uses alive, so their addresses are not used again.
	identity := func(a *submission.TrackedAllocation) grid.Digest {
		if a == nil {
			return 0
		}
		return before.With(int(uintptr(unsafe.Pointer(a.Allocation))))
	}
	sum := identity(b.Scratch)
	for i := range b.Valid {
		sum += before.WithBox(&b.Valid[i].Box).With(int(b.Valid[i].Value))
	}
	for memoryID, p := range b.Placements {
		sum += before.With(memoryID, len(p.reserved))
		for _, a := range p.Allocations {
			sum += identity(a)
		}
	}
	for _, m := range b.stagingBuffers {
		sum += identity(m.TrackedAllocation)
	}
	return sum
}
