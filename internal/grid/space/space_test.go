package space

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/skein/skein/internal/grid"
)

var universe = grid.Box{Min: grid.Point{-6, -6, -6}, Max: grid.Point{12, 12, 16}}

func newRandomSet(t *testing.T, r *rand.Rand) (*Set, func(grid.Point) bool) {
	boxes := make(grid.Region, r.IntN(6))
	for i := range boxes {
		for axis, limit := range (grid.Point{4, 4, 8}) {
			boxes[i].Min[axis] = r.IntN(limit)
			boxes[i].Max[axis] = boxes[i].Min[axis] + r.IntN(6)
		}
	}
	s, err := NewSet(boxes...)
	if err != nil {
		t.Fatal(err)
	}
	return s, func(p grid.Point) bool {
		for i := range boxes {
			if boxes[i].Contains(p) {
				return true
			}
		}
		return false
	}
}

func TestSetAlgebraMatchesPredicates(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	check := func(name string, predicate func(grid.Point) bool) func(*Set, error) {
		return func(s *Set, err error) {
			var b Builder
			for p := range universe.Points {
				if predicate(p) {
					b.Add(p[0], p[1], p[2], p[2]+1)
				}
			}
			if expected, _ := b.Set(); err != nil || s.Hash != expected.Hash {
				t.Fatalf("%s returned %v, %v; expected %v", name, s, err, expected)
			}
		}
	}
	for range 60 {
		a, inA := newRandomSet(t, r)
		b, inB := newRandomSet(t, r)
		for name, op := range map[string]Operation{
			"union":        Union,
			"intersection": Intersection,
			"difference":   Difference,
		} {
			check(name, func(p grid.Point) bool { return op(inA(p), inB(p)) })(a.Combine(b, op))
		}
		radii := grid.Point{r.IntN(2), r.IntN(3), r.IntN(4)}
		for name, op := range map[string]Operation{"grow": Union, "shrink": Intersection} {
			check(name, func(p grid.Point) bool {
				in := inA(p)
				offsets := grid.Box{
					Min: grid.Point{-radii[0], -radii[1], -radii[2]},
					Max: grid.Point{radii[0] + 1, radii[1] + 1, radii[2] + 1},
				}
				for d := range offsets.Points {
					in = op(in, inA(grid.Point{p[0] + d[0], p[1] + d[1], p[2] + d[2]}))
				}
				return in
			})(a.ApplyMorphology(radii, op))
		}
	}
}

func TestTileOffsetsMatchLayout(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for round := range 300 {
		s, _ := newRandomSet(t, r)
		padding := float64(round%4) / 3
		l := NewLayout(s, padding)
		points := 0
		for _, tile := range l.ComputeTiles(universe) {
			for p := range tile.Box.Points {
				tileOffset := tile.Offset + (p[0]-tile.Box.Min[0])*tile.PlaneStride + (p[1]-tile.Box.Min[1])*tile.RowStride +
					p[2] - tile.Box.Min[2]
				if offset, present := l.FindOffset(p); !present || offset != tileOffset {
					t.Fatalf("point %v has offset %d in its tile, but the layout returned %d, %v", p, tileOffset,
						offset, present)
				}
				points++
			}
		}
		for index := 1; index < s.Len(); index++ {
			if l.FindNextOffset(s.Point(index-1)) >= l.FindNextOffset(s.Point(index)) {
				t.Fatalf("offset of point %d is not greater than the previous offset", index)
			}
		}
		if points != s.Len() || float64(l.Size) > float64(points)*(1+padding) {
			t.Fatalf("tiles cover %d of %d points, with array size %d and padding %v", points, s.Len(), l.Size, padding)
		}
	}
}

func TestPaddingReducesTileCount(t *testing.T) {
	cube, _ := NewSet(grid.NewBoxFromSize(grid.Point{8, 8, 8}))
	removed, _ := NewSet(grid.NewBoxFromSize(grid.Point{4, 4, 2}).Slice(2, 3, 5))
	s, _ := cube.Combine(removed, Difference)
	steps, _ := NewSet(grid.NewBoxFromSize(grid.Point{1, 8, 2}), grid.NewBoxFromSize(grid.Point{1, 2, 9}).Slice(2, 4, 5),
		grid.NewBoxFromSize(grid.Point{1, 4, 9}).Slice(2, 6, 7))
	for _, s := range []*Set{s, steps} {
		exact := len(NewLayout(s, 0).ComputeTiles(universe))
		padded := len(NewLayout(s, 3).ComputeTiles(universe))
		if padded > exact || s == steps && padded != 3 {
			t.Errorf("tile count is %d with padding and %d without", padded, exact)
		}
	}
}

func TestOversizedSetsAreRejected(t *testing.T) {
	for _, size := range []grid.Point{{1 << 20, 1 << 20, 1}, {1, 1, 1 << 40}, {1, 8, 1 << 28}} {
		if _, err := NewSet(grid.NewBoxFromSize(size)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("box of size %v: error is %v, expected ErrTooLarge", size, err)
		}
	}
}
