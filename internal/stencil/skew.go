package stencil

import (
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
)

// Unbounded is a distance that exceeds the length of every axis.
const Unbounded = 1 << 48

// Skew is how far a step must shift a tile boundary along each axis. For any boundary c, the items
// below c-Up of all steps depend only on each other, and so do the items from c+Down on.
type Skew struct {
	Up, Down grid.Point
	// Period is nonzero on the axes where the distances hold only modulo that length.
	Period grid.Point
}

// Frontier accumulates the accesses of the steps so far to one array. The zero value has no accesses.
type Frontier struct{ reads, writes extent }

// extent is how far a set of accesses extends from a tile boundary.
type extent struct {
	isNonEmpty bool
	Skew
}

// AddDependences increases s so that a step with footprint preserves its true,
// output and anti-dependences on the accesses in frontier.
func (s *Skew) AddDependences(frontier *Frontier, footprint *access.Footprint) {
	s.orderAfter(&frontier.writes, &footprint.Read)
	s.orderAfter(&frontier.writes, &footprint.Write)
	s.orderAfter(&frontier.reads, &footprint.Write)
}

// Merge increases s to the maximum of s and other.
func (s *Skew) Merge(other *Skew) {
	s.Up = maxPerAxis(s.Up, other.Up)
	s.Down = maxPerAxis(s.Down, other.Down)
	for axis, period := range other.Period {
		s.mergePeriod(axis, period)
	}
}

func (s *Skew) orderAfter(earlier *extent, offsets *access.OffsetRange) {
	if !earlier.isNonEmpty || !offsets.HasAccesses {
		return
	}
	for axis := range grid.Axes {
		s.Up[axis] = max(s.Up[axis], earlier.Up[axis]+offsets.Offsets[axis].Hi)
		s.Down[axis] = max(s.Down[axis], earlier.Down[axis]-offsets.Offsets[axis].Lo)
		s.mergePeriod(axis, max(earlier.Period[axis], offsets.Period[axis]))
	}
}

// mergePeriod makes the skew along axis unbounded if period conflicts with an earlier one.
func (s *Skew) mergePeriod(axis, period int) {
	if period != 0 && s.Period[axis] != 0 && s.Period[axis] != period {
		s.Up[axis] = Unbounded
	}
	s.Period[axis] = max(s.Period[axis], period)
}

// RecordAccesses adds the footprint of a step that runs with skew.
func (f *Frontier) RecordAccesses(skew *Skew, footprint *access.Footprint) {
	f.reads.addOffsets(skew, &footprint.Read)
	f.writes.addOffsets(skew, &footprint.Write)
}

func (e *extent) addOffsets(skew *Skew, offsets *access.OffsetRange) {
	if !offsets.HasAccesses {
		return
	}
	for axis := range grid.Axes {
		up := skew.Up[axis] - offsets.Offsets[axis].Lo
		down := skew.Down[axis] + offsets.Offsets[axis].Hi
		if e.isNonEmpty {
			up = max(up, e.Up[axis])
			down = max(down, e.Down[axis])
		}
		e.Up[axis], e.Down[axis] = up, down
		e.Period[axis] = max(e.Period[axis], offsets.Period[axis])
	}
	e.isNonEmpty = true
}
