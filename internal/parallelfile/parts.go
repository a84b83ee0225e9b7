package parallelfile

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"unsafe"

	"github.com/skein/skein"
)

// Part is data that one rank contributes to a file.
type Part struct {
	// Start and End are the file offsets of a range that covers all of its extents.
	Start, End int64
	// Extents yields, in any order, the offset and the bytes of each contiguous extent
	// that overlaps the file's range [start, end). It may yield others too.
	Extents func(start, end int64) iter.Seq2[int64, []byte]
}

// NewBytesPart returns the part that has data at offset.
func NewBytesPart(offset int64, data []byte) Part {
	return Part{offset, offset + int64(len(data)), func(_, _ int64) iter.Seq2[int64, []byte] {
		return func(yield func(int64, []byte) bool) { yield(offset, data) }
	}}
}

// Array is a row-major array of T in a file.
type Array[T any] struct {
	// Offset is the file offset of its first element.
	Offset int64
	// Rows and Cols are the sizes of its last two axes.
	Rows, Cols int
}

func (a Array[T]) getOffset(z, y, x int) int64 {
	var element T
	return a.Offset + int64((z*a.Rows+y)*a.Cols+x)*int64(unsafe.Sizeof(element))
}

// NewPart returns the part that has the elements of window, without a compact buffer's holes.
// It refers to the window's memory.
func (a Array[T]) NewPart(window skein.Window3[T]) Part {
	type indexedTile struct {
		skein.Tile[T, skein.Range3]
		// maxEnd is the greatest end offset of this tile and those before it.
		start, maxEnd int64
	}
	var tiles []indexedTile
	for tile := range window.Tiles() {
		r := tile.Range
		tiles = append(tiles, indexedTile{tile, a.getOffset(r.Z.Lo, r.Y.Lo, r.X.Lo), a.getOffset(r.Z.Hi-1, r.Y.Hi-1, r.X.Hi)})
	}
	slices.SortFunc(tiles, func(a, b indexedTile) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(tiles); i++ {
		tiles[i].maxEnd = max(tiles[i].maxEnd, tiles[i-1].maxEnd)
	}
	var part Part
	if len(tiles) > 0 {
		part.Start, part.End = tiles[0].start, tiles[len(tiles)-1].maxEnd
	}
	part.Extents = func(start, end int64) iter.Seq2[int64, []byte] {
		return func(yield func(int64, []byte) bool) {
			first := sort.Search(len(tiles), func(i int) bool { return tiles[i].maxEnd > start })
			for i := first; i < len(tiles) && tiles[i].start < end; i++ {
				for offset, data := range a.Extents(tiles[i].Tile, start, end) {
					if !yield(offset, data) {
						return
					}
				}
			}
		}
	}
	return part
}

// Extents yields the file offset and the memory of each extent of tile that overlaps the
// file's range [start, end). Rows that are adjacent both in the file and in memory are one extent.
func (a Array[T]) Extents(tile skein.Tile[T, skein.Range3], start, end int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		r := tile.Range
		rowsPerExtent := 1
		if r.X.Len() == a.Cols && (r.Y.Len() == 1 || tile.RowStride == a.Cols) {
			rowsPerExtent = r.Y.Len()
			if r.Y.Len() == a.Rows && tile.PlaneStride == a.Rows*a.Cols {
				rowsPerExtent *= r.Z.Len()
			}
		}
		byteCount := rowsPerExtent * r.X.Len() * int(unsafe.Sizeof(tile.Data[0]))
		extentCount := r.Z.Len() * r.Y.Len() / rowsPerExtent
		locateExtent := func(index int) (fileOffset int64, dataIndex int) {
			z, y := index*rowsPerExtent/r.Y.Len(), index*rowsPerExtent%r.Y.Len()
			return a.getOffset(r.Z.Lo+z, r.Y.Lo+y, r.X.Lo), z*tile.PlaneStride + y*tile.RowStride
		}
		first := sort.Search(extentCount, func(index int) bool {
			offset, _ := locateExtent(index)
			return offset+int64(byteCount) > start
		})
		for index := first; index < extentCount; index++ {
			offset, dataIndex := locateExtent(index)
			if offset >= end || !yield(offset, unsafe.Slice((*byte)(unsafe.Pointer(&tile.Data[dataIndex])), byteCount)) {
				return
			}
		}
	}
}
