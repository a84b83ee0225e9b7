package kernel

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
)

// Launch is a kernel on a chunk of items, with the memory that it works on.
type Launch struct {
	Variant *Variant
	// Shape is the access analysis. A launch with none is never fused or tiled.
	Shape *access.LaunchAnalysis
	// Interior is the part of Chunk for which the variant's plan holds.
	Chunk, Interior grid.Box
	// Value is the kernel's struct, with each handle replaced by its slot's
	// number, counted from 1.
	Value []byte
	Slots []Binding
	// Allocations are the arrays that hold what the chunk touches.
	Allocations []BoundAllocation
	// Views has the array behind each of the plan's views, or nil if no item
	// of this chunk uses the view.
	Views []*grid.Array
	// Partials has one entry for each of the kernel's reductions.
	Partials []Partial
	// BlockItems, if set, is the size of a reduction's blocks. A subchunk of an
	// out-of-core launch uses it to keep the blocks of the whole chunk.
	BlockItems int
	// Ghosts has an entry for each of the plan's.
	Ghosts []Ghosts
	// If the plan runs over points, Chunk has their numbers in Points. Runs has, by
	// slot, the table of a layout that starts there, if it is needed.
	Points *space.Set
	Spans  *grid.Array
	Runs   []*grid.Array
}

// Clone returns a copy of l with slices of its own.
func (l *Launch) Clone() *Launch {
	c := *l
	c.Value = slices.Clone(l.Value)
	c.Slots = slices.Clone(l.Slots)
	c.Allocations = slices.Clone(l.Allocations)
	c.Views = slices.Clone(l.Views)
	c.Partials = slices.Clone(l.Partials)
	c.Ghosts = slices.Clone(l.Ghosts)
	c.Runs = slices.Clone(l.Runs)
	return &c
}

// IsEquivalent reports whether both launches run the same code on the same arguments.
func (l *Launch) IsEquivalent(other *Launch) bool {
	isSameMemory := func(a, b Partial) bool { return a.Array == b.Array && a.First == b.First }
	return l.Variant == other.Variant && l.Chunk == other.Chunk && l.Interior == other.Interior &&
		l.BlockItems == other.BlockItems && bytes.Equal(l.Value, other.Value) &&
		slices.Equal(
			l.Slots,
			other.Slots,
		) && slices.Equal(l.Allocations, other.Allocations) && slices.Equal(l.Views, other.Views) &&
		slices.Equal(l.Ghosts, other.Ghosts) && slices.EqualFunc(l.Partials, other.Partials, isSameMemory)
}

// ReductionBlocks returns the blocks that each leave one of the launch's partial results.
func (l *Launch) ReductionBlocks() grid.Blocks {
	if l.BlockItems > 0 {
		return grid.NewBlocks(l.Chunk, l.BlockItems)
	}
	return ReductionBlocks(l.Chunk)
}

// Binding is the memory behind one slot: Launch.Pieces[First:End].
type Binding struct {
	Size       grid.Point
	First, End int
}

// BoundAllocation is an allocation that is bound to a slot. If Limit is set, only the accesses that it allows may use
// it.
type BoundAllocation struct {
	*grid.Array
	Limit *Limit
}

// Limit is a box of a declared region, for loads or for stores.
type Limit struct {
	Box   grid.Box
	Store bool
}

// CountExtraAllocations returns how many more allocations than slots a launch can have, besides those with limits.
func (k *Kernel) CountExtraAllocations() int { return len(k.Slots) + 4 }

// Partial is where a launch leaves the result of each block of a reduction:
// in Array, from element First on.
type Partial struct {
	Reducer *Reducer
	Array   *grid.Array
	First   int
}

// At returns the address of a block's result.
func (p Partial) At(block int) unsafe.Pointer { return p.Array.At(grid.Point{2: p.First + block}) }
