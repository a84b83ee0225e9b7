package itemloops

import (
	"slices"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
)

// A launch over an index space is a table of spans: runs of items along which every constant offset stays
// within one run of each compact buffer. Spans form groups, and csrc/kernel_runtime/spans.h reads the table.

var spanType = callconv.NewRuntimeType("Span")

// span is a position in the table.
type span struct {
	*nest
	value *ir.Expr
}

func (s span) query(function string, result *ir.Type, arguments ...*ir.Expr) *ir.Expr {
	return ir.NewIntrinsic(function, result, append([]*ir.Expr{s.value}, arguments...)...)
}

// getStart returns the number of the span's first point.
func (s span) getStart() *ir.Expr  { return s.query("get_span_column", ir.Int64, zero) }
func (s span) getLength() *ir.Expr { return s.query("get_span_length", ir.Int64) }
func (s span) isAtEdge() *ir.Expr  { return s.query("is_span_at_edge", ir.Boolean) }

// getItem returns the indices of the span's point at offset.
func (s span) getItem(offset *ir.Expr) callconv.Point {
	return callconv.Point{
		s.query("get_span_z", ir.Int64),
		s.query("get_span_y", ir.Int64),
		s.query("get_span_x", ir.Int64).Plus(offset),
	}
}

// getInteriorItem is getItem for the interior. Unless that needs its indices, the table may lack them, and they count
// from 0.
func (s span) getInteriorItem(offset *ir.Expr) callconv.Point {
	if s.variant.Plan.NeedsItemIndex {
		return s.getItem(offset)
	}
	return callconv.Point{zero, zero, offset}
}

// moveViews returns c with each view of a compact buffer advanced by the table's
// column for its row, which function reads, minus origin.
func (s span) moveViews(c callconv.Context, function string, origin *ir.Expr) callconv.Context {
	c.Views = slices.Clone(c.Views)
	for view, row := range s.variant.Plan.RowIndices {
		if row >= 0 {
			c.Views[view] = c.Views[view].Advance(s.query(function, ir.Int64, ir.NewInt(1+row)).Minus(origin))
		}
	}
	return c
}

func getSpanTable(c callconv.Context) *ir.Expr {
	return c.Uniform.Field("spans", ir.NewReadOnlyPointer(ir.Int32))
}

func countPoints(c callconv.Context) *ir.Expr {
	return ir.NewIntrinsic("count_points", ir.Int64, getSpanTable(c))
}

// findSpan declares the span that holds the point with number.
func (n *nest) findSpan(b *ir.Builder, number *ir.Expr) span {
	return span{n, b.Declare("span", ir.NewIntrinsic("find_span", spanType, getSpanTable(n.context), number))}
}

// addPointFunction adds an item function for GPUs whose x is the number of a point. Each thread searches the table.
func (n *nest) addPointFunction() *ir.Function {
	c, lane, item := n.context, newIndex("lane"), newPoint("")
	return n.addFunction(c.NewFunction("run_point", lane, item[0], item[1], item[2]), func(b *ir.Builder) {
		b.If(countPoints(c).AtMost(item[2]), func() { b.Return(ir.False) })
		s := n.findSpan(b, item[2])
		offset := b.Declare("offset", item[2].Minus(s.getStart()))
		b.If(s.isAtEdge(), func() { b.Return(callItem(c, n.items.Edge, lane, s.getItem(offset))) })
		moved := s.moveViews(c, "get_span_column", s.getInteriorItem(zero)[2])
		b.Return(callItem(moved, n.items.Interior, lane, s.getInteriorItem(offset)))
	})
}
