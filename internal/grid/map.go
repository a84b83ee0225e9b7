package grid

// MapEntry associates Value with the points of Box.
type MapEntry[V comparable] struct {
	Box   Box
	Value V
}

// Map associates values with points. Set keeps the entries disjoint; to store several values for a point, append
// entries directly. No operation allocates once the slice has reached its steady-state capacity.
type Map[V comparable] []MapEntry[V]

// Delete removes the points of removed from all entries.
func (m *Map[V]) Delete(removed Box) {
	if removed.Empty() {
		return
	}
	for i := len(*m) - 1; i >= 0; i-- {
		if (*m)[i].Box.OverlapsNonEmpty(&removed) {
			m.SubtractFromEntry(i, &removed)
		}
	}
}

// SubtractFromEntry subtracts removed from entry i, which it must overlap. Entries before i keep their indices.
func (m *Map[V]) SubtractFromEntry(i int, removed *Box) {
	if removed.ContainsBox(&(*m)[i].Box) {
		*m = removeUnordered(*m, i)
		return
	}
	original := (*m)[i]
	*m = removeUnordered(*m, i)
	for _, remaining := range original.Box.appendDifference(make([]Box, 0, 2*Axes), removed) {
		*m = append(*m, MapEntry[V]{remaining, original.Value})
	}
}

// Set assigns value to the points of box, and merges adjacent entries with equal values.
func (m *Map[V]) Set(box Box, value V) {
	if box.Empty() {
		return
	}
	neighbourhood := box.Grow(1)
	mayMerge := false
	for i := len(*m) - 1; i >= 0; i-- {
		p := &(*m)[i]
		if !p.Box.OverlapsNonEmpty(&neighbourhood) {
			continue
		}
		same := p.Value == value
		if same && p.Box.ContainsBox(&box) {
			return
		}
		mayMerge = mayMerge || same
		if p.Box.OverlapsNonEmpty(&box) {
			m.SubtractFromEntry(i, &box)
		}
	}
	entries := *m
	for i := 0; i < len(entries) && mayMerge; i++ {
		if entries[i].Value == value && entries[i].Box.isAdjacent(&box) {
			box = box.BoundingBox(entries[i].Box)
			entries = removeUnordered(entries, i)
			i = -1
		}
	}
	*m = append(entries, MapEntry[V]{box, value})
}
