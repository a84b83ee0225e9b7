package space

import (
	"cmp"
	"math"

	"github.com/skein/skein/internal/grid"
)

// Operation reports whether a point is in the result of a set operation, given its membership in both operands.
type Operation func(inFirst, inSecond bool) bool

// Union is the Operation that selects the points in either set.
func Union(a, b bool) bool { return a || b }

// Intersection is the Operation that selects the points in both sets.
func Intersection(a, b bool) bool { return a && b }

// Difference is the Operation that selects the points in the first set only.
func Difference(a, b bool) bool { return a && !b }

// getEndpoint returns the start of run i/2 for even i, and its end for odd i. For i = 2·len(s.Runs) it returns a
// sentinel greater than all points.
func (s *Set) getEndpoint(i int) grid.Point {
	if i == 2*len(s.Runs) {
		return grid.Point{math.MaxInt}
	}
	r := &s.Runs[i/2]
	return grid.Point{int(r.Z), int(r.Y), int([2]int32{r.Lo, r.Hi}[i%2])}
}

// Combine returns the result of applying op to s and other.
func (s *Set) Combine(other *Set, op Operation) (*Set, error) {
	var b Builder
	var from grid.Point
	for i, j := 0, 0; i+j < 2*(len(s.Runs)+len(other.Runs)); {
		p, q := s.getEndpoint(i), other.getEndpoint(j)
		order := cmp.Or(cmp.Compare(p[0], q[0]), cmp.Compare(p[1], q[1]), cmp.Compare(p[2], q[2]))
		if order > 0 {
			p = q
		}
		if op(i%2 == 1, j%2 == 1) {
			b.Add(from[0], from[1], from[2], p[2])
		}
		from = p
		if order > 0 {
			j++
		} else {
			i++
		}
	}
	return b.Set()
}

// Shift returns s translated by offset.
func (s *Set) Shift(offset grid.Point) (*Set, error) {
	var b Builder
	for _, r := range s.Runs {
		b.Add(int(r.Z)+offset[0], int(r.Y)+offset[1], int(r.Lo)+offset[2], int(r.Hi)+offset[2])
	}
	return b.Set()
}

// ApplyMorphology combines, with op, all translations of s by up to ±distances[axis] on each axis. Union gives the
// dilation of s, and Intersection its erosion.
func (s *Set) ApplyMorphology(distances grid.Point, op Operation) (*Set, error) {
	for axis, distance := range distances {
		for _, sign := range []int{1, -1} {
			// The step doubles, so the iteration count is logarithmic in distance.
			for done := 0; done < distance && len(s.Runs) > 0; {
				var offset grid.Point
				step := min(done+1, distance-done)
				offset[axis], done = sign*step, done+step
				shifted, err := s.Shift(offset)
				if err != nil {
					return nil, err
				}
				if s, err = s.Combine(shifted, op); err != nil {
					return nil, err
				}
			}
		}
	}
	return s, nil
}
