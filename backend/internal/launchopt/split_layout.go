package launchopt

import (
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/stencil"
)

const (
	columnAxis = grid.Axes - 1
	// Boundaries along columnAxis shift by multiples of columnAlignment items, so that vectors stay aligned.
	columnAlignment = 16
)

func alignColumnCount(count int) int { return grid.CeilDiv(count, columnAlignment) * columnAlignment }

// tileLayout is the partition of a SplitTiling into trapezoids and tiles.
type tileLayout struct {
	boundingBox grid.Box
	maxSkew     stencil.Skew
	// tileItemCount is the target number of items in one step of a tile.
	tileItemCount int
	axes          [grid.Axes]axisLayout
	// sweepAxis is the axis along which consecutive tiles are adjacent.
	sweepAxis int
}

type axisLayout struct {
	start, length int
	// uprightCount is the number of upright trapezoids, or 0 if the axis is not split.
	uprightCount int
	// tileSize is 0 if a tile spans its whole trapezoid.
	tileSize int
	// isPeriodic is set if dependences wrap around the ends of the axis.
	isPeriodic bool
}

// partitionAxes splits the outer axes until each worker has an upright trapezoid, and selects the sweep axis.
func (l *tileLayout) partitionAxes(model *CacheModel) RejectReason {
	workersPerRegion := model.WorkerCount
	l.sweepAxis = columnAxis
	for index := range grid.Axes {
		axis := &l.axes[index]
		*axis = axisLayout{start: l.boundingBox.Min[index], length: l.boundingBox.Len(index)}
		period := l.maxSkew.Period[index]
		axis.isPeriodic = period != 0 && axis.length+l.getInvertedWidth(index) > period
		if axis.isPeriodic {
			if axis.start < 0 || axis.start+axis.length > period {
				return distanceTooLarge
			}
			axis.start, axis.length = 0, period
		}
		if count := min(workersPerRegion, axis.length/model.MinTileSize[index]); count > 1 {
			axis.uprightCount = count
			workersPerRegion = grid.CeilDiv(workersPerRegion, count)
		}
		if axis.length >= model.MinTileSize[index] {
			l.sweepAxis = min(l.sweepAxis, index)
		}
	}
	// Idle workers are acceptable only if one step of a region is too short to run in parallel.
	regionCount := model.WorkerCount / workersPerRegion
	if workersPerRegion > 1 && l.boundingBox.Volume() > l.tileItemCount/8*regionCount {
		return "the range is too small to give each worker a tile"
	}
	return ""
}

// shrinkTiles tiles the axes after the sweep axis until the working set is at
// most cacheItemCount items. It reports whether it succeeded.
func (l *tileLayout) shrinkTiles(cacheItemCount int, minTileSize grid.Point) bool {
	for index := l.sweepAxis + 1; index < grid.Axes && l.updateWorkingSet() > cacheItemCount; index++ {
		axis := &l.axes[index]
		skew := l.maxSkew.Up[index]
		fittingSize := l.getTileExtent(index)*cacheItemCount/l.updateWorkingSet() - skew
		tileSize := max(fittingSize, minTileSize[index], 2*skew)
		if tileSize >= axis.length/max(axis.uprightCount, 1) {
			continue
		}
		axis.tileSize = grid.CeilDiv(axis.length, grid.CeilDiv(axis.length, tileSize))
		if index == columnAxis {
			axis.tileSize = alignColumnCount(axis.tileSize)
		}
	}
	return l.updateWorkingSet() <= cacheItemCount
}

// checkTrapezoidWidths rejects a layout in which an upright trapezoid shrinks to a negative width.
// It first gives each tiled periodic axis the inverted trapezoid that wraps around its ends.
func (l *tileLayout) checkTrapezoidWidths() RejectReason {
	for index := range grid.Axes {
		axis := &l.axes[index]
		if axis.isPeriodic && axis.tileSize > 0 {
			axis.uprightCount = max(axis.uprightCount, 1)
		}
		isSplit := axis.uprightCount > 0 || axis.tileSize > 0
		if isSplit && l.getInvertedWidth(index) > axis.length/max(axis.uprightCount, 1)-l.getAlignmentLoss(index) {
			return distanceTooLarge
		}
	}
	return ""
}

// overdecomposeSweepAxis gives each worker several trapezoids for load balancing,
// as long as the inverted trapezoids remain a small fraction of the axis.
func (l *tileLayout) overdecomposeSweepAxis() {
	const maxFactor, minWidthRatio = 8, 16
	axis := &l.axes[l.sweepAxis]
	if axis.uprightCount <= 1 {
		return
	}
	minWidth := minWidthRatio * max(l.getInvertedWidth(l.sweepAxis), axis.tileSize, l.getAlignmentLoss(l.sweepAxis))
	axis.uprightCount *= min(max(axis.length/axis.uprightCount/minWidth, 1), maxFactor)
}

// getInvertedWidth returns the maximum width of an inverted trapezoid along axis.
func (l *tileLayout) getInvertedWidth(axis int) int { return l.maxSkew.Up[axis] + l.maxSkew.Down[axis] }

// getAlignmentLoss returns how much narrower an upright trapezoid of axis can become when its boundaries are aligned.
func (l *tileLayout) getAlignmentLoss(axis int) int {
	if axis == columnAxis && l.axes[axis].uprightCount > 1 {
		return columnAlignment
	}
	return 0
}

// getTileExtent returns the length that a tile covers, over all its steps, along the axis at index.
func (l *tileLayout) getTileExtent(index int) int {
	axis := &l.axes[index]
	uprightWidth := grid.CeilDiv(axis.length, max(axis.uprightCount, 1))
	if axis.tileSize == 0 {
		return uprightWidth
	}
	return min(axis.tileSize+l.maxSkew.Up[index], uprightWidth)
}

// updateWorkingSet derives the tile size along the sweep axis from the other
// axes, and returns the number of items that a tile covers over all its steps.
func (l *tileLayout) updateWorkingSet() int {
	crossSection := 1
	for index := range grid.Axes {
		if index != l.sweepAxis {
			crossSection *= l.getTileExtent(index)
		}
	}
	axis := &l.axes[l.sweepAxis]
	axis.tileSize = max(l.tileItemCount/crossSection, 1)
	if l.sweepAxis == columnAxis {
		axis.tileSize = alignColumnCount(axis.tileSize)
	}
	return crossSection * l.getTileExtent(l.sweepAxis)
}
