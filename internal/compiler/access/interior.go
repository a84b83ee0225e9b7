package access

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// Specialization contains the part of a launch's analysis that determines its generated code.
type Specialization struct {
	// Interior contains the items for which the simplifications and views of Plan are valid.
	Interior grid.Box
	Plan     Plan
	// SerializationReason, if not nil, explains why the work-items of a work-group must execute serially.
	SerializationReason *ir.Error

	// viewRelations contains the relations of each of Plan.Views.
	viewRelations []relationList
}

// specializeKernel returns the launch's specialization, whose plan extends base with simplifications and views.
func (a *launchAccesses) specializeKernel(s *solver, base Plan) Specialization {
	result := Specialization{Plan: base}
	if a.summary == HostSummary || a.isTooSmallToSpecialize(s) {
		return result
	}
	plan := &result.Plan
	splitter := indexSetSplitter{solver: s, items: a.launch.Range, interior: a.launch.Range}
	var key []byte
	plan.Simplifications, plan.GlobalSimplifications, key = splitter.splitIndexSet(a.summary.Candidates)
	result.Interior = splitter.interior
	result.viewRelations = a.assignViews(plan, result.Interior)
	plan.Key = string(appendViewKey(key, plan))
	plan.NeedsItemIndex = plan.IsSparse && needsItemIndex(plan, a.summary.Kernel)
	result.SerializationReason = findSerializationReason(a.summary.Summary, a.launch, s.registers)
	plan.HasParallelWorkGroups = len(a.summary.WorkGroupLoops) > 0 && result.SerializationReason == nil
	return result
}

// isTooSmallToSpecialize reports whether the launch executes too few iterations to amortize compiling an interior.
func (a *launchAccesses) isTooSmallToSpecialize(s *solver) bool {
	const maxItemCount, maxIterationCount = 32, 1024
	if a.launch.Range.Volume() > maxItemCount {
		return false
	}
	kernel := a.summary.Kernel
	if !kernel.HasLoops {
		return true
	}
	// Each counted loop has a solver variable. Any other loop makes the relations in its body inexact.
	iterationCount := 1.0
	for _, bounds := range s.bounds {
		iterationCount *= float64(bounds.Hi-bounds.Lo) + 1
	}
	hasInexactRelation := func(relations relationList) bool {
		return slices.ContainsFunc(relations, func(r relation) bool { return !r.isExact })
	}
	return iterationCount <= maxIterationCount && len(a.summary.WorkGroupLoops) == 0 &&
		kernel.SerializationReason == nil &&
		!slices.ContainsFunc(a.siteRelations, hasInexactRelation)
}

// indexSetSplitter shrinks interior, a box within items, until simplifications become valid in it.
type indexSetSplitter struct {
	solver          *solver
	items, interior grid.Box
}

// splitIndexSet simplifies as many candidates as possible by peeling boundary items off x.interior. global is the
// subset of simplifications that is valid for all items, and key encodes both maps.
func (x *indexSetSplitter) splitIndexSet(
	candidates []symbolic.Candidate,
) (simplifications, global map[*ir.Expr]Simplification, key []byte) {
	x.solver.budget.Reset(phaseWorkLimit)
	simplifications = map[*ir.Expr]Simplification{}
	global = map[*ir.Expr]Simplification{}
	key = make([]byte, 2*len(candidates), 2*len(candidates)+64)
	for i := range candidates {
		if simplification, interior := x.chooseRewrite(&candidates[i]); interior == x.items {
			simplifications[candidates[i].Expr] = simplification
			global[candidates[i].Expr] = simplification
			key[2*i] = byte(simplification)
		}
	}
	for i := range candidates {
		if isGlobal := key[2*i] != 0; isGlobal {
			continue
		}
		if simplification, interior := x.chooseRewrite(&candidates[i]); simplification != NotSimplified {
			simplifications[candidates[i].Expr] = simplification
			key[2*i+1] = byte(simplification)
			x.interior = interior
			setItemBounds(x.solver.bounds, interior)
		}
	}
	return simplifications, global, append(key, ';')
}

// chooseRewrite returns the rewrite of candidate that is valid in the largest box within x.interior, and that box.
func (x *indexSetSplitter) chooseRewrite(candidate *symbolic.Candidate) (best Simplification, largest grid.Box) {
	if x.solver.budget.IsExhausted() {
		return NotSimplified, grid.Box{}
	}
	domains := x.solver.solveGuard(candidate.Guard)
	// A clamp on an outer axis is evaluated once per row, which costs less than making whole rows boundary items.
	firstAxis := 0
	if candidate.IsClamp {
		firstAxis = grid.Axes - 1
	}
	for _, rewrite := range candidate.Rewrites {
		if len(domains) == 0 || largest == x.interior {
			break
		}
		interior := x.interior
		for _, cond := range rewrite.Conditions {
			violations := x.solver.intersectDomains(domains, x.solver.solveCondition(cond, false))
			interior = x.excludeItems(interior, violations, firstAxis)
		}
		if interior.Volume() > largest.Volume() {
			best = Simplification(rewrite.Kind)
			largest = interior
		}
	}
	return best, largest
}

// excludeItems returns a box within interior that contains no item of domains, or an empty box if peeling fails.
func (x *indexSetSplitter) excludeItems(interior grid.Box, domains []guardedExpr, firstAxis int) grid.Box {
	for _, domain := range domains {
		system := x.solver.buildSystem(domain)
		setItemBounds(system.Bounds, interior)
		if !interior.Empty() && system.IsFeasible(&x.solver.budget) {
			interior = x.peelBoundary(interior, getItemBox(system.Bounds), firstAxis)
		}
	}
	return interior
}

// peelBoundary returns the largest box that is disjoint from excluded and results from moving one face of interior on
// an axis >= firstAxis. Boundary items are slower, so each face may move by at most a quarter of x.items.
func (x *indexSetSplitter) peelBoundary(interior, excluded grid.Box, firstAxis int) (largest grid.Box) {
	for axis := firstAxis; axis < grid.Axes; axis++ {
		maxWidth := x.items.Len(axis) / 4
		for _, box := range []grid.Box{
			interior.Slice(axis, excluded.Max[axis], interior.Max[axis]),
			interior.Slice(axis, interior.Min[axis], excluded.Min[axis]),
		} {
			isAllowed := box.Min[axis] <= x.items.Min[axis]+maxWidth && box.Max[axis] >= x.items.Max[axis]-maxWidth
			if isAllowed && box.Volume() > largest.Volume() {
				largest = box
			}
		}
	}
	return largest
}
