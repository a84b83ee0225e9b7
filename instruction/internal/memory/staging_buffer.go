package memory

import (
	"slices"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/submission"
)

// StagingBuffer is the send or receive buffer of one box. Halo boxes meet at a chunk's corners, so one allocation for
// all of them would be as large as the chunk.
type StagingBuffer struct {
	*submission.TrackedAllocation
	// FilledStep is the step whose data it has to send, and LastInstruction its latest instruction.
	FilledStep      int64
	LastInstruction depend.ID
}

// GetStagingBuffer returns a staging buffer for box, or nil if memoryID is full. It does not evict, since an eviction
// could depend on another message of the same task and deadlock.
func (manager *Manager) GetStagingBuffer(b *BufferState, memoryID int, box grid.Box) *StagingBuffer {
	if i := slices.IndexFunc(b.stagingBuffers, func(m *StagingBuffer) bool {
		return m.Box == box && m.MemoryID == memoryID
	}); i >= 0 {
		manager.MarkUsed(b.stagingBuffers[i].TrackedAllocation)
		return b.stagingBuffers[i]
	}
	b.stagingBuffers = slices.DeleteFunc(b.stagingBuffers, func(m *StagingBuffer) bool {
		if m.LastInstruction <= manager.Graph.AppliedHorizon() {
			manager.FreeAllocation(m.TrackedAllocation)
		}
		return m.LastInstruction <= manager.Graph.AppliedHorizon()
	})
	if !manager.hasCapacity(memoryID, box.Volume()*b.ElemSize) {
		return nil
	}
	b.stagingBuffers = append(b.stagingBuffers,
		&StagingBuffer{TrackedAllocation: manager.Allocate(b.ID, memoryID, box, b.ElemSize)})
	return b.stagingBuffers[len(b.stagingBuffers)-1]
}
