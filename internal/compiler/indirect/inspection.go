package indirect

import (
	"slices"
	"sync"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// Inspection evaluates an AccessGroup with the values of one launch.
type Inspection struct {
	*AccessGroup
	// Sources has one entry per element of IndexParameters. The caller initializes them.
	Sources []IndexSource

	registers []int64
	// sourceIndices maps a parameter to its index in Sources, or to -1.
	sourceIndices []int
	// rowCache maps a box of items to its rows. A nil value means all rows.
	rowCache map[grid.Box]rowSet
}

// IndexSource is the valid Box of an index buffer within an Array in host memory.
type IndexSource struct {
	Array *grid.Array
	Box   grid.Box
}

// NewInspection returns an inspection of g that copies its values from launch.
func (g *AccessGroup) NewInspection(launch Launch) *Inspection {
	in := &Inspection{
		AccessGroup: g,
		Sources:     make([]IndexSource, len(g.IndexParameters)),
		registers:   slices.Clone(launch.EvaluateUniforms(g.Summary)),
		rowCache:    map[grid.Box]rowSet{},
	}
	for _, first := range g.Aliases {
		in.sourceIndices = append(in.sourceIndices, slices.Index(g.IndexParameters, first))
	}
	return in
}

func (in *Inspection) getUniformValue(s *symbolic.Symbol) int64 {
	if s.Op == ir.Const {
		return s.Value
	}
	return in.registers[s.Register]
}

// computeIterationLimit returns the maximum number of iterations to evaluate per site for items. A limit is necessary
// because loop bounds loaded from invalid indices, at which the kernel would fault, can be arbitrarily large.
func (in *Inspection) computeIterationLimit(items grid.Box) int {
	chunkCount := max(in.Range.Volume()/items.Volume(), 1)
	elementCount := items.Volume() + min(in.Buffer.Volume(), 1<<40)/chunkCount
	for _, source := range in.Sources {
		elementCount += source.Box.Volume()
	}
	return 1<<20 + 32*min(elementCount, 1<<56)
}

// IsEquivalent reports whether other, an inspection of the same launch, finds the same rows.
func (in *Inspection) IsEquivalent(other *Inspection) bool {
	return slices.Equal(in.signature, other.signature)
}

// ShareCache makes in reuse the rows found by other, which must be equivalent.
func (in *Inspection) ShareCache(other *Inspection) { in.rowCache = other.rowCache }

// ComputeRequirement returns the rows that items access, using up to workerCount goroutines. It returns all rows if
// the iteration limit is exceeded.
func (in *Inspection) ComputeRequirement(items grid.Box, workerCount int) RowRequirement {
	if _, cached := in.rowCache[items]; !cached && in.NarrowsRegions {
		in.rowCache[items] = in.collectRowsInParallel(items, workerCount)
	}
	requirement := RowRequirement{DenseRange: newRowBox(in.RowAxis, 0, in.Buffer.Len(in.RowAxis))}
	if rows := in.rowCache[items]; rows != nil {
		requirement = rows.computeRequirement(in.RowAxis, in.AllowsGhosts)
	}
	requirement.Items = items
	return requirement
}

func (in *Inspection) collectRowsInParallel(items grid.Box, workerCount int) rowSet {
	const itemsPerWorker = 1 << 14
	maxCounts := grid.Point{workerCount, workerCount, workerCount}
	split := grid.NewSplit(items, min(workerCount, 1+items.Volume()/itemsPerWorker), maxCounts, grid.Point{})
	sets := make([]rowSet, split.Count())
	var workers sync.WaitGroup
	for i := range sets {
		workers.Go(func() { sets[i] = in.collectRows(split.Chunk(i), in.computeIterationLimit(items)) })
	}
	workers.Wait()
	if slices.ContainsFunc(sets, func(set rowSet) bool { return set == nil }) {
		return nil
	}
	for _, set := range sets[1:] {
		sets[0].addSet(set)
	}
	return sets[0]
}

// collectRows returns the rows that items access, or nil if a site cannot be evaluated within iterationLimit.
func (in *Inspection) collectRows(items grid.Box, iterationLimit int) rowSet {
	rows := newRowSet(in.Buffer.Len(in.RowAxis))
	for i, site := range in.Sites {
		isDuplicate := func(earlier *Site) bool { return slices.Equal(earlier.roots, site.roots) }
		if !slices.ContainsFunc(in.Sites[:i], isDuplicate) && !in.addSiteRows(rows, site, items, iterationLimit) {
			return nil
		}
	}
	return rows
}

// addSiteRows adds the rows that site accesses for items to rows, and reports whether the traversal completed.
func (in *Inspection) addSiteRows(rows rowSet, site *Site, items grid.Box, iterationLimit int) bool {
	rowCount := in.Buffer.Len(in.RowAxis)
	rowIndex := site.Indices[in.RowAxis]
	for isLosslessConversion(rowIndex) {
		rowIndex = rowIndex.Args[0]
	}
	t := traversal{remainingIterations: iterationLimit, visitBatch: func(level *loopLevel) {
		for _, row := range level.evaluateBatch(rowIndex) {
			if uint64(row) < uint64(rowCount) {
				*rows.getWord(uint(row)) |= 1 << (row & 63)
			}
		}
	}}
	// Adjacent ranges, as in the rows of a CSR matrix, are coalesced before they are added.
	var pendingLo, pendingHi int64
	addPendingRange := func() { rows.addRange(int(max(pendingLo, 0)), int(min(pendingHi, int64(rowCount)))) }
	if len(site.counters) > 0 && rowIndex == site.counters[len(site.counters)-1] {
		t.visitRange = func(lo, hi int64) {
			if lo != pendingHi {
				addPendingRange()
				pendingLo = lo
			}
			pendingHi = hi
		}
	}
	for axis, isUsed := range site.usesAxis {
		if !isUsed {
			items.Max[axis] = items.Min[axis] + 1
		}
	}
	if !t.traverseSite(in, site, items) {
		return false
	}
	addPendingRange()
	return true
}
