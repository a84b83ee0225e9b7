package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
)

// findStreams returns the views that the innermost loop with body reads at its counter.
func (u *Unit) findStreams(function *itemFunction, body []ir.Stmt, counter *ir.Var) (views []int) {
	const maxElementBytes = 16
	if u.Schedule.StripLength == 0 || function.addressing != useViews || u.Variant.Plan.IsSparse ||
		ir.Contains[*ir.Loop](body) || slices.ContainsFunc(listStatements[*ir.For](body), isDataDependent) {
		return nil
	}
	copies := counterCopies{counter: true}
	ir.Walk(body, func(s ir.Stmt) {
		a, ok := s.(*ir.Access)
		if ok && a.Kind == ir.Load && len(a.Index) == 1 && copies[a.Index[0].Var] && a.Value.Type.Size <= maxElementBytes {
			if view := u.Variant.Plan.ViewIndices[a.ID]; view >= 0 && !slices.Contains(views, view) {
				views = append(views, view)
			}
		}
		copies.update(s)
	})
	return views
}

func isDataDependent(loop *ir.For) bool { return loop.End.Op != ir.Const }

// stripMine appends a loop that runs body up to limit in strips, and prefetches streams for each strip.
// The next item usually continues where this one ends, and a core's own prefetching stays too close behind.
func (u *Unit) stripMine(b *ir.Builder, counter, limit *ir.Expr, body []ir.Stmt, streams []int) {
	const maxUnrolledStatements = 40
	length, index, zero := u.Schedule.StripLength, counter.ConvertTo(ir.Int64), ir.NewInt(0)
	// Where items have many short iterations, an unrolled strip lets a core look further ahead.
	unrolls := u.Variant.Plan.Views[streams[0]].HasLongTripCount &&
		len(listStatements[ir.Stmt](body)) <= maxUnrolledStatements && !ir.Contains[*ir.Exit](body)
	isWholeStrip := ir.False
	if unrolls {
		isWholeStrip = index.AtMost(limit.Minus(length))
	}
	b.While(index.LessThan(limit), func() {
		for _, view := range streams {
			element := u.context.ViewElement(view, callconv.Point{zero, zero, index})
			b.Evaluate(
				ir.NewIntrinsic("prefetch_stream", ir.Boolean, element.TakeAddress(), ir.NewInt(length*element.Type.Size)),
			)
		}
		b.IfElse(isWholeStrip, func() {
			b.For("iteration", zero, ir.NewInt(length), func(*ir.Expr) {
				b.Append(ir.Clone(body)...)
				b.Assign(counter, counter.Plus(1))
			}).Hint = ir.LoopHint{Kind: ir.UnrolledLoop, UnrollFactor: length}
		}, func() {
			end := b.Declare("strip_end", index.Plus(length).Min(limit))
			b.ForRemaining(counter, end, 1, func() { b.Append(body...) })
		})
	})
}
