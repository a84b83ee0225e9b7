package access

import (
	"slices"

	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/grid"
)

// WriteBox is a box that a launch may write, with the map from items to the elements of Box that they own.
type WriteBox struct {
	Box    grid.Box
	Owners grid.OwnerMap
}

// assignOwners sets the WriteBoxes of buffers, and returns the axes along which chunks of items own disjoint elements.
func assignOwners(buffers bufferList, items grid.Box) (splittable [grid.Axes]bool) {
	for axis := range grid.Axes {
		splittable[axis] = items.Len(axis) > 1
	}
	for i := range buffers {
		switch b := &buffers[i]; {
		case len(b.declaredWrites) > 0:
			b.WriteBoxes = computeDeclaredWriteBoxes(b.declaredWrites, items, &splittable)
		case b.hasOverlappingWrites:
			b.WriteBoxes = []WriteBox{{Box: b.computeAccessedBox()}}
		default:
			b.WriteBoxes = inferWriteBoxes(b.writes, items, &splittable)
		}
	}
	for i := range buffers {
		if b := &buffers[i]; b.Layout != nil && !b.hasOverlappingWrites && len(b.WriteBoxes) > 0 {
			b.WriteBoxes = []WriteBox{mergeCompactWriteBoxes(b, &splittable)}
		}
	}
	return splittable
}

// inferWriteBoxes returns disjoint boxes that contain writes. It clears the axes of splittable that have no owner map.
func inferWriteBoxes(writes relationList, items grid.Box, splittable *[grid.Axes]bool) (result []WriteBox) {
	for _, box := range mergeBoundingBoxes(writes) {
		var owners grid.OwnerMap
		overlapping := filterRelations(writes, func(r *relation) bool { return box.Overlaps(&r.boundingBox) })
		for axis := range grid.Axes {
			if splittable[axis] {
				owners[axis], splittable[axis] = findAxisMap(overlapping, axis)
			}
		}
		result = append(result, WriteBox{owners.GetOwnedBox(box, items), owners})
	}
	return result
}

// computeDeclaredWriteBoxes is inferWriteBoxes for range mappers. It returns nil if ownership has no closed form.
func computeDeclaredWriteBoxes(writes []*boundDeclaration, items grid.Box, splittable *[grid.Axes]bool) []WriteBox {
	d := writes[0]
	if len(writes) > 1 || d.Kind == Function || d.Kind == RankSplit {
		return nil
	}
	var owners grid.OwnerMap
	for axis := range grid.Axes {
		if d.overlapsAlong(axis) {
			splittable[axis] = false
		} else {
			owners[axis] = grid.AxisMap{Dim: axis, Scale: 1}
		}
	}
	var result []WriteBox
	for _, box := range d.mapChunk(items) {
		result = append(result, WriteBox{box, owners})
	}
	return result
}

// mergeCompactWriteBoxes merges the WriteBoxes of the compact buffer b into one box of whole rows. It clears the axes
// of splittable that do not map to rows in ascending order, because their chunks would not be contiguous in storage.
func mergeCompactWriteBoxes(b *BufferAccess, splittable *[grid.Axes]bool) WriteBox {
	merged := WriteBox{Owners: b.WriteBoxes[0].Owners}
	for _, written := range b.WriteBoxes {
		for axis, axisMap := range written.Owners {
			if axisMap != merged.Owners[axis] || axisMap.Dim != indirect.GetRowAxis(b.size) || axisMap.Scale <= 0 {
				splittable[axis] = false
				merged.Owners[axis] = grid.AxisMap{}
			}
		}
		merged.Box = merged.Box.BoundingBox(b.expandToRows(written.Box))
	}
	return merged
}

// mergeBoundingBoxes merges the overlapping bounding boxes of relations until they are disjoint.
func mergeBoundingBoxes(relations relationList) (boxes grid.Region) {
	for i := range relations {
		boxes.MergeOverlapping(relations[i].boundingBox)
	}
	return boxes
}

// findAxisMap searches for a buffer dimension whose index in all writes is scale·i + r, where i is the item index on
// axis and the range of r is narrower than |scale|. Items with different i then write disjoint elements.
func findAxisMap(writes relationList, axis int) (_ grid.AxisMap, found bool) {
	var candidates []grid.AxisMap
	for dim := range grid.Axes {
		for i := range writes {
			candidate := grid.AxisMap{Dim: dim, Scale: writes[i].index[dim].Coefficient(axis)}
			if candidate.Scale != 0 && !slices.Contains(candidates, candidate) {
				candidates = append(candidates, candidate)
			}
		}
	}
	// If only one value of i writes, as under "if i == 0", it can own the whole box.
	writers := affine.EmptyInterval
	for i := range writes {
		writers = writers.ComputeHull(writes[i].domain.Bounds[axis])
	}
	if writers.Lo == writers.Hi {
		box := mergeBoundingBoxes(writes)[0]
		candidates = append(candidates, grid.AxisMap{Scale: max(box.Len(0), 1)})
	}
	for _, candidate := range candidates {
		residual := affine.EmptyInterval
		for i := range writes {
			offset := writes[i].index[candidate.Dim].AddScaled(-candidate.Scale, affine.NewVariable(axis))
			residual = residual.ComputeHull(writes[i].domain.ComputeRange(offset))
		}
		if residual.IsBounded() && residual.Hi-residual.Lo < abs(candidate.Scale) {
			candidate.Offset = residual.Lo
			return candidate, true
		}
	}
	return grid.AxisMap{}, false
}
