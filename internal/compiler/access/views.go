package access

import (
	"slices"

	"github.com/skein/skein/internal/grid"
)

// cornerImages contains the elements that a site accesses from the first and from the last corner of the interior.
type cornerImages [2]grid.Box

// isNear reports whether c and other are within maxDistance elements of each other at both corners.
func (c *cornerImages) isNear(other *cornerImages) bool {
	const maxDistance = 32
	for i := range c {
		if c[i].Empty() || other[i].Grow(maxDistance).Intersect(c[i]).Empty() {
			return false
		}
	}
	return true
}

// assignViews sets plan.Views and plan.ViewIndices, and returns the relations of each view. Sites that access nearby
// elements from interior share a view. Distant sites get separate views, so the gap between them needs no allocation.
func (a *launchAccesses) assignViews(plan *Plan, interior grid.Box) (viewRelations []relationList) {
	const maxViewCount, minLongTripCount = 128, 48
	l := a.launch
	kernel := a.summary.Kernel
	firstCorner, lastCorner := interior, interior
	for axis := range grid.Axes {
		firstCorner.Max[axis] = min(interior.Min[axis]+2, interior.Max[axis])
		lastCorner.Min[axis] = max(interior.Max[axis]-2, interior.Min[axis])
	}
	plan.ViewIndices = slices.Repeat([]int{-1}, len(kernel.Accesses))
	// pointerCounts maps the first parameter of a buffer to the number of pointers through which it is accessed.
	pointerCounts := map[int]int{}
	// viewCorners contains the corner images of the first site of each view.
	var viewCorners []cornerImages
	for _, relations := range a.siteRelations {
		relations = filterRelations(relations, func(r *relation) bool {
			image, _ := r.computeImage(interior)
			return !image.Empty()
		})
		if len(relations) == 0 {
			continue
		}
		site := relations[0].site
		parameter := l.Aliases[relations[0].parameter]
		b := a.buffers.getOrAdd(parameter)
		corners := cornerImages{relations.ComputeBoundingBox(firstCorner), relations.ComputeBoundingBox(lastCorner)}
		view := 0
		accessesOtherBuffer := func(r relation) bool { return l.Aliases[r.parameter] != parameter }
		switch {
		case b.NeedsRegionCheck || slices.ContainsFunc(relations, accessesOtherBuffer):
			view = -1
		case b.Layout != nil:
			view = assignCompactView(plan, relations, parameter)
		default:
			isAtLimit := len(plan.Views) >= maxViewCount
			for ; view < len(plan.Views); view++ {
				if plan.Views[view].Parameter == parameter && (isAtLimit || corners.isNear(&viewCorners[view])) {
					break
				}
			}
		}
		if view < 0 {
			for i := range relations {
				pointerCounts[l.Aliases[relations[i].parameter]]++
			}
			continue
		}
		if view == len(plan.Views) {
			plan.Views = append(plan.Views, View{Parameter: parameter, IsWritten: len(b.writes) > 0})
			viewCorners = append(viewCorners, corners)
			viewRelations = append(viewRelations, nil)
			pointerCounts[parameter]++
			if plan.IsSparse && len(plan.RowIndices) == view {
				plan.RowIndices = append(plan.RowIndices, -1)
			}
		}
		isLarge := l.Sizes[parameter][2]/minLongTripCount >= l.Range.Volume()
		if kernel.HasLoops && site.HasDataDependentIndex() && isLarge {
			plan.Views[view].HasLongTripCount = true
		}
		plan.ViewIndices[site.ID] = view
		viewRelations[view] = appendRelations(viewRelations[view], relations)
	}
	for i := range plan.Views {
		view := &plan.Views[i]
		view.NoAlias = !view.IsWritten || pointerCounts[view.Parameter] == 1
	}
	return viewRelations
}

// appendViewKey appends plan.ViewIndices and plan.Views to key.
func appendViewKey(key []byte, plan *Plan) []byte {
	for _, view := range plan.ViewIndices {
		key = append(key, byte(view))
	}
	for _, view := range plan.Views {
		key = append(key, byte(view.Parameter))
		key = append(key, encodeBool(view.IsWritten), encodeBool(view.NoAlias), encodeBool(view.HasLongTripCount))
	}
	return key
}

// ComputeViewBox returns the storage that the interior items of chunk access through s.Plan.Views[view]. A single
// allocation must contain it.
func (s *LaunchAnalysis) ComputeViewBox(view int, chunk grid.Box) grid.Box {
	b := &s.Buffers[s.FindBuffer(s.Plan.Views[view].Parameter)]
	return b.convertToStorage(s.viewRelations[view].ComputeBoundingBox(chunk.Intersect(s.Interior)))
}
