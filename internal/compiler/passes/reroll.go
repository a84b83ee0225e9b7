package passes

import (
	"github.com/skein/skein/internal/compiler/ir"
)

// minRerolledLength is the shortest array that gets a vector loop of its own.
const minRerolledLength = 8

// rerollArrayUpdates turns consecutive assignments that update each float of a private array alike back
// into the loop that the front end has unrolled for the analysis. Within another loop, as when
// rows are summed, gcc vectorizes a loop reliably, but not the unrolled form.
func rerollArrayUpdates(u *Unit) {
	if u.Target.IsGPU() {
		return
	}
	for _, function := range u.itemFunctions {
		for _, loop := range listStatements[*ir.Loop](function.Body) {
			loop.Body = ir.RewriteLists(loop.Body, rerollList)
		}
	}
}

func rerollList(list []ir.Stmt) (rerolled []ir.Stmt) {
	for len(list) > 0 {
		replacement, replacedCount := list[0], 1
		if loop := matchUnrolledLoop(list); loop != nil {
			replacement, replacedCount = loop, int(loop.End.Value)
		}
		rerolled = append(rerolled, replacement)
		list = list[replacedCount:]
	}
	return rerolled
}

// matchUnrolledLoop returns the loop whose iterations are the first statements of list, or nil.
func matchUnrolledLoop(list []ir.Stmt) *ir.For {
	first, ok := list[0].(*ir.Assign)
	if !ok || first.Target.Op != ir.Element || first.Target.Type.Kind != ir.Float {
		return nil
	}
	length, root := first.Target.Args[0].Type.Len, first.Target.Root().Var
	if length < minRerolledLength || length > len(list) || root == nil || root.Shared {
		return nil
	}
	last, ok := list[length-1].(*ir.Assign)
	if !ok {
		return nil
	}
	for i, s := range list[:length] {
		actual, ok := s.(*ir.Assign)
		expected := replaceIndex(last, length-1, ir.NewInt(i))
		if !ok || !actual.Target.IsIdentical(expected.Target) || !actual.Value.IsIdentical(expected.Value) {
			return nil
		}
	}
	index := ir.NewVariable("element", ir.Int64)
	return &ir.For{
		Var: index.Var, Start: ir.NewInt(0), End: ir.NewInt(length), Step: 1,
		Hint: ir.LoopHint{Kind: ir.UnrolledLoop, UnrollFactor: 1},
		Body: []ir.Stmt{replaceIndex(last, length-1, index)},
	}
}

// replaceIndex returns a copy of assignment in which each array index equal to oldIndex is newIndex.
func replaceIndex(assignment *ir.Assign, oldIndex int, newIndex *ir.Expr) *ir.Assign {
	var replace func(*ir.Expr) *ir.Expr
	replace = func(e *ir.Expr) *ir.Expr {
		if e.Op == ir.Element && e.Args[1].IsConstant(int64(oldIndex)) {
			return e.Args[0].Substitute(replace).Index(newIndex)
		}
		return nil
	}
	return &ir.Assign{Target: assignment.Target.Substitute(replace), Value: assignment.Value.Substitute(replace)}
}
