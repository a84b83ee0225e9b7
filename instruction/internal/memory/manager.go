// Package memory generates the instructions for allocation, coherence and eviction.
package memory

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/builder"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
)

// Statistics holds the memory counters that the runtime reads.
type Statistics struct {
	// Usage is indexed by memory ID: the host, then each device.
	Usage         []instruction.Usage
	TransferStats instruction.TransferStats
	// Reallocations and Spills collect entries until the caller truncates them.
	Reallocations []instruction.Reallocation
	Spills        []instruction.Spill
}

// Manager tracks the allocations of all buffers and which memories hold valid data.
type Manager struct {
	*builder.Builder
	Statistics
	Buffers map[kernel.BufferID]*BufferState
	// Memories and Limits are indexed by memory ID. StagingID is the memory that messages use.
	Memories  []backend.Device
	Limits    []Limit
	StagingID int
	// Clock is the logical time for LRU eviction.
	Clock int64
	// DirectMask has the devices whose memory the communicator can access.
	DirectMask Mask
	// PendingTransfers are the copies and receives of the current task; StagedSegments are those of segmented
	// messages.
	PendingTransfers, StagedSegments []PendingTransfer

	// noPeerAccessMasks has, by memory ID, the memories that are reachable only through the host.
	noPeerAccessMasks []Mask
	// frees has, by memory ID, the recent Free instructions.
	frees [][]depend.ID
	// internalFrees counts the freed auxiliary and ring allocations, which no buffer's digest covers.
	internalFrees  int
	auxiliaryCount kernel.BufferID
	// missing and stale are scratch storage.
	missing grid.Region
	stale   grid.Map[Mask]
}

// NewManager returns a manager with no buffers that appends its instructions to output.
func NewManager(output *builder.Builder) *Manager {
	c := output.Config
	manager := &Manager{Builder: output, Buffers: map[kernel.BufferID]*BufferState{}}
	manager.Memories = append([]backend.Device{c.Host}, c.Devices...)
	manager.frees = make([][]depend.ID, len(manager.Memories))
	manager.Usage = make([]instruction.Usage, len(manager.Memories))
	manager.Limits = make([]Limit, len(manager.Memories))
	manager.noPeerAccessMasks = make([]Mask, len(manager.Memories))
	for i, limit := range c.MemoryLimits {
		manager.Limits[1+i].MaxBytes = limit
	}
	for i, d := range c.Devices {
		if c.SupportsGPUAwareMPI != nil && c.SupportsGPUAwareMPI[i] {
			manager.DirectMask |= 2 << i
		}
		for j, other := range c.Devices {
			if !d.HostAddressable() && !other.HostAddressable() && d.Info().Kind != other.Info().Kind {
				manager.noPeerAccessMasks[1+i] |= 2 << j
			}
		}
	}
	if len(c.Devices) == 1 && c.Devices[0].HostAddressable() && manager.Limits[1].MaxBytes == 0 {
		manager.StagingID = 1
	}
	return manager
}

// ComputeDigest hashes the state that belongs to no buffer.
func (manager *Manager) ComputeDigest() grid.Digest { return grid.Digest(manager.internalFrees) }

// StreamedID is the memory ID of a use that is copied to the device one subchunk at a time.
const StreamedID = -1

// HostID is the number of the memory that belongs to no device.
const HostID = 0
