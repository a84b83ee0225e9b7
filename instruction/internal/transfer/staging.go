package transfer

import (
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
)

// sendStaged sends box to peer from device memory if the communicator supports that and the host has no valid copy,
// and otherwise from host memory.
func (manager *Manager) sendStaged(b *memory.BufferState, peer int, box grid.Box) {
	var m *memory.StagingBuffer
	for i := 0; i < len(b.Valid) && manager.Memory.DirectMask != 0 && m == nil; i++ {
		if patch := &b.Valid[i]; patch.Box.ContainsBox(&box) && patch.Value&manager.Memory.DirectMask != 0 &&
			patch.Value&(1<<memory.HostID) == 0 {
			m = manager.Memory.GetStagingBuffer(b, (patch.Value & manager.Memory.DirectMask).First(), box)
		}
	}
	if m == nil {
		m = manager.Memory.GetStagingBuffer(b, memory.HostID, box)
	}
	if m.FilledStep != manager.Origin.Step {
		m.FilledStep = manager.Origin.Step
		manager.Memory.GatherBox(m.TrackedAllocation, b, box, true)
	}
	manager.AddMessage(instruction.Send, m.TrackedAllocation, peer, box)
	m.LastInstruction = manager.Out[len(manager.Out)-1].ID
}

// receiveOnDevice receives box directly into a device that has an allocation for it, and returns that memory's ID.
func (manager *Manager) receiveOnDevice(b *memory.BufferState, peer int, box grid.Box) (memoryID int, received bool) {
	for rest := manager.Memory.DirectMask; rest != 0; rest &= rest - 1 {
		memoryID = rest.First()
		a := b.Placements[memoryID].FindCovering(&box)
		if a == nil {
			continue
		}
		if a.IsContiguous(box) {
			manager.AddMessage(instruction.Receive, a, peer, box)
			return memoryID, true
		}
		if m := manager.Memory.GetStagingBuffer(b, memoryID, box); m != nil {
			manager.AddMessage(instruction.Receive, m.TrackedAllocation, peer, box)
			manager.Memory.CopyBox(a, m.TrackedAllocation, box)
			m.LastInstruction = manager.Out[len(manager.Out)-1].ID
			return memoryID, true
		}
	}
	return 0, false
}

// countSegments returns the number of messages for box, so that staging overlaps with the transfer. Sender and
// receiver compute the same count.
func countSegments(box grid.Box, elemSize int) int {
	const segmentBytes, maxSegments = 4 << 20, 16
	return min(grid.CeilDiv(box.Volume()*elemSize, segmentBytes), maxSegments)
}

// ForEachSegment splits box along its first sufficiently long axis and calls yield for each segment.
func ForEachSegment(box grid.Box, elemSize int, yield func(grid.Box)) {
	count, axis := countSegments(box, elemSize), 0
	if count <= 1 {
		yield(box)
		return
	}
	for axis < grid.Axes-1 && box.Len(axis) < count {
		axis++
	}
	step := grid.CeilDiv(box.Len(axis), count)
	for lo := box.Min[axis]; lo < box.Max[axis]; lo += step {
		yield(box.Slice(axis, lo, min(lo+step, box.Max[axis])))
	}
}
