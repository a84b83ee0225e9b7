package access

import (
	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// OffsetRange bounds the stencil offsets of a set of accesses: the element index minus the item index.
type OffsetRange struct {
	// HasAccesses is false if the set is empty.
	HasAccesses bool
	Offsets     [grid.Axes]affine.Interval
	// Period is the buffer's extent on each axis whose Offsets are valid only modulo that extent, and otherwise 0.
	Period grid.Point
}

// Merge returns the smallest range that contains r and other.
func (r OffsetRange) Merge(other OffsetRange) OffsetRange {
	if !r.HasAccesses {
		return other
	}
	if other.HasAccesses {
		for axis := range grid.Axes {
			r.Offsets[axis] = r.Offsets[axis].ComputeHull(other.Offsets[axis])
			r.Period[axis] = max(r.Period[axis], other.Period[axis])
		}
	}
	return r
}

// Footprint contains the stencil offsets of a launch's accesses to the buffer bound to Parameter.
type Footprint struct {
	Parameter   int
	Read, Write OffsetRange
	// UsesOnlyViews is set if the interior accesses the buffer only through Plan.Views.
	UsesOnlyViews bool
}

// ComputeFootprints returns one footprint for each of s.Buffers. getSize returns the size of a parameter's buffer.
// isRegular is false if the launch has accesses other than direct loads, stores and reductions.
func (s *LaunchAnalysis) ComputeFootprints(
	getSize func(parameter int) grid.Point,
) (footprints []Footprint, isRegular bool) {
	isRegular = !s.IsIrregular
	for i := range s.Buffers {
		b := &s.Buffers[i]
		footprint := Footprint{Parameter: b.Parameter, UsesOnlyViews: s.Plan.ViewIndices != nil}
		mergeOffsets := func(relations relationList, expectedKind ir.AccessKind) (offsets OffsetRange) {
			for j := range relations {
				r := &relations[j]
				isRegular = isRegular && r.site.Kind == expectedKind
				offsets = offsets.Merge(r.computeOffsetRange(getSize(b.Parameter)))
				if footprint.UsesOnlyViews && s.Plan.ViewIndices[r.site.ID] < 0 {
					image, _ := r.computeImage(s.Interior)
					footprint.UsesOnlyViews = image.Empty()
				}
			}
			return offsets
		}
		footprint.Read = mergeOffsets(b.reads, ir.Load)
		footprint.Write = mergeOffsets(b.writes, ir.Store)
		footprints = append(footprints, footprint)
	}
	return footprints, isRegular
}

// computeOffsetRange returns the offsets of r in a buffer of the given size. Offsets beyond half of the extent are
// reduced modulo the extent.
func (r *relation) computeOffsetRange(size grid.Point) OffsetRange {
	result := OffsetRange{HasAccesses: true}
	items := getItemBox(r.domain.Bounds)
	for axis, index := range r.index {
		offsets := r.domain.ComputeRange(index.AddScaled(-1, affine.NewVariable(axis)))
		offsets.Lo = max(offsets.Lo, r.boundingBox.Min[axis]-(items.Max[axis]-1))
		offsets.Hi = min(offsets.Hi, r.boundingBox.Max[axis]-1-items.Min[axis])
		shift := 0
		if offsets.Lo > size[axis]/2 {
			shift = -size[axis]
		} else if offsets.Hi < -size[axis]/2 {
			shift = size[axis]
		}
		result.Offsets[axis] = affine.Interval{Lo: offsets.Lo + shift, Hi: offsets.Hi + shift}
		result.Period[axis] = abs(shift)
	}
	return result
}
