package access

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
)

// A compact buffer is analyzed in index coordinates, like a dense one. Only its regions are converted to ranges of
// storage offsets, so the scheduler sees a one-dimensional buffer.

// sparseLaunch is the result of planSparseLaunch. It is zero for a dense launch and for a host task.
type sparseLaunch struct {
	plan    SparsePlan
	items   *space.Set
	layouts []*space.Layout
}

// planSparseLaunch assigns the launch's layouts to its buffers, and returns the index space of a sparse kernel launch.
func (a *launchAccesses) planSparseLaunch() (sparseLaunch, error) {
	l := a.launch
	if !l.isSparse() {
		return sparseLaunch{}, nil
	}
	for i := range a.buffers {
		b := &a.buffers[i]
		b.Layout = l.getLayout(b.Parameter)
		b.size = l.Sizes[b.Parameter]
		b.maySkipWrites = l.Space != nil || b.Layout != nil
		if b.Layout != nil && a.summary != HostSummary && b.hasDeclarations() {
			return sparseLaunch{}, &BufferError{b.Parameter,
				"is compact, so a kernel cannot have a range mapper for it; remove the mapper"}
		}
	}
	if a.summary == HostSummary {
		return sparseLaunch{}, nil
	}
	result := sparseLaunch{
		plan:    SparsePlan{IsSparse: true, LayoutGroups: make([]int, len(l.Sizes))},
		items:   l.Space,
		layouts: slices.Clone(l.Layouts),
	}
	for parameter, layout := range l.Layouts {
		if layout != nil {
			isSameLayout := func(other *space.Layout) bool { return other != nil && other.ID == layout.ID }
			result.plan.LayoutGroups[parameter] = 1 + slices.IndexFunc(l.Layouts, isSameLayout)
		}
	}
	if l.Space == nil {
		var err error
		if result.items, err = space.NewSet(l.Range); err != nil {
			return result, fmt.Errorf(
				"the range of a kernel with a compact buffer is converted to an index space, and %w", err)
		}
	}
	return result, nil
}

// expandToRows extends box over the whole buffer on all axes except the row axis.
func (b *BufferAccess) expandToRows(box grid.Box) grid.Box {
	if box.Empty() {
		return box
	}
	rowAxis := indirect.GetRowAxis(b.size)
	return grid.NewBoxFromSize(b.size).Slice(rowAxis, box.Min[rowAxis], box.Max[rowAxis])
}

// convertToStorage returns the range of storage offsets that contains box, or box itself if b is dense.
func (b *BufferAccess) convertToStorage(box grid.Box) grid.Box {
	if b.Layout == nil {
		return box
	}
	return b.Layout.Span(box)
}

// convertRegionsToStorage converts read and write in place. The write region grows to whole rows, so the resulting
// read region includes it.
func (b *BufferAccess) convertRegionsToStorage(read, write grid.Region) (_, _ grid.Region) {
	for i := range read {
		read[i] = b.convertToStorage(read[i])
	}
	for i := range write {
		write[i] = b.convertToStorage(b.expandToRows(write[i]))
	}
	return grid.Union(append(read, write...)), grid.Union(write)
}

// ComputeStorageSplit returns the ownership of the written elements of the compact buffer b, as a split of its storage.
func (s *LaunchAnalysis) ComputeStorageSplit(b *BufferAccess) grid.Split {
	written := &b.WriteBoxes[0]
	storage := b.convertToStorage(written.Box)
	endOffsets := make([]int, s.Split.Count())
	end := storage.Min[2]
	for i := range endOffsets {
		if owned := written.Owners.GetOwnedBox(written.Box, s.Split.Chunk(s.Split.First+i)); !owned.Empty() {
			end = b.convertToStorage(owned).Max[2]
		}
		endOffsets[i] = end
	}
	split := grid.NewSplitAt(storage.Slice(2, storage.Min[2], end), 2, endOffsets[:len(endOffsets)-1])
	split.First = s.Split.First
	return split
}

// matchRow returns the row that r accesses, if its index is the item index plus a constant on the last axis, and
// either that or a constant on each other axis.
func matchRow(r *relation, layoutGroups []int) (row Row, ok bool) {
	const maxOffset = 1 << 30
	row.Parameter = layoutGroups[r.parameter] - 1
	for axis, index := range r.index {
		isOuterAxis := axis < grid.Axes-1
		isRelative := len(index.Terms) == 1 && index.Coefficient(axis) == 1
		isAbsolute := len(index.Terms) == 0 && isOuterAxis
		if !isRelative && !isAbsolute || abs(index.Const) >= maxOffset {
			return Row{}, false
		}
		if isOuterAxis {
			row.IsRelative[axis] = isRelative
			row.Offset[axis] = index.Const
		}
	}
	return row, true
}

// assignCompactView records the row of a site with the given relations in plan, and returns its view. It returns
// len(plan.Views) if the caller must add the view, and -1 if the site has no constant offset from the item.
func assignCompactView(plan *Plan, relations relationList, parameter int) int {
	r := &relations[0]
	row, ok := matchRow(r, plan.LayoutGroups)
	if !ok || len(relations) > 1 {
		return -1
	}
	if !slices.Contains(plan.Rows, row) {
		plan.Rows = append(plan.Rows, row)
	}
	if plan.ColumnOffsets == nil {
		plan.ColumnOffsets = map[int]int{}
	}
	plan.ColumnOffsets[r.site.ID] = r.index[2].Const
	for i, view := range plan.Views {
		if view.Parameter == parameter && plan.Rows[plan.RowIndices[i]] == row {
			return i
		}
	}
	plan.RowIndices = append(plan.RowIndices, slices.Index(plan.Rows, row))
	return len(plan.Views)
}

// needsItemIndex reports whether the interior of kernel uses the item index other than in the accesses of
// plan.ColumnOffsets. It propagates taint through local variables to a fixed point.
func needsItemIndex(plan *Plan, kernel *ir.Kernel) (isNeeded bool) {
	taintedVars := map[*ir.Var]bool{}
	var isTainted func(e *ir.Expr) bool
	isTainted = func(e *ir.Expr) bool {
		if e == nil || plan.Simplifications[e] == AlwaysTrue || plan.Simplifications[e] == AlwaysFalse {
			return false
		}
		return e.Op == ir.Item || e.Op == ir.Local && taintedVars[e.Var] || slices.ContainsFunc(e.Args, isTainted)
	}
	for previousCount := -1; previousCount < len(taintedVars); {
		previousCount = len(taintedVars)
		ir.Walk(kernel.Body, func(s ir.Stmt) {
			switch s := s.(type) {
			case *ir.Assign:
				root := s.Target.Root().Var
				if isTainted(s.Value) && root != nil && !root.Escapes && s.Target.Op == ir.Local {
					taintedVars[root] = true
				} else if isTainted(s.Value) || s.Target.Op != ir.Local && isTainted(s.Target) {
					isNeeded = true
				}
			case *ir.If:
				isNeeded = isNeeded || isTainted(s.Cond)
			case *ir.Loop:
				isNeeded = isNeeded || isTainted(s.Cond)
			case *ir.Check:
				isNeeded = isNeeded || slices.ContainsFunc(s.Conds, isTainted)
			case *ir.Access:
				_, hasConstantOffset := plan.ColumnOffsets[s.ID]
				isNeeded = isNeeded || isTainted(s.Handle) || s.Kind != ir.Load && isTainted(s.Value) ||
					!hasConstantOffset && slices.ContainsFunc(s.Index, isTainted)
			}
		})
	}
	return isNeeded
}
