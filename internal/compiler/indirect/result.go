package indirect

import "github.com/skein/skein/internal/grid"

// RowRequirement is the set of buffer rows that Items access: all rows of DenseRange, and GhostRows.
type RowRequirement struct {
	Items grid.Box
	// DenseRange is a contiguous range of rows, unbounded on the other axes.
	DenseRange grid.Box
	// GhostRows lists the accessed rows outside DenseRange, in ascending order.
	GhostRows []int
}

// InspectionResult contains the rows that one AccessGroup accesses.
type InspectionResult struct {
	// ID is unique within a run.
	ID    int64
	Split grid.Split
	// DenseRanges contains the bounding box of the dense ranges of each rank.
	DenseRanges []grid.Box
	// HasGhosts is set if any rank has ghost rows.
	HasGhosts bool
	// Chunk is the local rank's chunk.
	Chunk grid.Box
	// Requirements has one entry per device chunk of Chunk.
	Requirements []RowRequirement
}

// ComputeDenseRange returns the bounding box of the dense ranges of all chunks that overlap items.
func (r *InspectionResult) ComputeDenseRange(items grid.Box) (boundingBox grid.Box) {
	items = items.Intersect(r.Split.Box)
	if items.Empty() {
		return boundingBox
	}
	if !r.Chunk.ContainsBox(&items) {
		for coordinate := range r.Split.GetChunkCoordinates(items).Points {
			boundingBox = boundingBox.BoundingBox(r.DenseRanges[r.Split.GetChunkIndex(coordinate)])
		}
		return boundingBox
	}
	for i := range r.Requirements {
		if r.Requirements[i].Items.Overlaps(&items) {
			boundingBox = boundingBox.BoundingBox(r.Requirements[i].DenseRange)
		}
	}
	return boundingBox
}
