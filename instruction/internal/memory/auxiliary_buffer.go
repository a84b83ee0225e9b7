package memory

import (
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/submission"
)

// firstAuxiliaryID is less than every buffer ID that other layers use.
const firstAuxiliaryID kernel.BufferID = -1 << 48

// AuxiliaryBuffer is a rank-local buffer. It is allocated in full in each memory that uses it.
type AuxiliaryBuffer struct {
	*BufferState
	Extent grid.Box
	// contents, if not nil, is the initial data in Go memory.
	contents *submission.TrackedAllocation
	// Resident is the allocation that the next launch uses.
	Resident *submission.TrackedAllocation
}

// NewAuxiliary returns nil for an empty box.
func (manager *Manager) NewAuxiliary(elemSize int, whole grid.Box) *AuxiliaryBuffer {
	if whole.Empty() {
		return nil
	}
	manager.auxiliaryCount++
	manager.CreateBuffer(firstAuxiliaryID-manager.auxiliaryCount, elemSize, nil)
	return &AuxiliaryBuffer{BufferState: manager.Buffers[firstAuxiliaryID-manager.auxiliaryCount], Extent: whole}
}

// NewTable returns an auxiliary buffer with constant contents, from the index first on.
func NewTable[T int | int32](manager *Manager, first int, contents []T) *AuxiliaryBuffer {
	a := manager.NewAuxiliary(int(unsafe.Sizeof(T(0))), grid.NewBox1D(first, first+len(contents)))
	if a != nil {
		array := grid.Array{Box: a.Extent, ElemSize: a.ElemSize, Data: unsafe.Pointer(&contents[0])}
		a.contents = &submission.TrackedAllocation{Allocation: &backend.Allocation{Array: array,
			Device: manager.Host}, BufferID: a.ID}
	}
	return a
}

// CanFit reports whether a is allocated in memoryID, or can be without eviction.
func (manager *Manager) CanFit(a *AuxiliaryBuffer, memoryID int) bool {
	return len(a.Placements[memoryID].Allocations) > 0 || manager.hasCapacity(memoryID, a.Extent.Volume()*a.ElemSize)
}

// EnsureAuxiliary returns the allocation of a in memoryID, without updating its contents.
func (manager *Manager) EnsureAuxiliary(a *AuxiliaryBuffer, memoryID int) *submission.TrackedAllocation {
	return manager.EnsureAllocation(a.BufferState, memoryID, a.Extent)
}

// MakeAuxiliaryCoherent returns an auxiliary buffer's allocation in a memory, with the newest data for box.
func (manager *Manager) MakeAuxiliaryCoherent(a *AuxiliaryBuffer, memoryID int,
	box grid.Box) *submission.TrackedAllocation {
	in := manager.EnsureAuxiliary(a, memoryID)
	arriving := len(manager.PendingTransfers)
	if a.contents != nil {
		manager.CopyBox(in, a.contents, a.Extent)
		a.Valid.Set(a.Extent, 1<<memoryID)
		a.contents = nil
	}
	manager.MakeCoherent(a.BufferState, in, box)
	manager.PendingTransfers = manager.PendingTransfers[:arriving]
	return in
}

// MakeResident makes a coherent in memoryID for a launch, or in host memory if it does not fit.
func (manager *Manager) MakeResident(a *AuxiliaryBuffer, memoryID int) {
	if a == nil {
		return
	}
	if !manager.CanFit(a, memoryID) {
		manager.evictUntilFits(memoryID, a.Extent.Volume()*a.ElemSize)
	}
	if !manager.CanFit(a, memoryID) {
		memoryID = manager.StagingID
	}
	a.Resident = manager.MakeAuxiliaryCoherent(a, memoryID, a.Extent)
}

// RecordAuxiliaryAccess records that the current instruction reads all of a, and writes it if changes is set.
func (manager *Manager) RecordAuxiliaryAccess(a *AuxiliaryBuffer, changes bool) *grid.Array {
	manager.Graph.Read(&a.Resident.Uses, a.Extent)
	if changes {
		manager.Graph.Write(&a.Resident.Uses, a.Extent)
		a.Valid.Set(a.Extent, 1<<a.Resident.MemoryID)
	}
	return &a.Resident.Array
}

// SelectMessageMemory returns memoryID if it is host-addressable and has no limit, and otherwise StagingID.
func (manager *Manager) SelectMessageMemory(memoryID int) int {
	if manager.Memories[memoryID].HostAddressable() && manager.Limits[memoryID].MaxBytes == 0 {
		return memoryID
	}
	return manager.StagingID
}

// ReleaseAuxiliaries releases each of auxiliaries that is not nil.
func (manager *Manager) ReleaseAuxiliaries(auxiliaries ...*AuxiliaryBuffer) {
	for _, a := range auxiliaries {
		if a != nil {
			manager.ReleaseBuffer(a.ID)
		}
	}
}
