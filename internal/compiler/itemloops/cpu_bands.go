package itemloops

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/kernel"
)

// bandNest runs a band of rows at a time on a CPU with masked vectors: first its interior,
// with masks in place of scalar loops at the ends of a row, and then its edges.
type bandNest struct{ *nest }

// UsesBands reports whether v has a band nest under s.
func UsesBands(v *kernel.Variant, s schedule.Schedule) bool {
	return s.MaskedVectorWidth > 0 && v.ItemDims() > 1 && findStoredView(v) >= 0
}

// findStoredView returns the view of the first store that the interior makes, or -1.
func findStoredView(v *kernel.Variant) int {
	for _, a := range v.Accesses {
		if a.Kind == ir.Store && v.Plan.ViewIndices[a.ID] >= 0 {
			return v.Plan.ViewIndices[a.ID]
		}
	}
	return -1
}

// buildMaskedVector appends a vector of width items from item on, of which those from first up to end are active.
func (n *nest) buildMaskedVector(
	b *ir.Builder,
	c callconv.Context,
	width int,
	item callconv.Point,
	first, end *ir.Expr,
) {
	// The mask is computed from integers that are as wide as the elements.
	laneType := ir.Int64
	if n.schedule.MaskedVectorWidth > 8 {
		laneType = ir.Int32
	}
	first, end = b.Declare("first_lane", first.ConvertTo(laneType)), b.Declare("end_lane", end.ConvertTo(laneType))
	// If the compiler knew this shift count, it would drop the clearing of the masked lanes.
	signShift := b.Declare("sign_shift", ir.NewIntrinsic("hide_value", ir.Int32, ir.NewInt(laneType.Bits()-1)))
	b.For("i", ir.Constant(laneType, 0), ir.NewInt(width), func(i *ir.Expr) {
		mask := b.Declare("mask", i.Minus(first).Apply(ir.Or, end.Minus(1).Minus(i)).Apply(ir.Shr, signShift))
		b.If(ir.Constant(laneType, 0).AtMost(mask), func() {
			b.Evaluate(callItem(c, n.items.Interior, mask.ConvertTo(ir.Int64), callconv.Point{item[0], item[1], item[2].Plus(i)}))
		})
	}).Hint = ir.LoopHint{Kind: ir.VectorLoop, UnrollFactor: 1}
}

// rectangle is the rows from top up to bottom, and the columns from left up to right, of plane z.
type rectangle struct{ z, top, bottom, left, right *ir.Expr }

func newRectangle() rectangle {
	return rectangle{newIndex("z"), newIndex("top"), newIndex("bottom"), newIndex("left"), newIndex("right")}
}

func (r rectangle) listFields() []*ir.Expr { return []*ir.Expr{r.z, r.top, r.bottom, r.left, r.right} }

func (r rectangle) isNonEmpty() *ir.Expr {
	return ir.NewConjunction(r.top.LessThan(r.bottom), r.left.LessThan(r.right))
}

func (n bandNest) addBandLoop() *ir.Function {
	c, first, end := n.context, newIndex("first_block"), newIndex("end_block")
	runInterior, runEdge := n.addInteriorLoops(), n.addEdgeLoops()
	return n.addFunction(c.NewFunction("run_bands", first, end), func(b *ir.Builder) {
		box := c.Box("interior")
		b.For("block", first, end, func(block *ir.Expr) {
			forEachRow(b, c, block, func(row rowCursor) {
				bottom := b.Declare("bottom", row.y.Plus(row.rowCount.Min(n.schedule.RowsPerBand)).Min(c.Box("chunk").Max(1)))
				interior := rectangle{
					row.z, b.Declare("top", row.y.Max(box.Min(1))), b.Declare("bottom", bottom.Min(box.Max(1))),
					b.Declare("left", row.left.Max(box.Min(2))), b.Declare("right", row.right.Min(box.Max(2))),
				}
				b.IfElse(ir.NewConjunction(interior.isNonEmpty(), box.ContainsAlong(0, row.z)), func() {
					b.Evaluate(c.Call(runInterior, interior.listFields()...))
				}, func() {
					b.Assign(interior.top, bottom)
					b.Assign(interior.bottom, bottom)
				})
				for _, edge := range []rectangle{
					{row.z, row.y, interior.top, row.left, row.right},
					{row.z, interior.top, interior.bottom, row.left, interior.left},
					{row.z, interior.top, interior.bottom, interior.right, row.right},
					{row.z, interior.bottom, bottom, row.left, row.right},
				} {
					b.If(edge.isNonEmpty(), func() { b.ReturnIfFailed(c.Call(runEdge, edge.listFields()...)) })
				}
				lastRow := bottom.Minus(1)
				b.Assign(row.rowCount, row.rowCount.Minus(lastRow.Minus(row.y)))
				b.Assign(row.y, lastRow)
			})
		})
	})
}

