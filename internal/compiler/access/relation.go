package access

import (
	"slices"

	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// relation is an access relation: site accesses element index of the buffer bound to parameter, for each point of
// domain. The first grid.Axes variables of domain are the item index.
type relation struct {
	site      *symbolic.Site
	parameter int
	domain    affine.System
	index     [grid.Axes]affine.Expr
	// isExact is set if the access executes at every point of domain.
	isExact bool
	// groupUniformVariables maps each of solver.groupUniformVariables that the relation uses to a variable of domain.
	groupUniformVariables map[int]int
	// boundingBox contains the image of the launch's whole range, clipped to the buffer.
	boundingBox grid.Box
	// inspectionResult, if not nil, restricts the image to its dense ranges.
	inspectionResult *indirect.InspectionResult
}

// relationList is a union of access relations.
type relationList []relation

// appendRelations returns list followed by relations. If list is empty, the result shares the storage of relations.
func appendRelations(list, relations relationList) relationList {
	if len(list) == 0 {
		return slices.Clip(relations)
	}
	return append(list, relations...)
}

// filterRelations returns the relations of list that satisfy predicate. It allocates only if it removes one.
func filterRelations(list relationList, predicate func(*relation) bool) relationList {
	for i := range list {
		if !predicate(&list[i]) {
			return append(list[:i:i], filterRelations(list[i+1:], predicate)...)
		}
	}
	return list
}

// ComputeBoundingBox returns a box that contains the images of items under all relations of list.
func (list relationList) ComputeBoundingBox(items grid.Box) (box grid.Box) {
	for i := range list {
		image, _ := list[i].computeImage(items)
		box = box.BoundingBox(image)
	}
	return box
}

// AppendKey appends the bounding boxes, domains and indices of list to key.
func (list relationList) AppendKey(key []byte) []byte {
	key = appendInts(key, len(list))
	for i := range list {
		r := &list[i]
		key = appendInts(key, r.boundingBox.Min[:]...)
		key = appendInts(key, r.boundingBox.Max[:]...)
		key = appendInts(key, len(r.domain.Bounds), len(r.domain.Constraints))
		for _, bounds := range r.domain.Bounds {
			key = appendInts(key, bounds.Lo, bounds.Hi)
		}
		for _, expr := range slices.Concat(r.index[:], r.domain.Constraints) {
			key = appendInts(key, expr.Const, len(expr.Terms))
			for _, term := range expr.Terms {
				key = appendInts(key, term.Var, term.Coefficient)
			}
		}
	}
	return key
}

// mayExceedRegion reports whether items may access an element outside region.
func (list relationList) mayExceedRegion(items grid.Box, region grid.Region) bool {
	for i := range list {
		if image, _ := list[i].computeImage(items); !image.Empty() && !region.ContainsRegion(grid.Region{image}) {
			return true
		}
	}
	return false
}

// partialRelation is a relation under construction, in the variables of a solver.
type partialRelation struct {
	domain    guardedExpr
	parameter int
	index     [grid.Axes]affine.Expr
}

// computeRelations returns the relations of site that have a non-empty image. sizes is indexed by parameter.
func computeRelations(s *solver, site *symbolic.Site, parameters []ir.Slot, sizes []grid.Point) relationList {
	partials := make([]partialRelation, 0, 2)
	domains := s.solveGuard(site.Guard)
	if site.SharedVar != nil {
		sizes = []grid.Point{{affine.Inf, affine.Inf, affine.Inf}}
		for _, domain := range domains {
			partials = append(partials, partialRelation{domain: domain})
		}
	} else {
		s.forEachPair(domains, s.solveValue(site.Buffer), func(domain guardedExpr, handle affine.Expr) {
			for i, parameter := range parameters {
				if parameter.Type != site.Handle.Type {
					continue
				}
				difference := handle.AddConstant(-1 - i)
				matches := s.appendConstrained(make([]guardedExpr, 0, 1), domain, difference, difference.Scale(-1))
				for _, match := range matches {
					partials = append(partials, partialRelation{domain: match, parameter: i})
				}
			}
		})
	}
	for axis, index := range site.Indices {
		partials = addIndex(s, partials, axis, s.solveValue(index))
	}

	var relations relationList
	for i := range partials {
		r := extractRelation(s, &partials[i])
		r.site = site
		r.boundingBox = grid.NewBoxFromSize(sizes[r.parameter])
		if !r.domain.TightenBounds() {
			continue
		}
		// The tightened bounds imply the constraints on a single variable.
		r.domain.Constraints = slices.DeleteFunc(r.domain.Constraints, func(c affine.Expr) bool {
			return len(c.Terms) == 1 && c.EvaluateBounds(r.domain.Bounds).Lo >= 0
		})
		r.boundingBox, _ = r.computeImage(getItemBox(s.bounds))
		if !r.boundingBox.Empty() {
			relations = append(relations, r)
		}
	}
	return relations
}

// addIndex returns the feasible combinations of partials with the values of the index on axis.
func addIndex(s *solver, partials []partialRelation, axis int, values []guardedExpr) []partialRelation {
	const maxRelationCount = 256
	if len(values) > 1 && len(values)*len(partials) > maxRelationCount {
		values = s.widenToInterval(values)
	}
	if len(values) == 1 && values[0].guard == nil {
		for i := range partials {
			partials[i].index[axis] = values[0].value
			partials[i].domain.isExact = partials[i].domain.isExact && values[0].isExact
		}
		return partials
	}
	var combinations []partialRelation
	for _, partial := range partials {
		s.forEachPair([]guardedExpr{partial.domain}, values, func(domain guardedExpr, value affine.Expr) {
			combination := partial
			combination.domain = domain
			combination.index[axis] = value
			combinations = append(combinations, combination)
		})
	}
	return combinations
}

// extractRelation copies partial out of the storage of s, and renumbers the variables that it uses consecutively.
func extractRelation(s *solver, partial *partialRelation) relation {
	exprs := append(append(make([]affine.Expr, 0, 16), partial.index[:]...), partial.domain.guard...)
	variables := append(make([]int, 0, 16), 0, 1, 2)
	for _, expr := range exprs {
		for _, term := range expr.Terms {
			variables = append(variables, term.Var)
		}
	}
	slices.Sort(variables)
	variables = slices.Compact(variables)
	if hasGaps := variables[len(variables)-1] >= len(variables); hasGaps {
		for i, expr := range exprs {
			exprs[i] = expr.RenameVariables(func(v int) int { return slices.Index(variables, v) })
		}
	}
	r := relation{parameter: partial.parameter, index: [grid.Axes]affine.Expr(exprs), isExact: partial.domain.isExact}
	r.domain.Bounds = make([]affine.Interval, len(variables))
	r.domain.Constraints = slices.Clone(exprs[grid.Axes:])
	if len(s.groupUniformVariables) > 0 {
		r.groupUniformVariables = map[int]int{}
	}
	for i, v := range variables {
		r.domain.Bounds[i] = s.bounds[v]
		if slices.Contains(s.groupUniformVariables, v) {
			r.groupUniformVariables[v] = i
		}
	}
	return r
}

// computeImage returns a box that contains the elements that chunk accesses through r. isOverwritten is set if chunk
// stores to every element of that box.
func (r *relation) computeImage(chunk grid.Box) (image grid.Box, isOverwritten bool) {
	var storage [8]affine.Interval
	domain := affine.System{Bounds: append(storage[:0], r.domain.Bounds...), Constraints: r.domain.Constraints}
	for axis := range grid.Axes {
		bounds := &domain.Bounds[axis]
		bounds.Lo = max(bounds.Lo, chunk.Min[axis])
		bounds.Hi = min(bounds.Hi, chunk.Max[axis]-1)
		if bounds.IsEmpty() {
			return image, false
		}
	}
	if !domain.TightenBounds() {
		return image, false
	}
	for axis := range grid.Axes {
		indices := domain.ComputeRange(r.index[axis])
		image.Min[axis] = max(indices.Lo, r.boundingBox.Min[axis])
		image.Max[axis] = min(indices.Hi+1, r.boundingBox.Max[axis])
	}
	if r.inspectionResult != nil {
		return image.Intersect(r.inspectionResult.ComputeDenseRange(chunk)), false
	}
	return image, r.site.Kind == ir.Store && r.isExact && isSurjective(domain, &r.index)
}

// isSurjective reports whether index provably maps domain onto every point of the bounding box of its image.
func isSurjective(domain affine.System, index *[grid.Axes]affine.Expr) bool {
	for _, constraint := range domain.Constraints {
		if constraint.EvaluateBounds(domain.Bounds).Lo < 0 {
			return false
		}
	}
	isUsed := make([]bool, len(domain.Bounds))
	for _, expr := range index {
		terms := expr.Terms
		if len(terms) > 1 {
			terms = slices.SortedFunc(slices.Values(terms), func(a, b affine.Term) int {
				return abs(a.Coefficient) - abs(b.Coefficient)
			})
		}
		contiguousCount := 1
		for _, term := range terms {
			bounds := domain.Bounds[term.Var]
			if bounds.Lo == bounds.Hi {
				continue
			}
			stride := abs(term.Coefficient)
			if isUsed[term.Var] || stride > contiguousCount || !expr.EvaluateBounds(domain.Bounds).IsBounded() {
				return false
			}
			isUsed[term.Var] = true
			contiguousCount += stride * (bounds.Hi - bounds.Lo)
		}
	}
	return true
}

func abs(a int) int { return max(a, -a) }
