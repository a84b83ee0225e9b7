// Package grid implements the geometry that all layers share: boxes, regions, region maps, splits and dense arrays.
//
// All types have three axes. Data with fewer dimensions uses the last axes and has the extent [0, 1) on the others, so
// axis 2 is always contiguous in memory.
package grid

import (
	"fmt"
	"strings"
)

// Axes is the number of axes of every box.
const Axes = 3

// Point is a three-dimensional index or size.
type Point = [Axes]int

// Box is the half-open range of points [Min, Max).
type Box struct{ Min, Max Point }

// NewBoxFromSize returns the box [0, size).
func NewBoxFromSize(size Point) Box { return Box{Max: size} }

// NewBox1D returns the one-dimensional box [lo, hi).
func NewBox1D(lo, hi int) Box { return Box{Point{0, 0, lo}, Point{1, 1, hi}} }

// Empty reports whether b contains no point.
func (b Box) Empty() bool {
	return b.Min[0] >= b.Max[0] || b.Min[1] >= b.Max[1] || b.Min[2] >= b.Max[2]
}

// Len returns the extent of b along axis.
func (b Box) Len(axis int) int { return b.Max[axis] - b.Min[axis] }

// Volume returns the number of points in b.
func (b Box) Volume() int {
	if b.Empty() {
		return 0
	}
	return b.Len(0) * b.Len(1) * b.Len(2)
}

// Slice returns b with its extent along axis replaced by [lo, hi).
func (b Box) Slice(axis, lo, hi int) Box {
	b.Min[axis], b.Max[axis] = lo, hi
	return b
}

// Intersect returns the intersection of b and o, which may be empty.
func (b Box) Intersect(o Box) Box {
	return Box{
		Point{max(b.Min[0], o.Min[0]), max(b.Min[1], o.Min[1]), max(b.Min[2], o.Min[2])},
		Point{min(b.Max[0], o.Max[0]), min(b.Max[1], o.Max[1]), min(b.Max[2], o.Max[2])},
	}
}

// Overlaps reports whether b and o have a point in common.
func (b *Box) Overlaps(o *Box) bool {
	return max(b.Min[2], o.Min[2]) < min(b.Max[2], o.Max[2]) &&
		max(b.Min[1], o.Min[1]) < min(b.Max[1], o.Max[1]) &&
		max(b.Min[0], o.Min[0]) < min(b.Max[0], o.Max[0])
}

// OverlapsNonEmpty is Overlaps for non-empty b and o. It is branch-free, which avoids mispredictions in a search over
// many boxes.
func (b *Box) OverlapsNonEmpty(o *Box) bool {
	return (b.Min[0]-o.Max[0])&(b.Min[1]-o.Max[1])&(b.Min[2]-o.Max[2])&
		(o.Min[0]-b.Max[0])&(o.Min[1]-b.Max[1])&(o.Min[2]-b.Max[2]) < 0
}

// ContainsBox reports whether b contains the non-empty box o.
func (b *Box) ContainsBox(o *Box) bool {
	return b.Min[2] <= o.Min[2] && o.Max[2] <= b.Max[2] &&
		b.Min[1] <= o.Min[1] && o.Max[1] <= b.Max[1] &&
		b.Min[0] <= o.Min[0] && o.Max[0] <= b.Max[0]
}

// Contains reports whether b contains p.
func (b *Box) Contains(p Point) bool {
	return b.Min[2] <= p[2] && p[2] < b.Max[2] &&
		b.Min[1] <= p[1] && p[1] < b.Max[1] &&
		b.Min[0] <= p[0] && p[0] < b.Max[0]
}

// BoundingBox returns the smallest box that contains b and o.
func (b Box) BoundingBox(o Box) Box {
	if b.Empty() {
		return o
	}
	if o.Empty() {
		return b
	}
	for a := range Axes {
		b.Min[a] = min(b.Min[a], o.Min[a])
		b.Max[a] = max(b.Max[a], o.Max[a])
	}
	return b
}

// Points iterates over the points of b in row-major order.
func (b Box) Points(yield func(Point) bool) {
	for z := b.Min[0]; z < b.Max[0]; z++ {
		for y := b.Min[1]; y < b.Max[1]; y++ {
			for x := b.Min[2]; x < b.Max[2]; x++ {
				if !yield(Point{z, y, x}) {
					return
				}
			}
		}
	}
}

// Grow returns b extended by margin on every side.
func (b Box) Grow(margin int) Box {
	for a := range Axes {
		b.Min[a] -= margin
		b.Max[a] += margin
	}
	return b
}

// isAdjacent reports whether the union of the disjoint boxes b and o is a box.
func (b *Box) isAdjacent(o *Box) bool {
	joined := false
	for a := range Axes {
		switch {
		case b.Min[a] == o.Min[a] && b.Max[a] == o.Max[a]:
		case !joined && (b.Max[a] == o.Min[a] || o.Max[a] == b.Min[a]):
			joined = true
		default:
			return false
		}
	}
	return joined
}

// appendDifference appends b minus removed to boxes, as disjoint boxes. removed must overlap b.
func (b Box) appendDifference(boxes []Box, removed *Box) []Box {
	for a := range Axes {
		if b.Min[a] < removed.Min[a] {
			boxes = append(boxes, b)
			boxes[len(boxes)-1].Max[a] = removed.Min[a]
			b.Min[a] = removed.Min[a]
		}
		if removed.Max[a] < b.Max[a] {
			boxes = append(boxes, b)
			boxes[len(boxes)-1].Min[a] = removed.Max[a]
			b.Max[a] = removed.Max[a]
		}
	}
	return boxes
}

// Format returns the last dims axes of b as text, such as "[0,4)×[2,8)".
func (b Box) Format(dims int) string {
	spans := make([]string, 0, Axes)
	for a := Axes - dims; a < Axes; a++ {
		spans = append(spans, fmt.Sprintf("[%d,%d)", b.Min[a], b.Max[a]))
	}
	return strings.Join(spans, "×")
}

func (b Box) String() string { return b.Format(Axes) }
