// Package launchopt plans fusion and temporal tiling over the launches in a stream's queue.
// Every plan preserves all data dependences, so results are bitwise identical.
//
// Fuser merges launches whose dependence distances are zero into one kernel. SplitTiling
// runs stencil steps in place, in tiles that fit a CPU's cache. OverlappedTiler runs
// stencil steps in a GPU's shared memory, and computes each tile's halo redundantly.
package launchopt

import (
	"slices"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// PeekFunc returns the operation at queueIndex, or nil past the end of the queue.
// Indices are absolute: they count from the first operation that was ever enqueued.
type PeekFunc func(queueIndex int) *backend.Operation

// footprintCache memoises the footprints of recent launches.
type footprintCache struct {
	entries   kernel.BoundedCache[*access.LaunchAnalysis, *footprintEntry]
	lastEntry *footprintEntry
}

type footprintEntry struct {
	key        *access.LaunchAnalysis
	footprints []access.Footprint
	isRegular  bool
}

// getFootprints returns one footprint for each buffer that launch uses.
// isRegular is false if launch has indirect, atomic or sparse accesses.
func (c *footprintCache) getFootprints(launch *kernel.Launch) (footprints []access.Footprint, isRegular bool) {
	if launch.Shape == nil {
		return nil, false
	}
	entry := c.lastEntry
	if entry == nil || entry.key != launch.Shape {
		entry = c.entries[launch.Shape]
		if entry == nil {
			entry = &footprintEntry{key: launch.Shape}
			entry.footprints, entry.isRegular = computeFootprints(launch)
			c.entries.Put(launch.Shape, entry)
		}
		c.lastEntry = entry
	}
	if cachecheck.Enabled.Load() {
		footprints, isRegular = computeFootprints(launch)
		cachecheck.Compare("footprint", entry.footprints, footprints)
		cachecheck.Compare("footprint", entry.isRegular, isRegular)
	}
	return entry.footprints, entry.isRegular
}

func computeFootprints(launch *kernel.Launch) (footprints []access.Footprint, isRegular bool) {
	return launch.Shape.ComputeFootprints(func(slot int) grid.Point { return launch.Slots[slot].Size })
}

// arrayTable indexes the arrays of a launch sequence, and stores a T for each.
type arrayTable[T any] struct {
	arrays []*grid.Array
	states []T
	// hasAliases is set if two arrays overlap in memory, which the dependence tests cannot detect.
	hasAliases bool
}

func (t *arrayTable[T]) reset() {
	t.arrays = t.arrays[:0]
	t.states = t.states[:0]
	t.hasAliases = false
}

// internArray returns the index of array, which it adds if necessary.
func (t *arrayTable[T]) internArray(array *grid.Array) int {
	if index := slices.Index(t.arrays, array); index >= 0 {
		return index
	}
	for _, other := range t.arrays {
		distance := int(uintptr(array.Data) - uintptr(other.Data))
		if distance < other.Bytes() && -distance < array.Bytes() {
			t.hasAliases = true
		}
	}
	var zero T
	t.arrays = append(t.arrays, array)
	t.states = append(t.states, zero)
	return len(t.arrays) - 1
}
