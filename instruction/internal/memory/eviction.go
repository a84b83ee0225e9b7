package memory

import (
	"slices"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/submission"
)

// Limit is the state of a device's memory under a limit.
type Limit struct {
	// MaxBytes is the memory limit, or 0 for no limit.
	MaxBytes int64
	// Allocations used after pinTime are pinned and cannot be evicted.
	pinTime int64
	// Ring is the ring buffer for out-of-core subchunks. SlotCounter selects its next slot.
	Ring        *submission.TrackedAllocation
	SlotCounter int
}

// MarkUsed marks a as the most recently used allocation and returns it.
func (manager *Manager) MarkUsed(a *submission.TrackedAllocation) *submission.TrackedAllocation {
	manager.Clock++
	a.LastUseTime = manager.Clock
	return a
}

func (manager *Manager) hasCapacity(memoryID, bytes int) bool {
	limit := manager.Limits[memoryID].MaxBytes
	return limit == 0 || manager.Usage[memoryID].Bytes+int64(bytes) <= limit
}

// evictUntilFits evicts unpinned allocations in LRU order until bytes more fit in memoryID.
func (manager *Manager) evictUntilFits(memoryID, bytes int) {
	for !manager.hasCapacity(memoryID, bytes) {
		var oldest *submission.TrackedAllocation
		consider := func(a *submission.TrackedAllocation) {
			if a != nil && a.MemoryID == memoryID && a.LastUseTime <= manager.Limits[memoryID].pinTime &&
				(oldest == nil || a.LastUseTime < oldest.LastUseTime) {
				oldest = a
			}
		}
		consider(manager.Limits[memoryID].Ring)
		for _, b := range manager.Buffers {
			for _, a := range b.Placements[memoryID].Allocations {
				consider(a)
			}
			for _, m := range b.stagingBuffers {
				consider(m.TrackedAllocation)
			}
		}
		if oldest == nil {
			return
		}
		manager.EvictAllocation(oldest)
	}
}

// EvictAllocation frees an allocation, after copying to the host what no other memory holds.
func (manager *Manager) EvictAllocation(a *submission.TrackedAllocation) {
	defer manager.FreeAllocation(a)
	if limit := &manager.Limits[a.MemoryID]; a == limit.Ring {
		limit.Ring = nil
		return
	}
	b, memoryBit := manager.Buffers[a.BufferID], Mask(1)<<a.MemoryID
	p := &b.Placements[a.MemoryID]
	if i := slices.Index(p.Allocations, a); i >= 0 {
		for _, patch := range slices.Clone(b.Valid) {
			if patch.Value&memoryBit == 0 || !patch.Box.Overlaps(&a.Box) {
				continue
			}
			box, holders := patch.Box.Intersect(a.Box), patch.Value&^memoryBit
			if holders == 0 {
				manager.ReserveBox(b, HostID, a.Box)
				manager.CopyBox(manager.EnsureAllocation(b, HostID, box), a, box)
				holders = 1 << HostID
			}
			b.Valid.Set(box, holders)
		}
		p.Allocations = slices.Delete(p.Allocations, i, i+1)
		manager.TransferStats.Evictions++
	} else {
		b.stagingBuffers = slices.DeleteFunc(b.stagingBuffers, func(m *StagingBuffer) bool {
			return m.TrackedAllocation == a
		})
	}
}

// ResidencyRequest lists the boxes of one use that must be resident in one memory.
type ResidencyRequest struct {
	Use, MemoryID int
	Boxes         grid.Region
}

// PinAllocations protects the allocations of requests from eviction and makes them fit beside reserved bytes. If they
// exceed the limit, it first drops lookahead reservations and then evicts oversized allocations.
func (manager *Manager) PinAllocations(requests []ResidencyRequest, buffers []*BufferState, reserved int) {
	for memoryID := range manager.Limits {
		manager.Limits[memoryID].pinTime = manager.Clock
	}
	if reserved == 0 && manager.pinIfResident(requests, buffers) {
		return
	}
	for memoryID := range manager.Limits {
		local := slices.DeleteFunc(slices.Clone(requests), func(c ResidencyRequest) bool {
			return c.MemoryID != memoryID
		})
		fits := func() bool {
			manager.Limits[memoryID].pinTime = manager.Clock
			return manager.reserveRequests(local, buffers)+int64(reserved) <= manager.Limits[memoryID].MaxBytes
		}
		if len(local) == 0 || fits() {
			continue
		}
		for _, c := range local {
			buffers[c.Use].Placements[memoryID].reserved = nil
		}
		if fits() {
			continue
		}
		for _, c := range local {
			p := &buffers[c.Use].Placements[memoryID]
			p.reserved = nil
			for _, a := range slices.Clone(p.Allocations) {
				if !slices.Contains(c.Boxes, a.Box) {
					manager.EvictAllocation(a)
				}
			}
		}
		manager.reserveRequests(local, buffers)
	}
}

// pinIfResident reports whether existing allocations cover requests, and marks those as used.
func (manager *Manager) pinIfResident(requests []ResidencyRequest, buffers []*BufferState) bool {
	for _, c := range requests {
		p := &buffers[c.Use].Placements[c.MemoryID]
		for i := range c.Boxes {
			a := p.FindCovering(&c.Boxes[i])
			if a == nil || len(p.reserved) > 0 {
				return false
			}
			manager.MarkUsed(a)
		}
	}
	return true
}

// reserveRequests reserves the boxes of requests, pins the allocations that they use or replace, and returns the
// total bytes of these and of the new allocations.
func (manager *Manager) reserveRequests(requests []ResidencyRequest, buffers []*BufferState) (bytes int64) {
	for _, c := range requests {
		b := buffers[c.Use]
		p := &b.Placements[c.MemoryID]
		for _, box := range c.Boxes {
			manager.ReserveBox(b, c.MemoryID, box)
		}
		involved := slices.Clone(c.Boxes)
		for _, planned := range p.reserved {
			if slices.ContainsFunc(c.Boxes, func(box grid.Box) bool { return planned.ContainsBox(&box) }) {
				involved = append(involved, planned)
				bytes = bytes + int64(planned.Volume()*b.ElemSize)
			}
		}
		for _, a := range p.Allocations {
			if slices.ContainsFunc(involved, func(box grid.Box) bool { return a.Box.Overlaps(&box) }) {
				bytes += int64(manager.MarkUsed(a).Bytes())
			}
		}
	}
	return bytes
}
