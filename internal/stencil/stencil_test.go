package stencil

import (
	"testing"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
)

// newColumnOffsets returns the offsets [lo, hi] along the last axis, modulo period.
func newColumnOffsets(lo, hi, period int) access.OffsetRange {
	offsets := access.OffsetRange{HasAccesses: true, Period: grid.Point{2: period}}
	offsets.Offsets[2].Lo, offsets.Offsets[2].Hi = lo, hi
	return offsets
}

func TestRadiusIsTheLargestAbsoluteOffset(t *testing.T) {
	for _, c := range [][3]int{{-1, 2, 2}, {-3, 1, 3}, {2, 4, 4}, {-5, -4, 5}, {0, 0, 0}} {
		offsets := newColumnOffsets(c[0], c[1], 0)
		if radius := ComputeRadius(&offsets); radius != (grid.Point{2: c[2]}) {
			t.Errorf("offsets %v: got radius %v, expected %d", c[:2], radius, c[2])
		}
	}
}

func TestMarginsGrowByTheRadiusOfEachLaterStep(t *testing.T) {
	var propagator HaloPropagator[int]
	for step := range 3 {
		margin := propagator.PrependStep([]Access[int]{
			{Key: step % 2, IsWritten: true},
			{Key: 1 - step%2, IsRead: true, Radius: grid.Point{0, 1, 2}},
		})
		if expected := (grid.Point{0, step, 2 * step}); margin != expected {
			t.Errorf("%d steps before the last: got margin %v, expected %v", step, margin, expected)
		}
	}
	if halo := propagator.ComputeMaxHalo(); halo != (grid.Point{0, 3, 6}) {
		t.Errorf("got halo %v, expected [0 3 6]", halo)
	}
	if margin := propagator.PrependStep([]Access[int]{{Key: 2, IsWritten: true}}); margin != (grid.Point{}) {
		t.Errorf("a step whose output is not read has margin %v, expected 0", margin)
	}
}

// computeSkews returns the skew of each step of a ping-pong loop in which step i reads with readOffsets[i].
func computeSkews(readOffsets ...access.OffsetRange) []Skew {
	var frontiers [2]Frontier
	skews := make([]Skew, len(readOffsets))
	write := &access.Footprint{Write: newColumnOffsets(0, 0, 0)}
	for step := range skews {
		skew := &skews[step]
		read := &access.Footprint{Read: readOffsets[step]}
		input, output := &frontiers[step%2], &frontiers[1-step%2]
		skew.AddDependences(input, read)
		skew.AddDependences(output, write)
		input.RecordAccesses(skew, read)
		output.RecordAccesses(skew, write)
	}
	return skews
}

func TestSkewCoversTrueAndAntiDependences(t *testing.T) {
	// The true dependences need Up 2 and Down 1 for each step, and the anti-dependences the reverse.
	offsets := newColumnOffsets(-1, 2, 0)
	for step, skew := range computeSkews(offsets, offsets, offsets) {
		if expected := (grid.Point{2: 2 * step}); skew.Up != expected || skew.Down != expected {
			t.Errorf("step %d: got %+v, expected %v in both directions", step, skew, expected)
		}
	}
}

func TestConflictingPeriodsMakeTheSkewUnbounded(t *testing.T) {
	for _, period := range []int{100, 200} {
		skew := computeSkews(newColumnOffsets(-1, 1, 100), newColumnOffsets(-1, 1, period))[1]
		if isUnbounded := skew.Up[2] >= Unbounded; isUnbounded != (period != 100) {
			t.Errorf("periods 100 and %d: got %+v", period, skew)
		}
	}
}
