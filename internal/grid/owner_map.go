package grid

// AxisMap maps item index i on one axis of a range to the |Scale| buffer indices that start at Scale·i+Offset on buffer
// axis Dim. If Scale is 0, every item maps to the whole buffer.
type AxisMap struct{ Dim, Scale, Offset int }

// OwnerMap assigns buffer elements to items, with one AxisMap for each item axis. Chunks that are split along axes with
// a non-zero Scale own disjoint elements, so the map is invertible.
type OwnerMap [Axes]AxisMap

// GetOwnedBox returns the elements of box that items own.
func (t *OwnerMap) GetOwnedBox(box, items Box) Box {
	if items.Empty() {
		return Box{}
	}
	for a, s := range t {
		if s.Scale != 0 {
			first := s.Scale*items.Min[a] + s.Offset
			last := s.Scale*(items.Max[a]-1) + s.Offset
			box.Min[s.Dim] = max(box.Min[s.Dim], min(first, last))
			box.Max[s.Dim] = min(box.Max[s.Dim], max(first, last)+max(s.Scale, -s.Scale))
		}
	}
	return box
}

// GetOwners is the inverse of GetOwnedBox: it returns the subset of items that own an element of box.
func (t *OwnerMap) GetOwners(box, items Box) Box {
	for a, s := range t {
		lo, hi := box.Min[s.Dim]-s.Offset, box.Max[s.Dim]-1-s.Offset
		switch {
		case s.Scale > 0:
			items = items.Intersect(items.Slice(a, FloorDiv(lo, s.Scale), FloorDiv(hi, s.Scale)+1))
		case s.Scale < 0:
			items = items.Intersect(items.Slice(a, -FloorDiv(hi, -s.Scale), 1-FloorDiv(lo, -s.Scale)))
		}
	}
	return items
}
