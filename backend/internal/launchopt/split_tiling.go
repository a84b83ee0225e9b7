package launchopt

import (
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/stencil"
)

// CacheModel has the hardware parameters that determine the tile sizes.
type CacheModel struct {
	WorkerCount int
	// CacheBytes is the largest working set of one worker.
	CacheBytes int
	// MinTileSize is the smallest extent of a tile along each axis.
	MinTileSize grid.Point
}

// SplitTiling is a parallel, in-place execution order for consecutive steps,
// in which the data of a tile stays in cache for all the steps.
//
// Each axis is split into upright trapezoids, which shrink from step to step and are mutually
// independent. The inverted trapezoids between them grow, and run in a later phase. One inverted
// trapezoid wraps around the ends of the axis, which supports periodic boundaries. A Region is the
// product of one trapezoid from each axis. One worker traverses it in skewed (parallelogram)
// tiles, each of which depends only on the tiles before it.
type SplitTiling struct {
	CacheModel
	// Phases must run serially. The regions of one phase may run concurrently.
	Phases [grid.Axes + 1][]Region

	footprintCache
	table arrayTable[stencil.Frontier]
	// stepAccesses is the scratch list of computeSkew.
	stepAccesses []arrayAccess
	steps        []tiledStep
	layout       tileLayout
}

type tiledStep struct {
	items grid.Box
	skew  stencil.Skew
}

type arrayAccess struct {
	arrayIndex int
	footprint  *access.Footprint
}

// Reset starts a new sequence.
func (t *SplitTiling) Reset() {
	t.table.reset()
	t.steps = t.steps[:0]
	t.layout = tileLayout{tileItemCount: stencil.Unbounded}
}

// StepCount returns the number of accepted steps.
func (t *SplitTiling) StepCount() int { return len(t.steps) }

// AddStep appends a step that consists of one launch, or of several fused launches. tileItemCount
// is the preferred number of items in one call of the step. After a rejection, Reset must be
// called before the next AddStep; the accepted steps remain valid.
func (t *SplitTiling) AddStep(tileItemCount int, launches ...*kernel.Launch) RejectReason {
	skew, reason := t.computeSkew(launches)
	if reason != "" {
		return reason
	}
	items := launches[0].Chunk
	layout := t.layout
	layout.boundingBox = layout.boundingBox.BoundingBox(items)
	layout.tileItemCount = min(layout.tileItemCount, tileItemCount)
	layout.maxSkew.Merge(&skew)
	if len(t.steps) > 0 {
		if layout.boundingBox.Volume()/2 > t.steps[0].items.Volume() {
			return "the bounding box of the ranges is over twice the first launch's range"
		}
		if reason := t.chooseTiles(&layout); reason != "" {
			return reason
		}
	}
	t.steps = append(t.steps, tiledStep{items, skew})
	t.layout = layout
	return ""
}

// computeSkew returns the skew of a step that runs launches item by item, and records its accesses.
func (t *SplitTiling) computeSkew(launches []*kernel.Launch) (skew stencil.Skew, reason RejectReason) {
	t.stepAccesses = t.stepAccesses[:0]
	for _, launch := range launches {
		footprints, isRegular := t.getFootprints(launch)
		if !isRegular {
			return skew, irregularAccess
		}
		if len(launch.Partials) > 0 {
			return skew, "the kernel has a reduction, whose order is fixed"
		}
		for i := range footprints {
			footprint := &footprints[i]
			binding := launch.Slots[footprint.Parameter]
			for _, allocation := range launch.Allocations[binding.First:binding.End] {
				arrayIndex := t.table.internArray(allocation.Array)
				skew.AddDependences(&t.table.states[arrayIndex], footprint)
				t.stepAccesses = append(t.stepAccesses, arrayAccess{arrayIndex, footprint})
			}
		}
	}
	if t.table.hasAliases {
		return skew, aliasedArrays
	}
	skew.Up[columnAxis] = alignColumnCount(skew.Up[columnAxis])
	skew.Down[columnAxis] = alignColumnCount(skew.Down[columnAxis])
	for _, a := range t.stepAccesses {
		t.table.states[a.arrayIndex].RecordAccesses(&skew, a.footprint)
	}
	return skew, ""
}

// chooseTiles sets the axes of layout for the accepted steps and one more.
func (t *SplitTiling) chooseTiles(layout *tileLayout) RejectReason {
	if reason := layout.partitionAxes(&t.CacheModel); reason != "" {
		return reason
	}
	itemBytes := 0
	for _, array := range t.table.arrays {
		itemBytes += array.ElemSize
	}
	cacheItemCount := t.CacheBytes / max(itemBytes, 1)
	if !layout.shrinkTiles(cacheItemCount, t.MinTileSize) && len(t.steps) > 1 {
		return "the working set of one more step exceeds the cache size"
	}
	if reason := layout.checkTrapezoidWidths(); reason != "" {
		return reason
	}
	layout.overdecomposeSweepAxis()
	return ""
}
