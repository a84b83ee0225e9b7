package skein

// Range1 is the indices from Lo up to, but not including, Hi. It is empty unless Lo < Hi.
type Range1 struct{ Lo, Hi int }

// Range2 is a rectangle of indices.
type Range2 struct{ Y, X Range1 }

// Range3 is a box of indices.
type Range3 struct{ Z, Y, X Range1 }

// Span returns the range [lo, hi).
func Span(lo, hi int) Range1 { return Range1{lo, hi} }

// Rect returns the range of all pairs from two spans.
func Rect(y, x Range1) Range2 { return Range2{y, x} }

// Box returns the range of all triples from three spans.
func Box(z, y, x Range1) Range3 { return Range3{z, y, x} }

// Len returns the number of indices in r.
func (r Range1) Len() int { return max(r.Hi-r.Lo, 0) }
