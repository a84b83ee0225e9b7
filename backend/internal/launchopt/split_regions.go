package launchopt

import "github.com/skein/skein/internal/grid"

// Region is the part of a SplitTiling that one worker runs serially.
type Region struct {
	trapezoids [grid.Axes]trapezoid
	// CallCount is the number of tiles times the number of steps.
	CallCount int
}

// trapezoid is the extent of a Region along one axis. lo and hi are its
// boundaries before skewing, which are equal for an inverted trapezoid.
type trapezoid struct {
	kind              trapezoidKind
	lo, hi, tileCount int
}

type trapezoidKind uint8

const (
	wholeAxis trapezoidKind = iota
	upright
	inverted
)

// BuildPhases sets t.Phases. It requires at least two steps. A region's phase is its number of inverted trapezoids.
func (t *SplitTiling) BuildPhases() {
	for i := range t.Phases {
		t.Phases[i] = t.Phases[i][:0]
	}
	var trapezoidCounts grid.Point
	for index, axis := range t.layout.axes {
		trapezoidCounts[index] = max(axis.uprightCount, 1)
		if axis.uprightCount > 0 && t.layout.getInvertedWidth(index) > 0 {
			trapezoidCounts[index] *= 2
		}
	}
	for coordinates := range grid.NewBoxFromSize(trapezoidCounts).Points {
		region := Region{CallCount: len(t.steps)}
		phase := 0
		for axis, trapezoidIndex := range coordinates {
			region.trapezoids[axis] = t.layout.getTrapezoid(axis, trapezoidIndex)
			region.CallCount *= region.trapezoids[axis].tileCount
			if region.trapezoids[axis].kind == inverted {
				phase++
			}
		}
		t.Phases[phase] = append(t.Phases[phase], region)
	}
}

// getTrapezoid returns the trapezoid at index along the axis at axisIndex. The upright trapezoids come first.
func (l *tileLayout) getTrapezoid(axisIndex, index int) trapezoid {
	axis := &l.axes[axisIndex]
	var result trapezoid
	var width int
	switch {
	case axis.uprightCount == 0:
		result = trapezoid{wholeAxis, axis.start, axis.start + axis.length, 1}
		width = axis.length + l.maxSkew.Up[axisIndex]
	case index < axis.uprightCount:
		result = trapezoid{upright, l.getBoundary(axisIndex, index), l.getBoundary(axisIndex, index+1), 1}
		width = result.hi - result.lo
	default:
		boundary := l.getBoundary(axisIndex, index-axis.uprightCount)
		result = trapezoid{inverted, boundary, boundary, 1}
		width = l.getInvertedWidth(axisIndex)
	}
	if axis.tileSize > 0 {
		result.tileCount = grid.CeilDiv(width, axis.tileSize)
	}
	return result
}

// getBoundary returns the coordinate at which the upright trapezoid at index starts.
func (l *tileLayout) getBoundary(axisIndex, index int) int {
	axis := &l.axes[axisIndex]
	offset := axis.length * index / axis.uprightCount
	if index < axis.uprightCount && l.getAlignmentLoss(axisIndex) > 0 {
		offset -= offset % columnAlignment
	}
	return axis.start + offset
}

// VisitCall yields the items of one step in one tile of region. The caller must
// visit every callIndex below region.CallCount in increasing order.
func (t *SplitTiling) VisitCall(region *Region, callIndex int, yield func(stepIndex int, items grid.Box)) {
	stepIndex := callIndex % len(t.steps)
	tileIndex := callIndex / len(t.steps)
	skew := &t.steps[stepIndex].skew
	var box grid.Box
	for i := range grid.Axes {
		axis := (t.layout.sweepAxis + i) % grid.Axes
		extent := &region.trapezoids[axis]
		lo, hi := extent.lo, extent.hi
		switch extent.kind {
		case upright:
			lo, hi = lo+skew.Down[axis], hi-skew.Up[axis]
		case inverted:
			lo, hi = lo-skew.Up[axis], hi+skew.Down[axis]
		case wholeAxis:
		}
		if extent.tileCount > 1 {
			tileSize := t.layout.axes[axis].tileSize
			tileStart := extent.lo + tileIndex%extent.tileCount*tileSize - skew.Up[axis]
			lo, hi = max(lo, tileStart), min(hi, tileStart+tileSize)
			tileIndex /= extent.tileCount
		}
		if lo >= hi {
			return
		}
		box.Min[axis], box.Max[axis] = lo, hi
	}
	t.yieldWrapped(box, stepIndex, yield)
}

// yieldWrapped yields the step's items in box, after wrapping coordinates below the start of an axis to its end.
func (t *SplitTiling) yieldWrapped(box grid.Box, stepIndex int, yield func(int, grid.Box)) {
	for index := range grid.Axes {
		axis := &t.layout.axes[index]
		if box.Min[index] >= axis.start {
			continue
		}
		wrapped := box.Slice(index, box.Min[index]+axis.length, min(box.Max[index], axis.start)+axis.length)
		t.yieldWrapped(wrapped, stepIndex, yield)
		box.Min[index] = axis.start
		if box.Empty() {
			return
		}
	}
	box = box.Intersect(t.steps[stepIndex].items)
	if !box.Empty() {
		yield(stepIndex, box)
	}
}
