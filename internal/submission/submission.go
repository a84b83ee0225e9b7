// Package submission defines the data that a task shares with its instructions: call site, promise and snapshot.
package submission

import (
	"sync/atomic"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/grid/depend"
	"github.com/skein/skein/internal/kernel"
)

// Snapshot is the program's memory that a fence fills. Ranks exchange their parts between snapshots, so a fence
// leaves no copy of the whole buffer behind.
type Snapshot struct {
	Promise
	Target TrackedAllocation
	Zeroed bool
}

// Origin identifies the call in the program that created a task or an instruction.
type Origin struct {
	// Step counts the collective calls, and so is the same on every rank.
	Step int64
	// PC is resolved to a line only for an error.
	PC uintptr
}

// Promise is what the program waits on for a fence or an epoch.
type Promise struct {
	Step      int64
	Fulfilled atomic.Bool
	// Prepare, if set, is called before it is fulfilled.
	Prepare func()
}

// TrackedAllocation is an allocation with the instructions that last accessed each of its boxes.
type TrackedAllocation struct {
	*backend.Allocation
	BufferID kernel.BufferID
	MemoryID int
	Uses     depend.Tracker
	// LastUseTime is the generator's clock at its last use.
	LastUseTime int64
}

// CloneWithoutData returns a snapshot like s, with no memory.
func (s *Snapshot) CloneWithoutData() *Snapshot {
	array := s.Target.Array
	array.Data = nil
	return &Snapshot{Target: TrackedAllocation{Allocation: &backend.Allocation{Array: array,
		Device: s.Target.Device}, BufferID: s.Target.BufferID}, Zeroed: s.Zeroed}
}

// IsEquivalent reports whether s and other, given equal boxes, are filled by the same instructions.
func (s *Snapshot) IsEquivalent(other *Snapshot) bool { return s.Zeroed == other.Zeroed }
