package memory

import (
	"slices"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// padForHalo extends a box that adds a thin halo to a large known one, so that its allocation need not be copied when
// the loop gets wider halos.
func (manager *Manager) padForHalo(p *Placement, elemSize int, box grid.Box) grid.Box {
	const thinHalo, minBytes = 8, 16 << 20
	var known grid.Box
	near := box.Grow(1)
	for _, a := range p.Allocations {
		if a.Box.Overlaps(&near) {
			known = known.BoundingBox(a.Box)
		}
	}
	for _, planned := range p.reserved {
		if planned.Overlaps(&near) {
			known = known.BoundingBox(planned)
		}
	}
	elemSize = max(elemSize, 1)
	if known.Volume() < minBytes/elemSize || known.Volume() > manager.HaloBytes/elemSize {
		return box
	}
	for axis := range grid.Axes {
		capacity := min(manager.MaxMargin, known.Len(axis)/16)
		if growth := known.Min[axis] - box.Min[axis]; growth > 0 && growth <= thinHalo {
			box.Min[axis] = max(box.Min[axis]-capacity, 0)
		}
		if growth := box.Max[axis] - known.Max[axis]; growth > 0 && growth <= thinHalo {
			box.Max[axis] += capacity
		}
	}
	return box
}

// ReserveBox records that box must lie in one allocation of memoryID, and reports whether that requires a new one.
func (manager *Manager) ReserveBox(b *BufferState, memoryID int, box grid.Box) bool {
	p := &b.Placements[memoryID]
	if p.FindCovering(&box) != nil || slices.ContainsFunc(p.reserved, func(planned grid.Box) bool {
		return planned.ContainsBox(&box)
	}) {
		return false
	}
	box = manager.padForHalo(p, b.ElemSize, box)
	for grown := true; grown; {
		p.reserved.AddBoundingBox(box)
		box = p.reserved[len(p.reserved)-1]
		grown = false
		for _, a := range p.Allocations {
			if a.Box.Overlaps(&box) && !box.ContainsBox(&a.Box) {
				box = box.BoundingBox(a.Box)
				grown = true
			}
		}
	}
	return true
}

// EnsureAllocation returns an allocation of b in memoryID that covers box. A new allocation replaces those it
// overlaps.
func (manager *Manager) EnsureAllocation(b *BufferState, memoryID int, box grid.Box) *submission.TrackedAllocation {
	p := &b.Placements[memoryID]
	manager.ReserveBox(b, memoryID, box)
	if len(p.reserved) == 0 {
		return manager.MarkUsed(p.FindCovering(&box))
	}
	// An allocation that is about to be replaced is replaced now, so that no message of this task holds up the Free
	// that a later Alloc waits for.
	i := slices.IndexFunc(p.reserved, func(planned grid.Box) bool { return planned.ContainsBox(&box) })
	if i < 0 {
		return manager.MarkUsed(p.FindCovering(&box))
	}
	larger := manager.Allocate(b.ID, memoryID, p.reserved[i], b.ElemSize)
	before := len(p.Allocations)
	p.reserved = slices.Delete(p.reserved, i, i+1)
	p.Allocations = append(slices.DeleteFunc(p.Allocations, func(old *submission.TrackedAllocation) bool {
		if !larger.Box.ContainsBox(&old.Box) {
			return false
		}
		for _, patch := range b.Valid {
			if patch.Value&(1<<memoryID) != 0 && patch.Box.Overlaps(&old.Box) {
				manager.CopyBox(larger, old, patch.Box.Intersect(old.Box))
			}
		}
		manager.FreeAllocation(old)
		return true
	}), larger)
	// After an eviction, reallocations no longer indicate a growing access pattern.
	if len(p.Allocations) <= before && manager.TransferStats.Evictions == 0 {
		b.reallocationCount++
		event := instruction.Reallocation{Buffer: b.ID, Count: b.reallocationCount}
		manager.Reallocations = append(manager.Reallocations, event)
	}
	return larger
}

// Allocate emits the allocation of box of buffer id in memoryID, after any evictions that it requires.
func (manager *Manager) Allocate(id kernel.BufferID, memoryID int, box grid.Box,
	elemSize int) *submission.TrackedAllocation {
	a := &submission.TrackedAllocation{BufferID: id, MemoryID: memoryID, Allocation: &backend.Allocation{
		Array: grid.Array{Box: box, ElemSize: elemSize}, Device: manager.Memories[memoryID],
	}}
	manager.evictUntilFits(memoryID, a.Bytes())
	manager.Usage[memoryID].AddBytes(manager.MarkUsed(a).Bytes())
	in := manager.Begin(instruction.Alloc)
	in.Dst = a.Allocation
	in.Buffer = id
	manager.Graph.Write(&a.Uses, box)
	// The allocation depends on earlier frees, so that reordering cannot raise peak memory usage.
	for _, free := range manager.frees[memoryID] {
		manager.Graph.AddDependency(free, depend.Order)
	}
	manager.End(in)
	return a
}

// FreeAllocation emits the instruction that frees a after its last use.
func (manager *Manager) FreeAllocation(a *submission.TrackedAllocation) {
	manager.Usage[a.MemoryID].AddBytes(-a.Bytes())
	if a.BufferID < 0 {
		manager.internalFrees++
	}
	in := manager.Begin(instruction.Free)
	in.Dst = a.Allocation
	in.Buffer = a.BufferID
	manager.Graph.Write(&a.Uses, a.Box)
	manager.End(in)
	manager.frees[a.MemoryID] = append(manager.DropIDsBelowFloor(manager.frees[a.MemoryID]), in.ID)
}

// ReleaseBuffer frees a buffer after its last use.
func (manager *Manager) ReleaseBuffer(id kernel.BufferID) {
	b := manager.Buffers[id]
	for _, p := range b.Placements {
		for _, a := range p.Allocations {
			manager.FreeAllocation(a)
		}
	}
	for _, m := range b.stagingBuffers {
		manager.FreeAllocation(m.TrackedAllocation)
	}
	if b.Scratch != nil {
		manager.FreeAllocation(b.Scratch)
	}
	delete(manager.Buffers, id)
}

// CreateBuffer declares a buffer. initial, if given, is an allocation in Home with all of its contents, which the
// buffer takes over.
func (manager *Manager) CreateBuffer(id kernel.BufferID, elemSize int, initial *backend.Allocation) {
	b := &BufferState{ID: id, ElemSize: elemSize, Placements: make([]Placement, len(manager.Memories))}
	if initial != nil {
		b.Placements[manager.StagingID].Allocations = []*submission.TrackedAllocation{{Allocation: initial,
			BufferID: id, MemoryID: manager.StagingID}}
		manager.Usage[manager.StagingID].AddBytes(initial.Bytes())
		b.Valid.Set(initial.Box, 1<<manager.StagingID)
	}
	manager.Buffers[id] = b
}
