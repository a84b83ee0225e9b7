package access

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// findRace returns an error if one of items may write an element of b that another item accesses.
func findRace(b *BufferAccess, parameters []ir.Slot, items grid.Box) error {
	var budget affine.Budget
	budget.Reset(phaseWorkLimit)
	for i := range b.writes {
		write := &b.writes[i]
		for _, others := range []relationList{b.writes[i:], b.reads} {
			for j := range others {
				if mayConflict(write, &others[j], items, &budget) {
					return newRaceError(write, &others[j], parameters)
				}
			}
		}
	}
	return nil
}

func newRaceError(write, other *relation, parameters []ir.Slot) error {
	aliasing := ""
	if write.parameter != other.parameter {
		aliasing = ", as both fields refer to the same buffer"
	}
	return &ir.Error{Pos: write.site.Pos, Message: fmt.Sprintf(
		"%s.Set may collide with another item's %s.%s at %s:%d%s; %s, "+
			"or pass skein.NoCollisions if no two items access the same element",
		parameters[write.parameter].Name, parameters[other.parameter].Name, other.site.Method(),
		other.site.Pos.Filename, other.site.Pos.Line, aliasing, indirect.FormatRaceHint(other.site.Access))}
}

// mayConflict reports whether a and b may access the same element from two different items. Once budget is exhausted,
// it returns true whenever the answer requires variable elimination.
func mayConflict(a, b *relation, items grid.Box, budget *affine.Budget) bool {
	if !a.boundingBox.Overlaps(&b.boundingBox) {
		return false
	}
	var sameElement []affine.Expr
	for axis := range grid.Axes {
		if items.Len(axis) == 1 || hasZeroDistance(a, b, axis) {
			continue
		}
		if budget.IsExhausted() {
			return true
		}
		if sameElement == nil {
			sameElement = buildDependenceConstraints(a, b)
		}
		distance := affine.NewVariable(axis).AddScaled(-1, affine.NewVariable(len(a.domain.Bounds)+axis))
		for _, sign := range []int{1, -1} {
			dependence := affine.System{
				Bounds:      slices.Concat(a.domain.Bounds, b.domain.Bounds),
				Constraints: append(slices.Clip(sameElement), distance.Scale(sign).AddConstant(-1)),
			}
			if dependence.IsFeasible(budget) {
				return true
			}
		}
	}
	return false
}

// buildDependenceConstraints returns the constraints under which a and b access the same element. The variables of b
// are numbered after those of a.
func buildDependenceConstraints(a, b *relation) []affine.Expr {
	renumber := func(e affine.Expr) affine.Expr {
		return e.RenameVariables(func(v int) int { return v + len(a.domain.Bounds) })
	}
	constraints := slices.Clone(a.domain.Constraints)
	addEquation := func(inA, inB affine.Expr) {
		difference := inA.AddScaled(-1, renumber(inB))
		constraints = append(constraints, difference, difference.Scale(-1))
	}
	for _, constraint := range b.domain.Constraints {
		constraints = append(constraints, renumber(constraint))
	}
	for dim := range grid.Axes {
		addEquation(a.index[dim], b.index[dim])
	}
	for _, v := range slices.Sorted(maps.Keys(a.groupUniformVariables)) {
		if inB, ok := b.groupUniformVariables[v]; ok {
			addEquation(affine.NewVariable(a.groupUniformVariables[v]), affine.NewVariable(inB))
		}
	}
	return constraints
}

// hasZeroDistance reports whether a and b index some dimension with the same function of the item index on axis alone.
// Items that access the same element then have equal indices on axis.
func hasZeroDistance(a, b *relation, axis int) bool {
	for dim, index := range a.index {
		if len(index.Terms) == 1 && index.Terms[0].Var == axis && index.Equal(b.index[dim]) {
			return true
		}
	}
	return false
}
