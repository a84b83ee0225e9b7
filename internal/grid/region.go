package grid

import "slices"

// Region is a set of points, stored as disjoint, non-empty boxes.
type Region []Box

// Union returns the union of boxes, which may overlap or be empty. It may overwrite boxes. The result is canonical:
// equal point sets give equal slices, so two ranks partition a transfer identically without communication.
func Union(boxes []Box) Region {
	boxes = slices.DeleteFunc(boxes, Box.Empty)
	if len(boxes) < 2 {
		return boxes
	}
	if bounds := Region(boxes).BoundingBox(); slices.Contains(boxes, bounds) {
		return append(boxes[:0], bounds)
	}
	return append(boxes[:0], appendUnion(make(Region, 0, 8), 0, boxes)...)
}

// appendUnion appends the canonical union of boxes to union. boxes must have equal extents on all axes before axis.
func appendUnion(union Region, axis int, boxes []Box) Region {
	differsFromFirst := func(b Box) bool {
		return b.Min[axis] != boxes[0].Min[axis] || b.Max[axis] != boxes[0].Max[axis]
	}
	for axis < Axes && len(boxes) > 1 && !slices.ContainsFunc(boxes, differsFromFirst) {
		axis++
	}
	if len(boxes) < 2 || axis == Axes {
		return append(union, boxes[:min(len(boxes), 1)]...)
	}
	splitPoints := make([]int, 0, 16)
	slab := make([]Box, 0, 8)
	for i := range boxes {
		splitPoints = append(splitPoints, boxes[i].Min[axis], boxes[i].Max[axis])
	}
	slices.Sort(splitPoints)
	splitPoints = slices.Compact(splitPoints)

	previous := len(union) // index of the first box of the previous slab
	for i := range len(splitPoints) - 1 {
		lo := splitPoints[i]
		hi := splitPoints[i+1]
		end := len(union)
		slab = slab[:0]
		for j := range boxes {
			if b := &boxes[j]; b.Min[axis] <= lo && hi <= b.Max[axis] {
				slab = append(slab, b.Slice(axis, lo, hi))
			}
		}
		union = appendUnion(union, axis+1, slab)
		hasEqualCrossSection := func(a, b Box) bool { return a.Slice(axis, lo, hi) == b }
		if !slices.EqualFunc(union[previous:end], union[end:], hasEqualCrossSection) {
			previous = end
			continue
		}
		union = union[:end]
		for ; end > previous; end-- {
			union[end-1].Max[axis] = hi
		}
	}
	return union
}

// Volume returns the number of points in r.
func (r Region) Volume() int {
	volume := 0
	for _, b := range r {
		volume += b.Volume()
	}
	return volume
}

// ContainsRegion reports whether r contains every point of other.
func (r Region) ContainsRegion(other Region) bool {
	remaining := slices.Clone(other)
	for _, box := range r {
		remaining.Subtract(box)
	}
	return len(remaining) == 0
}

// BoundingBox returns the smallest box that contains r.
func (r Region) BoundingBox() (bounds Box) {
	for _, box := range r {
		bounds = bounds.BoundingBox(box)
	}
	return bounds
}

// AppendIntersection appends the intersection of r and box to dst.
func (r Region) AppendIntersection(dst Region, box Box) Region {
	for i := range r {
		if r[i].Overlaps(&box) {
			dst = append(dst, r[i].Intersect(box))
		}
	}
	return dst
}

// Subtract removes the points of removed from r, in place.
func (r *Region) Subtract(removed Box) { *r = r.Difference(&removed) }

// Difference returns r minus removed, and overwrites r. Unlike Subtract, it lets r stay on the stack.
func (r Region) Difference(removed *Box) Region {
	for i := len(r) - 1; i >= 0; i-- {
		if r[i].Overlaps(removed) {
			original := r[i]
			r = original.appendDifference(removeUnordered(r, i), removed)
		}
	}
	return r
}

// Add adds box, which must be disjoint from r, and merges adjacent boxes.
func (r *Region) Add(box Box) { r.addAndMerge(box, false, true) }

// AddBoundingBox replaces box, and every box of r that overlaps it or is adjacent to it, with their bounding box. It
// repeats until no such box remains.
func (r *Region) AddBoundingBox(box Box) { r.addAndMerge(box, true, true) }

// MergeOverlapping is like AddBoundingBox, but does not merge boxes that are only adjacent.
func (r *Region) MergeOverlapping(box Box) { r.addAndMerge(box, true, false) }

func (r *Region) addAndMerge(box Box, overlapping, adjacent bool) {
	if box.Empty() {
		return
	}
	boxes := *r
	for i := 0; i < len(boxes); i++ {
		if overlapping && boxes[i].Overlaps(&box) || adjacent && boxes[i].isAdjacent(&box) {
			box = box.BoundingBox(boxes[i])
			boxes = removeUnordered(boxes, i)
			i = -1
		}
	}
	*r = append(boxes, box)
}

func removeUnordered[T any](list []T, i int) []T {
	last := len(list) - 1
	list[i] = list[last]
	return list[:last]
}
