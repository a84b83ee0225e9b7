package access

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/scheduler/partition"
)

// MapperKind identifies a function from a chunk of items to a region of a buffer.
type MapperKind uint8

// The kinds of range mapper.
const (
	// Neighbourhood expands the chunk by Halo. With a zero Halo it is the identity.
	Neighbourhood MapperKind = iota
	// AxisNeighbourhood expands the chunk by Halo along each axis separately, which excludes the corners.
	AxisNeighbourhood
	// Slice extends the chunk over the buffer's whole extent on Axis.
	Slice
	// Fixed maps every chunk to Box.
	Fixed
	// Function calls Func.
	Function
	// RankSplit maps item i of a task that every rank runs to chunk i of Split.
	RankSplit
)

// Mapper is a user-declared range mapper.
type Mapper struct {
	Kind MapperKind
	Halo grid.Point
	Axis int
	Box  grid.Box
	// Func is called only during Summary.AnalyzeLaunch.
	Func  func(chunk grid.Box) []grid.Box
	Split *grid.Split
}

// overlapsAlong reports whether the regions of chunks that are adjacent along axis overlap.
func (m *Mapper) overlapsAlong(axis int) bool {
	return m.Kind == Fixed || m.Halo[axis] != 0 || m.Kind == Slice && axis == m.Axis
}

// Mode is the access mode of a Declaration.
type Mode uint8

// The access modes. Write preserves the elements that are not stored to, and Overwrite stores to every element.
const (
	Read Mode = iota
	Write
	Overwrite
)

// Declaration replaces the inferred reads or the inferred writes of the buffer bound to Parameter.
type Declaration struct {
	Parameter int
	Mode      Mode
	Mapper
}

func (d *Declaration) appendKey(key []byte) []byte {
	key = append(key, byte(d.Parameter), byte(d.Mode), byte(d.Kind), byte(d.Axis))
	for axis := range grid.Axes {
		key = appendInts(key, d.Halo[axis], d.Box.Min[axis], d.Box.Max[axis])
	}
	if d.Kind == RankSplit {
		key = fmt.Appendf(key, "%v%v%q", d.Split.Box, d.Split.Parts, d.Split.SplitPoints)
	}
	return key
}

// boundDeclaration is a Declaration with the extent of its buffer.
type boundDeclaration struct {
	Declaration
	bufferBox grid.Box
	// resultCache maps a chunk to the result of Func.
	resultCache map[grid.Box]grid.Region
}

func isFunctionMapper(d *boundDeclaration) bool { return d.Kind == Function }

// mapChunk returns the declared region of chunk, clipped to the buffer.
func (d *boundDeclaration) mapChunk(chunk grid.Box) grid.Region {
	if chunk.Empty() {
		return nil
	}
	var boxes grid.Region
	addHalo := func(box grid.Box, axis int) grid.Box {
		return box.Slice(axis, box.Min[axis]-d.Halo[axis], box.Max[axis]+d.Halo[axis])
	}
	switch d.Kind {
	case Neighbourhood:
		boxes = grid.Region{addHalo(addHalo(addHalo(chunk, 0), 1), 2)}
	case AxisNeighbourhood:
		boxes = grid.Region{addHalo(chunk, 0), addHalo(chunk, 1), addHalo(chunk, 2)}
	case Slice:
		boxes = grid.Region{chunk.Slice(d.Axis, 0, d.bufferBox.Max[d.Axis])}
	case Fixed:
		boxes = grid.Region{d.Box}
	case Function:
		if _, cached := d.resultCache[chunk]; !cached {
			d.resultCache[chunk] = d.Func(chunk)
		}
		boxes = d.resultCache[chunk]
	case RankSplit:
		boxes = grid.Region{computeChunkBounds(d.Split, chunk.Min[2], chunk.Max[2])}
	}
	return grid.Union(boxes.AppendIntersection(nil, d.bufferBox))
}

// computeChunkBounds returns, in constant time, the bounding box of the chunks with the indices [first, end).
func computeChunkBounds(split *grid.Split, first, end int) grid.Box {
	end = min(end, split.Count())
	if first >= end {
		return grid.Box{}
	}
	coordinates := grid.NewBoxFromSize(split.Parts)
	stride := split.Count()
	for axis, partCount := range split.Parts {
		stride /= partCount
		coordinates = coordinates.Slice(axis, first/stride%partCount, (end-1)/stride%partCount+1)
		if coordinates.Len(axis) > 1 {
			break
		}
	}
	return split.GetChunkBounds(coordinates)
}

// checkRankSplits returns an error if l declares the mapper RankSplit, and is not a collective task.
func (l *LaunchParameters) checkRankSplits() error {
	for _, d := range l.Declarations {
		if d.Kind == RankSplit && !l.Policy.RequiresAllRanks {
			return &BufferError{d.Parameter, "has the mapper RankSplit, which is only for collective tasks; use OneToOne"}
		}
	}
	return nil
}

const overlappingWritesMessage = "has write mappers that give two chunks the same element; " +
	"make their regions disjoint, or pass skein.Unsplit"

// CheckDisjointWrites returns an error if a launch of dims dimensions would have several
// chunks, but its write mappers overlap along every axis that its policy may split.
func (s *LaunchAnalysis) CheckDisjointWrites(l *LaunchParameters, dims int) error {
	excluded := l.Policy.UnsplitAxes
	for _, d := range s.declarations {
		if d.Mode == Read || len(d.mapChunk(s.Range)) == 0 {
			continue
		}
		for axis := range grid.Axes {
			excluded[axis] = excluded[axis] || d.overlapsAlong(axis)
		}
		if slices.Contains(excluded[grid.Axes-dims:], false) {
			continue
		}
		constraints := partition.Constraints{Splittable: [grid.Axes]bool{true, true, true}}
		unconstrained, err := partition.SplitRange(s.Range, &l.Policy, constraints)
		if err == nil && (unconstrained.Split.Count() > 1 || len(unconstrained.DeviceChunks) > 1) {
			return &BufferError{d.Parameter, overlappingWritesMessage}
		}
		return err
	}
	return nil
}

// GetDeclaredRegion returns the region of the declaration at index for deviceChunk, in index coordinates.
func (s *LaunchAnalysis) GetDeclaredRegion(index int, deviceChunk grid.Box) grid.Region {
	return s.declarations[index].mapChunk(deviceChunk)
}

// GetDeclaredStorageBox returns the bounding box of GetDeclaredRegion in the storage of s.Buffers[bufferIndex].
func (s *LaunchAnalysis) GetDeclaredStorageBox(index int, deviceChunk grid.Box, bufferIndex int) grid.Box {
	return s.Buffers[bufferIndex].convertToStorage(s.GetDeclaredRegion(index, deviceChunk).BoundingBox())
}

// CountDeclarations returns the number of declared accesses.
func (s *LaunchAnalysis) CountDeclarations() int { return len(s.declarations) }
