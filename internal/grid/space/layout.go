package space

import (
	"math"
	"sort"

	"github.com/skein/skein/internal/grid"
)

// Layout maps the points of a set to offsets in an array, in row-major order. The array consists of regularly strided
// blocks, which may contain padding.
type Layout struct {
	*Set
	// Size is the length of the array in elements, and ID is a hash that identifies the layout.
	Size int
	ID   uint64
	// offsets contains the array offset of the first point of each run.
	offsets []int32
}

// NewLayout covers s with the fewest blocks that have at most padding unused elements per point. A block is the
// bounding box of the set, of a plane or of a row, or else a single run.
func NewLayout(s *Set, padding float64) *Layout {
	l := &Layout{Set: s, ID: s.Hash, offsets: s.prefixCounts, Size: s.Len()}
	padding = min(padding, float64(maxPointCount-s.Len())/float64(s.Len()+1))
	if padding > 0 && s.Len() > 0 {
		l.offsets = make([]int32, len(s.Runs))
		l.Size = 0
		l.assignOffsets(0, len(s.Runs), 0, padding)
		if l.Size > s.Len() {
			l.ID += math.Float64bits(padding)
		}
	}
	return l
}

// assignOffsets lays out the runs [first, end), which have equal coordinates on the axes before axis.
func (l *Layout) assignOffsets(first, end, axis int, padding float64) {
	block := grid.Array{ElemSize: 1}
	for _, r := range l.Runs[first:end] {
		block.Box = block.Box.BoundingBox(r.Box())
	}
	points := float64(l.prefixCounts[end] - l.prefixCounts[first])
	if float64(block.Box.Len(0))*float64(block.Box.Len(1)*block.Box.Len(2)) <= points*(1+padding) {
		for run := first; run < end; run++ {
			l.offsets[run] = int32(l.Size + block.Offset(l.Runs[run].Box().Min))
		}
		l.Size += block.Box.Volume()
		return
	}
	for first < end {
		next := first + 1
		for next < end && l.Runs[next].Box().Min[axis] == l.Runs[first].Box().Min[axis] {
			next++
		}
		l.assignOffsets(first, next, axis+1, padding)
		first = next
	}
}

// Offset returns the array offset of the point with column x in the run with index run.
func (l *Layout) Offset(run, x int) int { return int(l.offsets[run]) + x - int(l.Runs[run].Lo) }

// FindOffset returns the array offset of p, and whether the set contains p.
func (l *Layout) FindOffset(p grid.Point) (int, bool) {
	if run, found := l.Find(p); found {
		return l.Offset(run, p[2]), true
	}
	return 0, false
}

// FindNextOffset returns the array offset of the first point at or after p in row-major order, or Size if none exists.
func (l *Layout) FindNextOffset(p grid.Point) int {
	switch run, found := l.Find(p); {
	case found:
		return l.Offset(run, p[2])
	case run < len(l.Runs):
		return int(l.offsets[run])
	}
	return l.Size
}

// Span returns the range of array offsets from the first point of box to its last, as a one-dimensional box.
func (l *Layout) Span(box grid.Box) grid.Box {
	if box.Empty() {
		return grid.Box{}
	}
	return grid.NewBox1D(
		l.FindNextOffset(box.Min),
		l.FindNextOffset(grid.Point{box.Max[0] - 1, box.Max[1] - 1, box.Max[2]}),
	)
}

// FindRunRange returns the indices [first, end) of the runs that overlap the one-dimensional box offsets.
func (l *Layout) FindRunRange(offsets grid.Box) (first, end int) {
	first = sort.Search(len(l.Runs), func(run int) bool { return l.Offset(run, int(l.Runs[run].Hi)) > offsets.Min[2] })
	end = sort.Search(len(l.Runs), func(run int) bool { return int(l.offsets[run]) >= offsets.Max[2] })
	return first, max(first, end)
}

// Tile is a box of points with the array offset of its first point, and its strides in elements.
type Tile struct {
	Box                            grid.Box
	Offset, PlaneStride, RowStride int
}

// ComputeTiles returns disjoint tiles that cover the points of the set inside box.
func (l *Layout) ComputeTiles(box grid.Box) (tiles []Tile) {
	for run, clipped := range l.ClipRuns(box) {
		tiles = append(tiles, Tile{Box: clipped, Offset: l.Offset(run, clipped.Min[2])})
	}
	return coalesceTiles(coalesceTiles(tiles, 1), 0)
}

// coalesceTiles merges consecutive tiles along axis where their strides match. Each input tile has extent 1 on axis.
func coalesceTiles(tiles []Tile, axis int) []Tile {
	coalesced := tiles[:0]
	open := map[grid.Box]int{}
	for _, t := range tiles {
		face := t.Box.Slice(axis, t.Box.Min[axis], t.Box.Min[axis])
		i, continues := open[face]
		delete(open, face)
		if continues {
			previous := &coalesced[i]
			stride := [...]*int{&previous.PlaneStride, &previous.RowStride}[axis]
			count := previous.Box.Len(axis)
			hasEqualStride := count == 1 || t.Offset == previous.Offset+count**stride
			continues = hasEqualStride && (axis == 1 || t.RowStride == previous.RowStride)
			if continues {
				*stride = (t.Offset - previous.Offset) / count
				previous.Box.Max[axis] = t.Box.Max[axis]
			}
		}
		if !continues {
			i = len(coalesced)
			coalesced = append(coalesced, t)
		}
		open[t.Box.Slice(axis, t.Box.Max[axis], t.Box.Max[axis])] = i
	}
	return coalesced
}

// Unpack copies the points inside dst.Box from packed to dst. packed must contain Span(dst.Box).
func (l *Layout) Unpack(dst, packed *grid.Array) {
	for run, clipped := range l.ClipRuns(dst.Box) {
		length := clipped.Len(2)
		copy(dst.SliceBytes(clipped.Min, length), packed.SliceBytes(grid.Point{2: l.Offset(run, clipped.Min[2])}, length))
	}
}
