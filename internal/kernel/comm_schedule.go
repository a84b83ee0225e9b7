package kernel

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// CommSchedule is a communication schedule. It lists the elements of a buffer that move between their owners
// and the device chunks of a launch: into ghost rows, or to and from private accumulators.
type CommSchedule struct {
	// ID names the memory that is kept for the schedule. It is the same on all ranks.
	ID BufferID
	// Whole is the buffer's box, and Lead the axis that numbers its rows.
	Whole   grid.Box
	RowAxis int
	Elem    *ir.Type
	// Needs has an entry for each of this rank's device chunks.
	Needs []indirect.RowRequirement
	// Imports has the routes that those chunks use, and Served those to elements that this
	// rank owns. Between two ranks, both list them in the same order.
	Imports, Exports []Route
}

// Route is a set of elements that one rank owns, and one device chunk uses.
type Route struct {
	// Peer is the rank at the other end, and Part the index of the device chunk on its rank.
	Peer, Part int
	// Box covers the elements. Listed is set if they are only the Rows of it, which
	// lie in the chunk's ghost rows at Packed. Otherwise, Packed is Box.
	Box, Packed grid.Box
	Listed      bool
	Rows        []int
	Schedule    *CommSchedule
}

// Exchange is the communication schedule for the buffer whose accesses have the index Use.
type Exchange struct {
	*CommSchedule
	Use int
	// Current is set if the ghosts have the buffer's data already.
	Current bool
}

// forEachRun yields the start of each contiguous run within packed, in the packed array and in the buffer.
func (r *Route) forEachRun(packed grid.Box, yield func(at, bufferIndex grid.Point, length int)) {
	lead, length := r.Schedule.RowAxis, 1
	if !r.Listed || lead < grid.Axes-1 {
		length, packed.Max[2] = packed.Len(2), packed.Min[2]+1
	}
	for at := range packed.Points {
		bufferIndex := at
		if r.Listed {
			bufferIndex[lead] = r.Rows[at[lead]-r.Packed.Min[lead]]
		}
		yield(at, bufferIndex, length)
	}
}

// hasWordElements reports whether the route lists single elements of 4 or 8 bytes, which have loops of their own.
func (r *Route) hasWordElements(a *grid.Array) bool {
	return r.Listed && r.Schedule.RowAxis == grid.Axes-1 && (a.ElemSize == 4 || a.ElemSize == 8)
}

// Pack fills the box packed of dst from the buffer's elements in src, in host memory.
func (r *Route) Pack(dst, src *grid.Array, packed grid.Box) {
	if r.hasWordElements(src) {
		copyListedWords(dst.At(packed.Min), src, r.Rows[packed.Min[2]-r.Packed.Min[2]:][:packed.Len(2)], false)
		return
	}
	r.forEachRun(packed, func(at, bufferIndex grid.Point, length int) {
		copy(dst.SliceBytes(at, length), src.SliceBytes(bufferIndex, length))
	})
}

// copyListedWords gathers the words of a at rows into packed, or scatters them from there if isScatter is set.
func copyListedWords(packed unsafe.Pointer, a *grid.Array, rows []int, isScatter bool) {
	if a.ElemSize == 8 {
		copyWords[uint64](packed, a, rows, isScatter)
	} else {
		copyWords[uint32](packed, a, rows, isScatter)
	}
}

func copyWords[T uint32 | uint64](packed unsafe.Pointer, a *grid.Array, rows []int, isScatter bool) {
	listed, all, first := unsafe.Slice((*T)(packed), len(rows)), unsafe.Slice((*T)(a.Data), a.Box.Len(2)), a.Box.Min[2]
	if isScatter {
		for i, row := range rows {
			all[row-first] = listed[i]
		}
		return
	}
	for i, row := range rows {
		listed[i] = all[row-first]
	}
}

// Merge combines the accumulator src into the buffer's elements in dst, in host memory.
// If op is empty, it copies the elements that differ from the accumulator's initial values in old.
func (r *Route) Merge(op ir.AtomicOp, dst, src, old *grid.Array) {
	combine := GetCombiner(r.Schedule.Elem)
	merge := func(into unsafe.Pointer, at grid.Point, length int) {
		switch {
		case op != "":
			combine(op, into, src.At(at), length)
		case dst.ElemSize == 8:
			copyChanged[uint64](into, src.At(at), old.At(at), length)
		case dst.ElemSize == 4:
			copyChanged[uint32](into, src.At(at), old.At(at), length)
		default:
			current, initial := src.SliceBytes(at, length), old.SliceBytes(at, length)
			for i, size := 0, dst.ElemSize; i < len(current); i += size {
				if !bytes.Equal(current[i:i+size], initial[i:i+size]) {
					copy(unsafe.Slice((*byte)(into), len(current))[i:], current[i:i+size])
				}
			}
		}
	}
	if !r.hasWordElements(dst) {
		r.forEachRun(r.Packed, func(at, bufferIndex grid.Point, length int) { merge(dst.At(bufferIndex), at, length) })
		return
	}
	const batch = 512
	words, at := unsafe.Pointer(new([batch]uint64)), r.Packed.Min
	for rows := range slices.Chunk(r.Rows, batch) {
		copyListedWords(words, dst, rows, false)
		merge(words, at, len(rows))
		copyListedWords(words, dst, rows, true)
		at[2] += len(rows)
	}
}

func copyChanged[T uint32 | uint64](dst, current, initial unsafe.Pointer, n int) {
	into, old := unsafe.Slice((*T)(dst), n), unsafe.Slice((*T)(initial), n)
	for i, value := range unsafe.Slice((*T)(current), n) {
		if value != old[i] {
			into[i] = value
		}
	}
}
