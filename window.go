package skein

import (
	"fmt"
	"iter"
	"slices"
	"unsafe"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/taskspec"
)

// window is the dimension-independent implementation of Window1, Window2 and Window3.
type window struct {
	declared        *kernel.Window
	boundingBox     grid.Box
	readOnly, onGPU bool
}

func (t *Task) window(a *taskspec.Access) window {
	i := slices.Index(t.hints.Access, a)
	if i < 0 {
		panic(kernel.UsageError("this task has not declared the access; pass it as a hint"))
	}
	w := &t.chunk.Windows[i]
	return window{w, w.Region.BoundingBox(), a.Mode == access.Read, t.onGPU}
}

// Pointer returns the address of the window's first element, which may be on a
// GPU, or nil if the window is empty.
func (w window) Pointer() unsafe.Pointer {
	w.requireDense()
	if w.boundingBox.Empty() {
		return nil
	}
	return w.declared.Array.At(w.boundingBox.Min)
}

// Strides returns the distances, in elements, between planes and between rows.
func (w window) Strides() (plane, row int) {
	w.requireDense()
	if w.boundingBox.Empty() {
		return 0, 0
	}
	return w.declared.Array.Strides()
}

func (w *window) requireDense() {
	if w.declared.Layout != nil {
		panic(kernel.UsageError("this window is of a compact buffer, which has no single start or strides; use Tiles"))
	}
}

func (w *window) getElementPointer(z, y, x int, store bool) unsafe.Pointer {
	p := grid.Point{z, y, x}
	switch {
	case w.onGPU:
		panic(kernel.UsageError("this window is on a GPU; give its Pointer to a library, or use a host task"))
	case store && w.readOnly:
		panic(kernel.UsageError("this window was declared with Read; declare it with Write"))
	}
	for i := range w.declared.Region {
		if w.declared.Region[i].Contains(p) {
			return w.declared.Array.At(w.getStorageIndex(p))
		}
	}
	panic(kernel.UsageError(fmt.Sprintf("the index %v lies outside the window %v, both given in three dimensions; "+
		"widen its mapper", p, w.declared.Region)))
}

func (w *window) getStorageIndex(p grid.Point) grid.Point {
	if w.declared.Layout == nil {
		return p
	}
	offset, present := w.declared.Layout.FindOffset(p)
	if !present {
		panic(kernel.UsageError(fmt.Sprintf("the index %v, given in three dimensions, lies in a hole of the compact "+
			"buffer; use Tiles", p)))
	}
	return grid.Point{2: offset}
}

// Tile is a range within a window whose elements lie at regular strides.
type Tile[T any, R Range] struct {
	Range R
	// Data aliases the window's memory from the tile's first element to its last. On a GPU, only its address is valid.
	Data []T
	// PlaneStride and RowStride are in elements of Data. Elements between rows are not part of the tile.
	PlaneStride, RowStride int
}

func iterateTiles[T any, R Range](w window) iter.Seq[Tile[T, R]] {
	return func(yield func(Tile[T, R]) bool) {
		array := w.declared.Array
		for _, box := range w.declared.Region {
			tiles := []space.Tile{{Box: box}}
			if w.declared.Layout != nil {
				tiles = w.declared.Layout.ComputeTiles(box)
			} else {
				tiles[0].PlaneStride, tiles[0].RowStride = array.Strides()
			}
			for _, t := range tiles {
				length := (t.Box.Len(0)-1)*t.PlaneStride + (t.Box.Len(1)-1)*t.RowStride + t.Box.Len(2)
				if !yield(Tile[T, R]{convertBoxToRange[R](t.Box),
					unsafe.Slice((*T)(array.At(w.getStorageIndex(t.Box.Min))), length), t.PlaneStride, t.RowStride}) {
					return
				}
			}
		}
	}
}

func getWindowRow[T any](w window, z, y int) []T {
	if w.boundingBox.Empty() {
		return nil
	}
	row := w.boundingBox.Slice(0, z, z+1).Slice(1, y, y+1)
	first := w.getElementPointer(z, y, row.Min[2], false)
	hasHoles := w.declared.Layout != nil && w.declared.Layout.IntersectBox(row).Len() < row.Len(2)
	if hasHoles || len(w.declared.Region) > 1 && !w.declared.Region.ContainsRegion(grid.Region{row}) {
		panic(kernel.UsageError("this row of the window has gaps; use Tiles, or At and Set"))
	}
	return unsafe.Slice((*T)(first), row.Len(2))
}
