package halo

import (
	"slices"
	"testing"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

func TestMarginsShrinkByRadius(t *testing.T) {
	newStep := func(output, input kernel.BufferID, radius int) []bufferAccess {
		return []bufferAccess{{Key: output, IsWritten: true}, {Key: input, IsRead: true, Radius: grid.Point{radius}}}
	}
	for name, c := range map[string]struct {
		loop     [][]bufferAccess
		expected []int
	}{
		"double buffering": {[][]bufferAccess{newStep(1, 2, 1), newStep(2, 1, 1)}, []int{5, 4, 3, 2, 1, 0}},
		"unequal radii":    {[][]bufferAccess{newStep(1, 2, 1), newStep(2, 1, 2)}, []int{5, 3, 2, 0}},
		"constant input":   {[][]bufferAccess{newStep(1, 2, 1)}, nil},
	} {
		if actual := computeMargins(c.loop, 6); !slices.Equal(actual, c.expected) {
			t.Errorf("%s: margins = %v, expected %v", name, actual, c.expected)
		}
	}
}