// computeMisalignment returns how many items precede item in its vector. Vectors are aligned with what the kernel
// stores.
func (n bandNest) computeMisalignment(c callconv.Context, item callconv.Point) *ir.Expr {
	element := c.ViewElement(findStoredView(n.variant), item)
	address := element.TakeAddress().ConvertTo(ir.Uint64)
	return address.Apply(ir.Div, element.Type.Size).Apply(ir.Rem, n.schedule.MaskedVectorWidth).ConvertTo(ir.Int64)
}

func (n bandNest) addInteriorLoops() *ir.Function {
	const maxVectorsOfShortRow, maxCachedItems = 6, 1 << 16
	r := newRectangle()
	return n.addNoInlineFunction(n.context.NewFunction("run_band_interior", r.listFields()...), func(b *ir.Builder) {
		c, chunk, rowLength := copyUniformToStack(b, n.context), n.context.Box("chunk"), r.right.Minus(r.left)
		b.IfElse(rowLength.AtMost(maxVectorsOfShortRow*n.schedule.MaskedVectorWidth), func() {
			itemCount := chunk.Max(0).Minus(chunk.Min(0)).Times(chunk.Max(1).Minus(chunk.Min(1))).Times(rowLength)
			b.IfElse(itemCount.AtMost(maxCachedItems),
				func() { n.buildColumnLoops(b, c, r, false) },
				func() { n.buildColumnLoops(b, c, r, true) })
		}, func() {
			b.For("y", r.top, r.bottom, func(y *ir.Expr) { n.buildLongRow(b, c, r, y) })
		})
	})
}

// buildColumnLoops appends loops in which each vector goes down a column. Where rows are short,
// finding their ends would take most of the time. A core's own prefetching does not follow this order.
func (n bandNest) buildColumnLoops(b *ir.Builder, c callconv.Context, r rectangle, prefetches bool) {
	width := n.schedule.MaskedVectorWidth
	start := r.left.Minus(n.computeMisalignment(c, callconv.Point{r.z, r.top, r.left}))
	b.For("x", start, r.right, func(x *ir.Expr) {
		first, end := b.Declare("first", r.left.Minus(x).Max(0)), b.Declare("end", r.right.Minus(x).Min(width))
		b.For("y", r.top, r.bottom, func(y *ir.Expr) {
			for view := 0; prefetches && view < len(c.Views); view++ {
				prefetch(b, c.ViewElement(view, callconv.Point{r.z, y.Plus(n.schedule.RowsPerBand), x}), 0)
			}
			n.buildMaskedVector(b, c, width, callconv.Point{r.z, y, x}, first, end)
		})
	}).Step = width
}

func prefetch(b *ir.Builder, element *ir.Expr, byteOffset int) {
	b.Evaluate(ir.NewIntrinsic("prefetch", ir.Boolean, element.TakeAddress(), ir.NewInt(byteOffset)))
}

// buildLongRow appends a masked first vector, whole aligned vectors, and a masked last vector.
func (n bandNest) buildLongRow(b *ir.Builder, c callconv.Context, r rectangle, y *ir.Expr) {
	width, x := n.schedule.MaskedVectorWidth, b.Declare("x", r.left)
	item := callconv.Point{r.z, y, x}
	skippedCount := b.Declare("skipped_count", n.computeMisalignment(c, item))
	b.If(zero.LessThan(skippedCount), func() {
		b.Assign(x, x.Minus(skippedCount))
		n.buildMaskedVector(b, c, width, item, skippedCount, ir.NewInt(width))
		b.Assign(x, x.Plus(width))
	})
	wholeCount := b.Declare("whole_count", r.right.Minus(x).Apply(ir.And, -width))
	b.For("i", zero, wholeCount, func(i *ir.Expr) {
		b.Evaluate(callItem(c, n.items.Interior, zero, callconv.Point{r.z, y, x.Plus(i)}))
	})
	b.Assign(x, x.Plus(wholeCount))
	b.If(x.LessThan(r.right), func() { n.buildMaskedVector(b, c, width, item, zero, r.right.Minus(x)) })
}

// addEdgeLoops adds a function that runs a rectangle of edge items by columns, which is what most edges are.
func (n bandNest) addEdgeLoops() *ir.Function {
	r := newRectangle()
	return n.addNoInlineFunction(n.context.NewFunction("run_band_edge", r.listFields()...), func(b *ir.Builder) {
		c := copyUniformToStack(b, n.context)
		var isSinglePiece []*ir.Expr
		for slot := range slices.All(n.variant.Slots) {
			isSinglePiece = append(isSinglePiece, c.Args.Field(fmt.Sprintf("piece[%d].next", slot), ir.Int64).Equals(0))
		}
		runAll := func(function *ir.Function) func() {
			return func() {
				b.For("x", r.left, r.right, func(x *ir.Expr) {
					b.For("y", r.top, r.bottom, func(y *ir.Expr) {
						b.Evaluate(ir.NewIntrinsic("prevent_vectorization", ir.Boolean))
						b.ReturnIfFailed(callItem(c, function, zero, callconv.Point{r.z, y, x}))
					})
				})
			}
		}
		b.IfElse(ir.NewConjunction(isSinglePiece...), runAll(n.items.FlatEdge), runAll(n.items.Edge))
	})
}
