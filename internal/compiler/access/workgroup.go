package access

import (
	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// findSerializationReason returns why the work-items of a work-group must execute serially in l, or nil if they can
// execute in parallel between barriers. registers contains the uniform values of l.
func findSerializationReason(summary *symbolic.Summary, l *LaunchParameters, registers []int64) *ir.Error {
	if summary.Kernel.SerializationReason != nil || l.AssumeNoRaces {
		return summary.Kernel.SerializationReason
	}
	for _, loop := range summary.WorkGroupLoops {
		if hasWorkItemRace(loop, summary.Kernel.Slots, l, registers) {
			return &ir.Error{Pos: loop.Loop.Pos, Message: "one member may write an element that another accesses in " +
				"this loop; split it into two loops, use a group operation such as GroupSum, " +
				"or pass skein.NoCollisions"}
		}
	}
	return nil
}

// hasWorkItemRace reports whether one work-item of loop may store to an element that another accesses.
func hasWorkItemRace(loop *symbolic.WorkGroupLoop, parameters []ir.Slot, l *LaunchParameters, registers []int64) bool {
	s := acquireSolver(registers, l.Range)
	defer releaseSolver(s)
	workItems := bindLocalIndices(s, loop)
	var relations relationList
	for i := range loop.Sites {
		relations = append(relations, computeRelations(s, &loop.Sites[i], parameters, l.Sizes)...)
	}
	for i := range relations {
		for j := range i + 1 {
			a, b := &relations[i], &relations[j]
			isSameMemory := a.site.SharedVar == b.site.SharedVar &&
				(a.site.SharedVar != nil || l.Aliases[a.parameter] == l.Aliases[b.parameter])
			hasStore := a.site.Kind == ir.Store || b.site.Kind == ir.Store
			if isSameMemory && hasStore && mayConflict(a, b, workItems, &s.budget) {
				return true
			}
		}
	}
	return false
}

// bindLocalIndices makes the first variables of s the local index of a work-item of loop, and returns their box.
// The item index, which identifies the work-group, moves to new group-uniform variables.
func bindLocalIndices(s *solver, loop *symbolic.WorkGroupLoop) grid.Box {
	const maxWorkGroupExtent = 1 << 40
	s.lastOuterID = loop.LastOuterID
	for axis := range grid.Axes {
		s.itemIndex[axis] = s.addVariable(s.bounds[axis])
		s.bounds[axis] = affine.Interval{}
		s.groupUniformVariables = append(s.groupUniformVariables, len(s.bounds)-1)
	}
	for axis, counter := range loop.LocalIndices {
		localIndex := affine.NewVariable(axis)
		extents := s.solveValue(counter.Args[2])
		for _, extent := range extents {
			s.bounds[axis].Hi = max(s.bounds[axis].Hi, min(s.computeRange(extent).Hi, maxWorkGroupExtent)-1)
		}
		var cases []guardedExpr
		for _, extent := range extents {
			belowExtent := extent.value.AddScaled(-1, localIndex).AddConstant(-1)
			cases = s.appendConstrained(cases, guardedExpr{value: localIndex, guard: extent.guard}, belowExtent)
		}
		s.valueCache[counter] = cases
	}
	return getItemBox(s.bounds)
}
