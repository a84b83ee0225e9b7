// Package schedule describes, as plain data, what a kernel is compiled for and how its items are
// mapped to loops, vectors and threads. No schedule changes a result.
package schedule

import "github.com/skein/skein/internal/grid"

// Target is the language and the kind of device that code is generated for.
type Target uint8

// The targets.
const (
	C Target = iota
	CUDA
	SYCL
	TargetCount
)

// String returns the name that the command line uses for t.
func (t Target) String() string { return [...]string{"c", "cuda", "sycl"}[t] }

// IsGPU reports whether the devices of t run blocks of threads.
func (t Target) IsGPU() bool { return t != C }

// MaxThreadsPerBlock is the largest block of threads, which every supported GPU can run.
const MaxThreadsPerBlock = 256

// Schedule has the tunable parameters of one compilation. It is comparable.
type Schedule struct {
	// CoarseningFactor is how many adjacent items go through the kernel's loops together. It is 1 for none.
	CoarseningFactor int

	// ThreadsPerBlock and ItemsPerThread give the shape of a GPU block. A thread's items
	// are consecutive rows, or in one dimension lie ThreadsPerBlock apart.
	ThreadsPerBlock, ItemsPerThread int
	// DefersStores moves the stores of a thread's items after the loads of all of them.
	DefersStores bool
	// ReductionUnrollFactor applies to the loop in which a GPU thread accumulates items.
	ReductionUnrollFactor int

	// MaskedVectorWidth is the number of items in a masked vector, on CPUs that have such vectors. It is 0 for none.
	MaskedVectorWidth int
	// RowsPerBand is how many rows of masked vectors run before their edges, which are then still in the cache.
	RowsPerBand int
	// StripLength is how many iterations of a loop over a stream share one prefetch. It is 0 for no prefetching.
	StripLength int
}

// TemporalTile is how a GPU block runs several launches in one pass over memory. It loads a region of each
// array that they write into shared memory, and runs each step on less of it. The remaining middle is its tile.
//
// A region of several planes does not fit. The block goes through the planes in order, with
// each step Lag planes behind the one before, and keeps those in between.
type TemporalTile struct {
	// Region is the size of the region, and Halo how far it extends past the tile.
	Region, Halo grid.Point
	// Margins has, for each step, how far past the tile it runs.
	Margins []grid.Point
	// Written lists the slots in shared memory.
	Written []int
	// Lag is the largest dependence distance along axis 0, in planes.
	Lag int
}

// Depth returns how many planes are kept.
func (t *TemporalTile) Depth() int { return (len(t.Margins)+1)*t.Lag + 1 }

// Tile returns the size of a tile.
func (t *TemporalTile) Tile() (size grid.Point) {
	for axis := range size {
		size[axis] = t.Region[axis] - 2*t.Halo[axis]
	}
	return size
}
