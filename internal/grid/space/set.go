// Package space implements sparse sets of points, and the packed array layout of their elements.
package space

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/skein/skein/internal/grid"
)

const (
	maxIndex    = 1 << 29
	maxRunCount = 1 << 26
	// maxPointCount limits both the size of a set and the length of its packed array.
	maxPointCount = math.MaxInt32
)

// ErrTooLarge reports a set that exceeds the limit on indices, points or runs.
var ErrTooLarge = errors.New("an index space can have indices up to ±2^29, " +
	"and under 2^31 points in up to 2^26 runs along its last axis; use several, or a range")

// Run is the range of points [Lo, Hi) in row Y of plane Z.
type Run struct{ Z, Y, Lo, Hi int32 }

// Box returns the points of r as a box.
func (r Run) Box() grid.Box {
	return grid.Box{
		Min: grid.Point{int(r.Z), int(r.Y), int(r.Lo)},
		Max: grid.Point{int(r.Z) + 1, int(r.Y) + 1, int(r.Hi)},
	}
}

// precedes reports whether every point of r is before p in row-major order.
func (r *Run) precedes(p *grid.Point) bool {
	if z, y := int(r.Z), int(r.Y); z != p[0] || y != p[1] {
		return z < p[0] || z == p[0] && y < p[1]
	}
	return int(r.Hi) <= p[2]
}

// Set is an immutable set of points, stored as maximal runs in row-major order.
type Set struct {
	Runs   []Run
	Bounds grid.Box
	// Hash is the hash of Runs.
	Hash uint64
	// prefixCounts[i] is the number of points in Runs[:i].
	prefixCounts []int32
}

// Builder constructs a Set from runs, which may overlap and must be added in row-major order of their starts.
type Builder struct {
	runs     []Run
	tooLarge bool
}

// Add adds the points [lo, hi) of row y in plane z. It returns false once the set exceeds a limit.
func (b *Builder) Add(z, y, lo, hi int) bool {
	last := len(b.runs) - 1
	switch r := (Run{int32(z), int32(y), int32(lo), int32(hi)}); {
	case lo >= hi:
	case min(z, y, lo) < -maxIndex || max(z, y, hi) > maxIndex || last >= maxRunCount:
		b.tooLarge = true
	case last >= 0 && b.runs[last].Z == r.Z && b.runs[last].Y == r.Y && b.runs[last].Hi >= r.Lo:
		b.runs[last].Hi = max(b.runs[last].Hi, r.Hi)
	default:
		b.runs = append(b.runs, r)
	}
	return !b.tooLarge
}

// Set returns the constructed set, or ErrTooLarge. b must not be used afterwards.
func (b *Builder) Set() (*Set, error) {
	s := &Set{Runs: slices.Clone(b.runs), prefixCounts: make([]int32, 1, len(b.runs)+1)}
	points := 0
	for _, r := range s.Runs {
		points += int(r.Hi - r.Lo)
		s.Bounds = s.Bounds.BoundingBox(r.Box())
		s.prefixCounts = append(s.prefixCounts, int32(points))
	}
	if b.tooLarge || points > maxPointCount {
		return nil, ErrTooLarge
	}
	byteCount := len(s.Runs) * int(unsafe.Sizeof(Run{}))
	s.Hash = xxhash.Sum64(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s.Runs))), byteCount))
	return s, nil
}

// NewSet returns the union of boxes, which may overlap.
func NewSet(boxes ...grid.Box) (*Set, error) {
	boxes = slices.DeleteFunc(slices.Clone(boxes), grid.Box.Empty)
	rows := 0
	for _, box := range boxes {
		if slices.Min(box.Min[:]) < -maxIndex || slices.Max(box.Max[:]) > maxIndex {
			return nil, ErrTooLarge
		}
		rows += box.Len(0) * box.Len(1)
		if rows > maxRunCount {
			return nil, ErrTooLarge
		}
	}
	runs := make([]Run, 0, rows)
	for _, box := range boxes {
		for p := range box.Slice(2, 0, 1).Points {
			runs = append(runs, Run{int32(p[0]), int32(p[1]), int32(box.Min[2]), int32(box.Max[2])})
		}
	}
	slices.SortFunc(runs, func(a, b Run) int {
		return cmp.Or(cmp.Compare(a.Z, b.Z), cmp.Compare(a.Y, b.Y), cmp.Compare(a.Lo, b.Lo))
	})
	b := Builder{runs: runs[:0]}
	for _, r := range runs {
		b.Add(int(r.Z), int(r.Y), int(r.Lo), int(r.Hi))
	}
	return b.Set()
}

// Len returns the number of points.
func (s *Set) Len() int { return int(s.prefixCounts[len(s.Runs)]) }

// Seek returns the index of the first run that does not precede p. It scans up to 4 runs from the index from before it
// falls back to binary search.
func (s *Set) Seek(p grid.Point, from int) int {
	if from == 0 || s.Runs[from-1].precedes(&p) {
		for end := min(from+4, len(s.Runs)); from < end; from++ {
			if !s.Runs[from].precedes(&p) {
				return from
			}
		}
	}
	return sort.Search(len(s.Runs), func(i int) bool { return !s.Runs[i].precedes(&p) })
}

// Find returns the index of the run that contains p, and whether one exists.
func (s *Set) Find(p grid.Point) (run int, found bool) {
	run = s.Seek(p, 0)
	if run == len(s.Runs) {
		return run, false
	}
	box := s.Runs[run].Box()
	return run, box.Contains(p)
}

// Point returns the point at index in row-major order.
func (s *Set) Point(index int) grid.Point {
	run := sort.Search(len(s.Runs), func(i int) bool { return int(s.prefixCounts[i+1]) > index })
	p := s.Runs[run].Box().Min
	p[2] += index - int(s.prefixCounts[run])
	return p
}

// ClipRuns iterates over the runs that overlap box, and yields the index of each and its intersection with box.
func (s *Set) ClipRuns(box grid.Box) func(yield func(int, grid.Box) bool) {
	return func(yield func(int, grid.Box) bool) {
		last := grid.Point{box.Max[0] - 1, box.Max[1] - 1, box.Max[2] - 1}
		for run, end := s.Seek(box.Min, 0), min(s.Seek(last, 0)+1, len(s.Runs)); run < end; run++ {
			if clipped := s.Runs[run].Box().Intersect(box); !clipped.Empty() && !yield(run, clipped) {
				return
			}
		}
	}
}

// IntersectBox returns the points of s inside box.
func (s *Set) IntersectBox(box grid.Box) *Set {
	if box.ContainsBox(&s.Bounds) {
		return s
	}
	var b Builder
	for _, clipped := range s.ClipRuns(box) {
		b.Add(clipped.Min[0], clipped.Min[1], clipped.Min[2], clipped.Max[2])
	}
	within, _ := b.Set() // a subset is within the limits
	return within
}

// ComputeWeights returns quantiles that balance the points of s over ranks, along the first axis with an extent above
// 1.
func (s *Set) ComputeWeights(ranks int) *grid.Weights {
	w := &grid.Weights{ID: int64(s.Hash | 1<<63)}
	count := grid.CountQuantiles(ranks)
	for w.Axis < grid.Axes-1 && s.Bounds.Len(w.Axis) == 1 {
		w.Axis++
	}
	for quantile := range count {
		w.Quantiles = append(w.Quantiles, s.Point(quantile * s.Len() / count)[w.Axis])
	}
	w.Quantiles = append(w.Quantiles, s.Bounds.Max[w.Axis])
	return w
}
