package emit

import (
	"unsafe"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// FitTemporalTile sets the region of the temporal tile p, whose halo is set, for a launch over items.
// Shared memory holds itemBytes for each item. It reports whether enough of the region is left for the tile.
func FitTemporalTile(p *kernel.Pass, items grid.Box, itemBytes int) bool {
	// A block can have 48 KiB of static shared memory.
	const sharedBytes = 48 << 10
	planeCapacity := sharedBytes / grid.CeilDiv(itemBytes, 4) / 4 / p.Depth()
	planes, minTileFraction := 1, 0.7
	if p.Lag > 0 {
		// Several planes leave less capacity for each. The back end measures whether the tile is still faster.
		planes, minTileFraction = 128, 0.5
	}
	p.Halo[2] = grid.CeilDiv(p.Halo[2], 4) * 4
	if items.Len(1) == 1 {
		p.Region = grid.Point{planes + 2*p.Halo[0], 1, min(planeCapacity, 4096) / Threads * Threads}
	} else {
		width := 32 << min(planeCapacity/2048, 2)
		rows := Threads / width
		p.Region = grid.Point{planes + 2*p.Halo[0], min(planeCapacity/width, 64) / rows * rows, width}
	}
	tile := p.Tile()
	return !grid.NewBoxFromSize(tile).Empty() && float64(tile[1]*tile[2]) >= minTileFraction*float64(p.Region[1]*p.Region[2]) &&
		grid.CeilDiv(items.Len(0), tile[0]) <= gridLimit[0] &&
		grid.CeilDiv(items.Len(1), tile[1]) <= gridLimit[1]
}

// tiledArray is an element of tiled_array in args.h: an array that a temporal tile writes.
type tiledArray struct {
	allocated, owned    grid.Box
	source, destination int
}

// PackTemporalTile makes a the block for the temporally tiled launch l of members, and returns its grid. For an
// array, locate returns the box that the tile may write, and the addresses to read it from and to store it to.
func (a *Args) PackTemporalTile(l *kernel.Launch, members []*kernel.Launch, items grid.Box,
	locate func(*grid.Array) (owned grid.Box, source, destination unsafe.Pointer),
) (blocks grid.Point) {
	a.Pack(l)
	interior := l.Interior
	for _, m := range members {
		appendWords(a, [2]grid.Box{m.Chunk, m.Interior})
	}
	for _, slot := range l.Variant.Tile.Written {
		array := l.Allocations[l.Slots[slot].First].Array
		owned, source, destination := locate(array)
		origin := array.Offset(grid.Point{})
		interior = interior.Intersect(owned)
		appendWords(a, tiledArray{array.Box, owned, int(uintptr(source)) + origin, int(uintptr(destination)) + origin})
	}
	*a.Header() = Header{Interior: interior, Blocks: grid.Blocks{Box: items}}
	for axis, size := range l.Variant.Tile.Tile() {
		blocks[axis] = grid.CeilDiv(items.Len(axis), size)
	}
	return blocks
}

func appendWords[T any](a *Args, value T) {
	*a = append(*a, unsafe.Slice((*int)(unsafe.Pointer(&value)), unsafe.Sizeof(value)/wordBytes)...)
}
