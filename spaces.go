package skein

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime"
	"github.com/skein/skein/runtime/taskspec"
)

// Space is an index space: an arbitrary set of points with the dimensions of R. It is a value, replicated on every
// rank. The zero value is empty.
//
// It supports indices up to ±2²⁹, and fewer than 2³¹ points in up to 2²⁶ runs along its last axis. A construction error
// is reported by the call that uses the space.
type Space[R Range] struct {
	points *space.Set
	err    error
}

func newSpace[R Range](points *space.Set, err error) Space[R] { return Space[R]{points, err} }

// SpaceOf returns the union of ranges, which may overlap.
func SpaceOf[R Range](ranges ...R) Space[R] {
	boxes := make([]grid.Box, len(ranges))
	for i, r := range ranges {
		boxes[i] = r.box()
	}
	return newSpace[R](space.NewSet(boxes...))
}

// Where1 returns the points of r for which predicate is true.
func Where1(r Range1, predicate func(i int) bool) Space[Range1] {
	return selectPoints(r, func(_, _, i int) bool { return predicate(i) })
}

// Where2 is like [Where1], in two dimensions.
func Where2(r Range2, predicate func(y, x int) bool) Space[Range2] {
	return selectPoints(r, func(_, y, x int) bool { return predicate(y, x) })
}

// Where3 is like [Where1], in three dimensions.
func Where3(r Range3, predicate func(z, y, x int) bool) Space[Range3] {
	return selectPoints(r, predicate)
}

func selectPoints[R Range](r R, predicate func(z, y, x int) bool) Space[R] {
	var b space.Builder
	for p := range r.box().Points {
		if predicate(p[0], p[1], p[2]) && !b.Add(p[0], p[1], p[2], p[2]+1) {
			break
		}
	}
	return newSpace[R](b.Set())
}

var emptySet, _ = space.NewSet()

func (s Space[R]) getPointSet() *space.Set { return cmp.Or(s.points, emptySet) }

// Err returns the error, if any, of the calls that made s.
func (s Space[R]) Err() error { return s.err }

// Len returns the number of points.
func (s Space[R]) Len() int { return s.getPointSet().Len() }

// Bounds returns the smallest range that covers s.
func (s Space[R]) Bounds() R { return convertBoxToRange[R](s.getPointSet().Bounds) }

// Ranges yields disjoint ranges that make up s.
func (s Space[R]) Ranges() iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, tile := range space.NewLayout(s.getPointSet(), 0).ComputeTiles(s.getPointSet().Bounds) {
			if !yield(convertBoxToRange[R](tile.Box)) {
				return
			}
		}
	}
}

func (s Space[R]) combine(other Space[R], op space.Operation) Space[R] {
	if err := cmp.Or(s.err, other.err); err != nil {
		return Space[R]{err: err}
	}
	return newSpace[R](s.getPointSet().Combine(other.getPointSet(), op))
}

// Union returns the points that are in either space.
func (s Space[R]) Union(other Space[R]) Space[R] { return s.combine(other, space.Union) }

// Intersection returns the points that are in both spaces.
func (s Space[R]) Intersection(other Space[R]) Space[R] { return s.combine(other, space.Intersection) }

// Difference returns the points of s that are not in other.
func (s Space[R]) Difference(other Space[R]) Space[R] { return s.combine(other, space.Difference) }

// Grow returns the points whose [Neighbourhood] intersects s. distances has one value, or one per axis.
func (s Space[R]) Grow(distances ...int) Space[R] { return s.applyMorphology(distances, space.Union) }

// Shrink returns the points whose whole [Neighbourhood] lies in s. It takes distances as Grow does.
func (s Space[R]) Shrink(distances ...int) Space[R] {
	return s.applyMorphology(distances, space.Intersection)
}

func (s Space[R]) applyMorphology(distances []int, op space.Operation) Space[R] {
	var r R
	if len(distances) == 1 {
		distances = []int{distances[0], distances[0], distances[0]}[:r.dims()]
	}
	radius, ok := padToAllAxes(distances, r.dims(), 0)
	if !ok || s.err != nil {
		return Space[R]{err: cmp.Or(s.err, fmt.Errorf("a space is grown or shrunk by one distance from 0, or one "+
			"for each of %d axes, not %v", r.dims(), distances))}
	}
	return newSpace[R](s.getPointSet().ApplyMorphology(radius, op))
}

// Shift returns the points of s moved by an offset along each axis.
func (s Space[R]) Shift(offsets ...int) Space[R] {
	var r R
	offset, ok := padToAllAxes(offsets, r.dims(), -1<<48)
	if !ok || s.err != nil {
		return Space[R]{err: cmp.Or(s.err, fmt.Errorf("a space is shifted by an offset for each of %d axes, not %v",
			r.dims(), offsets))}
	}
	return newSpace[R](s.getPointSet().Shift(offset))
}

// CompactOption changes how a compact buffer is stored.
type CompactOption struct{ padding float64 }

// Padding lets a compact buffer use up to fraction more memory than its points need, so that it is stored in fewer and
// larger tiles. The default is 0.
func Padding(fraction float64) CompactOption { return CompactOption{fraction} }

func newCompact[T any, R Range](q *Queue, pc uintptr, s Space[R], options []CompactOption) *kernel.Handle {
	padding := 0.0
	for _, o := range options {
		padding = o.padding
	}
	return runtime.NewCompact(q.queue, pc, reflect.TypeFor[T](), s.getPointSet(), padding, s.err)
}

// NewCompact1 returns a zero-initialized buffer that stores only the points of s. Its range extends from 0 to the upper
// bound of s. Kernels use it like any other buffer, and fail if they access a hole. A fence returns zeros for the
// holes.
func NewCompact1[T any](q *Queue, s Space[Range1], options ...CompactOption) Buffer1[T] {
	return Buffer1[T]{handle: newCompact[T](q, getCallerPC(), s, options)}
}

// NewCompact2 is like [NewCompact1], in two dimensions.
func NewCompact2[T any](q *Queue, s Space[Range2], options ...CompactOption) Buffer2[T] {
	return Buffer2[T]{handle: newCompact[T](q, getCallerPC(), s, options)}
}

// NewCompact3 is like [NewCompact1], in three dimensions.
func NewCompact3[T any](q *Queue, s Space[Range3], options ...CompactOption) Buffer3[T] {
	return Buffer3[T]{handle: newCompact[T](q, getCallerPC(), s, options)}
}

func submitOverSpace[R Range](q *Queue, pc uintptr, s Space[R], k reflect.Value, hints []Hint) {
	var r R
	q.submitKernel(pc, s.getPointSet().Bounds, k,
		applyHints(&taskspec.Hints{Space: s.getPointSet(), Err: s.err}, r.dims(), hints), hints)
}

// Over1 is like [Queue.For1], for the points of s. The split balances the point count.
func (q *Queue) Over1(s Space[Range1], k Kernel1, hints ...Hint) {
	submitOverSpace(q, getCallerPC(), s, reflect.ValueOf(k), hints)
}

// Over2 is like [Queue.Over1], in two dimensions.
func (q *Queue) Over2(s Space[Range2], k Kernel2, hints ...Hint) {
	submitOverSpace(q, getCallerPC(), s, reflect.ValueOf(k), hints)
}

// Over3 is like [Queue.Over1], in three dimensions.
func (q *Queue) Over3(s Space[Range3], k Kernel3, hints ...Hint) {
	submitOverSpace(q, getCallerPC(), s, reflect.ValueOf(k), hints)
}
