package memory

import (
	"math/bits"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/submission"
)

// uploadSegments copies box from src to dst with one copy per message segment, so each can start on arrival.
func (manager *Manager) uploadSegments(dst, src *submission.TrackedAllocation, box grid.Box) {
	rest := grid.Region{box}
	for _, segment := range manager.StagedSegments {
		if segment.Buffer.ID == dst.BufferID {
			for _, arrived := range rest.AppendIntersection(nil, segment.Box) {
				manager.CopyBox(dst, src, arrived)
			}
			rest.Subtract(segment.Box)
		}
	}
	for _, box := range rest {
		manager.CopyBox(dst, src, box)
	}
}

// CopyBox copies box, or zeroes it if src is nil.
func (manager *Manager) CopyBox(dst, src *submission.TrackedAllocation, box grid.Box) {
	in := manager.Begin(instruction.Copy)
	in.Dst = dst.Allocation
	in.Src = nil
	in.Box = box
	in.Buffer = dst.BufferID
	in.Device = manager.Memories[dst.MemoryID]
	if src != nil {
		in.Src = src.Allocation
		if in.Device.HostAddressable() && !src.Device.HostAddressable() {
			in.Device = src.Device
		}
		manager.Graph.Read(&src.Uses, box)
		if src.MemoryID != dst.MemoryID {
			manager.TransferStats.Copies = manager.TransferStats.Copies + 1
			manager.TransferStats.CopiedBytes = manager.TransferStats.CopiedBytes + int64(in.Bytes())
		}
	}
	manager.Graph.Write(&dst.Uses, box)
	manager.End(in)
}

// copyFromHolder copies box into dst from one of the memories that hold it.
func (manager *Manager) copyFromHolder(dst *submission.TrackedAllocation, b *BufferState, holders Mask, box grid.Box) {
	// Prefer host memory as the source, except that a GPU prefers a peer device.
	from := holders.First()
	if holders&(1<<dst.MemoryID) != 0 {
		from = dst.MemoryID
	} else if !dst.Device.HostAddressable() {
		from = bits.Len64(uint64(holders&^manager.noPeerAccessMasks[dst.MemoryID])) - 1
	}
	for _, src := range b.Placements[from].Allocations {
		switch {
		case !src.Box.Overlaps(&box):
		case len(manager.StagedSegments) > 0 && from == HostID:
			manager.uploadSegments(dst, src, src.Box.Intersect(box))
		default:
			manager.CopyBox(dst, src, src.Box.Intersect(box))
		}
	}
}

// stageThroughHost copies to the host the regions of box whose only valid copies memoryID cannot access directly.
func (manager *Manager) stageThroughHost(b *BufferState, memoryID int, box grid.Box) {
	if manager.noPeerAccessMasks[memoryID] == 0 {
		return
	}
	var unreachable []grid.Box
	for _, patch := range b.Valid {
		if patch.Value&^manager.noPeerAccessMasks[memoryID] == 0 && patch.Box.Overlaps(&box) {
			unreachable = append(unreachable, patch.Box.Intersect(box))
		}
	}
	for _, box := range unreachable {
		manager.MakeCoherent(b, manager.EnsureAllocation(b, HostID, box), box)
	}
}

// GatherBox copies box into an allocation that is not one of the buffer's own, with or without the elements that are
// still zero.
func (manager *Manager) GatherBox(dst *submission.TrackedAllocation, b *BufferState, box grid.Box, withZeros bool) {
	manager.stageThroughHost(b, dst.MemoryID, box)
	manager.missing = append(manager.missing[:0], box)
	for _, patch := range b.Valid {
		if patch.Box.Overlaps(&box) {
			manager.copyFromHolder(dst, b, patch.Value, patch.Box.Intersect(box))
			manager.missing.Subtract(patch.Box)
		}
	}
	for i := 0; i < len(manager.missing) && withZeros; i++ {
		manager.CopyBox(dst, nil, manager.missing[i])
	}
}

// MakeCoherent copies the newest data for box into dst, which must cover box.
func (manager *Manager) MakeCoherent(b *BufferState, dst *submission.TrackedAllocation, box grid.Box) {
	if box.Empty() {
		return
	}
	manager.stageThroughHost(b, dst.MemoryID, box)
	memoryBit := Mask(1) << dst.MemoryID
	manager.missing = append(manager.missing[:0], box)
	manager.stale = manager.stale[:0]
	for i := range b.Valid {
		patch := &b.Valid[i]
		if !patch.Box.OverlapsNonEmpty(&box) {
			continue
		} else if patch.Value&memoryBit != 0 && patch.Box.ContainsBox(&box) {
			return
		}
		manager.missing.Subtract(patch.Box)
		if patch.Value&memoryBit == 0 {
			manager.stale = append(manager.stale, grid.MapEntry[Mask]{Box: patch.Box.Intersect(box), Value: patch.Value})
		}
	}
	for _, patch := range manager.stale {
		manager.copyFromHolder(dst, b, patch.Value, patch.Box)
		b.Valid.Set(patch.Box, patch.Value|memoryBit)
		manager.PendingTransfers = append(manager.PendingTransfers, PendingTransfer{b, dst.MemoryID, patch.Box})
	}
	for _, zeros := range manager.missing {
		manager.CopyBox(dst, nil, zeros)
		b.Valid.Set(zeros, memoryBit)
	}
}

// PendingTransfer is a copy or receive of Box into the memory MemoryID.
type PendingTransfer struct {
	Buffer   *BufferState
	MemoryID int
	Box      grid.Box
}
