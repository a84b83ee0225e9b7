package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// ChooseSchedule returns the default schedule of v for target. The result is cached.
func ChooseSchedule(v *kernel.Variant, target schedule.Target) *schedule.Schedule {
	if cached := v.DefaultSchedules[target].Load(); cached != nil {
		return cached
	}
	s := &schedule.Schedule{CoarseningFactor: 1}
	interior := specializeInterior(v)
	if target.IsGPU() {
		chooseThreadShape(s, v, target, interior)
	} else {
		s.RowsPerBand, s.StripLength = 64, 16
		s.MaskedVectorWidth = chooseMaskedVectorWidth(v, interior)
		if isCoarseningProfitable(v, target, interior) {
			s.CoarseningFactor = 64
		}
	}
	v.DefaultSchedules[target].Store(s)
	return s
}

func specializeInterior(v *kernel.Variant) []ir.Stmt {
	return newSpecializer(v, false).specializeInterior(v.Body)
}

func chooseThreadShape(s *schedule.Schedule, v *kernel.Variant, target schedule.Target, interior []ir.Stmt) {
	const maxAccessesOfShortItem = 16
	s.ThreadsPerBlock, s.ItemsPerThread, s.ReductionUnrollFactor = schedule.MaxThreadsPerBlock, 1, 1
	switch {
	case v.Plan.HasParallelWorkGroups:
		s.ThreadsPerBlock = computeWorkGroupSize(v)
	case isCoarseningProfitable(v, target, interior):
		s.CoarseningFactor, s.ItemsPerThread = 8, 8
	case !v.HasLoops && len(v.Accesses) <= maxAccessesOfShortItem:
		// A thread needs several short items to keep enough loads in flight.
		s.ItemsPerThread, s.ReductionUnrollFactor = 4, 8
		s.DefersStores = canDeferStores(v)
	}
}

// computeWorkGroupSize returns the threads of the block that runs one work-group of v.
func computeWorkGroupSize(v *kernel.Variant) int {
	const warpSize = 32
	maxMemberCount := 1
	for _, team := range v.WorkGroupLoops {
		memberCount := 1
		for _, extent := range team.Extents {
			if extent.Op != ir.Const {
				return schedule.MaxThreadsPerBlock
			}
			memberCount *= min(int(extent.Value), schedule.MaxThreadsPerBlock)
		}
		maxMemberCount = max(maxMemberCount, memberCount)
	}
	return min(grid.CeilDiv(maxMemberCount, warpSize)*warpSize, schedule.MaxThreadsPerBlock)
}

// chooseMaskedVectorWidth returns 0 unless the interior only goes along rows of numbers. A vector
// is one cache line of the smallest elements, and has at most 16 lanes.
func chooseMaskedVectorWidth(v *kernel.Variant, interior []ir.Stmt) int {
	const cacheLineBytes, minLaneBytes = 64, 4
	if v.FastMath || v.HasLoops || len(v.Reductions)+len(v.Plan.Ghosts) > 0 || v.Plan.Key == "" ||
		ir.Contains[*ir.Check](interior) {
		return 0
	}
	variations, laneBytes := analyzeUniformity(interior, grid.Axes-1), 8
	accesses := listStatements[*ir.Access](interior)
	for _, a := range accesses {
		elementType := a.Handle.Type.Elem
		if a.Kind > ir.Store || v.Plan.ViewIndices[a.ID] < 0 || elementType.IsAggregate() ||
			variations.classifyAddress(a) != unitStride {
			return 0
		}
		laneBytes = max(min(laneBytes, elementType.Size), minLaneBytes)
	}
	return cacheLineBytes / laneBytes
}

func listStatements[S ir.Stmt](body []ir.Stmt) (matches []S) {
	ir.Walk(body, func(s ir.Stmt) {
		if match, ok := s.(S); ok {
			matches = append(matches, match)
		}
	})
	return matches
}

// ListInteriorChecks returns the checks that remain in the interior of v.
func ListInteriorChecks(v *kernel.Variant) []*ir.Check {
	return listStatements[*ir.Check](specializeInterior(v))
}

// ListEdgeChecks returns the checks that remain at the edges of v.
func ListEdgeChecks(v *kernel.Variant) []*ir.Check {
	return listStatements[*ir.Check](newSpecializer(v, false).specializeEdge(v.Body))
}

// CanFail reports whether any check remains in v.
func CanFail(v *kernel.Variant) bool {
	hasChecks := func(operator kernel.Operator) bool { return len(operator.Checks) > 0 }
	return v.Plan.RegionCheckBoxCount > 0 || slices.ContainsFunc(v.Operators, hasChecks) || len(ListEdgeChecks(v)) > 0
}

// IsTransposing reports whether the items of a row, with no loop of their own, go down
// a column of some buffer, of which the next row of items takes the next column.
func IsTransposing(v *kernel.Variant) bool {
	if v.HasLoops || v.ItemDims() == 1 {
		return false
	}
	interior := specializeInterior(v)
	alongRow, downColumn := analyzeUniformity(interior, grid.Axes-1), analyzeUniformity(interior, grid.Axes-2)
	return slices.ContainsFunc(listStatements[*ir.Access](interior), func(a *ir.Access) bool {
		return len(a.Index) > 1 && alongRow.classify(a.Index[len(a.Index)-1]) == uniform &&
			alongRow.classifyAddress(a) == varying && downColumn.classifyAddress(a) == unitStride
	})
}
