package itemloops

import (
	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/kernel"
)

// cpuNest runs a range of a launch's blocks on one core.
type cpuNest struct{ *nest }

// hasMaskedVectors is a constant of the native compiler, so one generated source serves every CPU.
var hasMaskedVectors = ir.NewSymbol("HAS_MASKED_VECTORS", ir.Boolean)

func (n cpuNest) addEntryPoint() {
	first, end := newIndex("first_block"), newIndex("end_block")
	n.addFunction(
		callconv.NewPlainFunction("run_launch", n.context.Args, n.context.Fault, first, end),
		func(b *ir.Builder) {
			c := n.context.LoadFromArgs()
			if UsesBands(n.variant, n.schedule) {
				b.If(hasMaskedVectors, func() { b.Return(c.Call(bandNest(n).addBandLoop(), first, end)) })
			}
			b.Return(c.Call(n.addBlockLoop(), first, end))
		},
	)
}

// copyUniformToStack returns c with a local copy of the uniform arguments, which no store can alias.
func copyUniformToStack(b *ir.Builder, c callconv.Context) callconv.Context {
	c.Uniform = b.Declare("local_uniform", c.Args.Field("uniform", c.Uniform.Type.Elem)).TakeAddress()
	return c
}

func (n cpuNest) addBlockLoop() *ir.Function {
	first, end := newIndex("first_block"), newIndex("end_block")
	runInteriorRow := n.addInteriorRowLoop()
	return n.addNoInlineFunction(n.context.NewFunction("run_blocks", first, end), func(b *ir.Builder) {
		c := copyUniformToStack(b, n.context)
		interior := c.Box("interior")
		var bounds [3][2]*ir.Expr
		for axis := range bounds {
			bounds[axis] = [2]*ir.Expr{
				b.Declare("interior_min", interior.Min(axis)),
				b.Declare("interior_max", interior.Max(axis)),
			}
		}
		b.For("block", first, end, func(block *ir.Expr) {
			c := n.declareAccumulators(b, c, kernel.Lanes)
			forEachRow(b, c, block, func(row rowCursor) {
				if n.variant.Plan.IsSparse {
					b.ReturnIfFailed(c.Call(newSpanNest(n.nest, runInteriorRow).addGroupLoop(), row.left, row.right))
				} else {
					n.buildRow(b, c, row, bounds, runInteriorRow)
				}
			})
			n.foldLanes(b, c)
			n.storePartialResults(b, c, block)
		})
	})
}

// buildRow appends the items of one row in order. interiorBounds has the interior's ends along each axis.
func (n cpuNest) buildRow(
	b *ir.Builder,
	c callconv.Context,
	row rowCursor,
	interiorBounds [3][2]*ir.Expr,
	runInteriorRow *ir.Function,
) {
	isWithin := func(axis int, index *ir.Expr) *ir.Expr {
		return ir.NewConjunction(interiorBounds[axis][0].AtMost(index), index.LessThan(interiorBounds[axis][1]))
	}
	start := b.Declare("interior_start", row.left.Max(interiorBounds[2][0]))
	end := b.Declare("interior_end", row.right.Min(interiorBounds[2][1]))
	b.If(ir.NewConjunction(start.LessThan(end), isWithin(0, row.z), isWithin(1, row.y)).Negate(), func() {
		b.Assign(start, row.right)
	})
	// One loop serves both edges, so that the edge function is inlined once.
	x := b.Declare("x", row.left)
	b.While(x.LessThan(row.right), func() {
		b.IfElse(x.Equals(start), func() {
			b.ReturnIfFailed(c.Call(runInteriorRow, row.left, row.z, row.y, start, end))
			b.Assign(x, end)
		}, func() {
			b.ReturnIfFailed(callItem(c, n.items.Edge, computeLane(x, row.left), callconv.Point{row.z, row.y, x}))
			b.Assign(x, x.Plus(1))
		})
	})
}

// computeLane returns the reduction lane of column x in a block whose first column is left.
func computeLane(x, left *ir.Expr) *ir.Expr { return x.Minus(left).Apply(ir.And, kernel.Lanes-1) }

// addInteriorRowLoop adds a function that runs the interior items of a row from x up to end.
func (n cpuNest) addInteriorRowLoop() *ir.Function {
	c, left, item, end := n.context, newIndex("left"), newPoint(""), newIndex("end")
	return n.addFunction(c.NewFunction("run_interior_row", left, item[0], item[1], item[2], end), func(b *ir.Builder) {
		if len(n.variant.Reductions) > 0 {
			n.buildReducingRow(b, left, item, end)
			return
		}
		if factor := n.schedule.CoarseningFactor; factor > 1 {
			for _, count := range []int{factor, max(factor/4, 1)} {
				b.ForRemaining(item[2], end.Minus(count-1), count, func() {
					b.Evaluate(callItem(c, n.items.Coarsened, zero, item, ir.NewInt(count)))
				})
			}
		}
		b.ForRemaining(item[2], end, 1, func() { b.ReturnIfFailed(callItem(c, n.items.Interior, zero, item)) })
	})
}

// buildReducingRow appends a loop that takes one item for each lane at a time, so that the lanes form vectors.
func (n cpuNest) buildReducingRow(b *ir.Builder, left *ir.Expr, item callconv.Point, end *ir.Expr) {
	const maxRegisterBytes = 2048
	x, accumulators := item[2], n.context.Accumulators.Dereference()
	runLanes := func(c callconv.Context, firstLane, count *ir.Expr) *ir.For {
		return b.For("i", zero, count, func(i *ir.Expr) {
			b.ReturnIfFailed(callItem(c, n.items.Interior, firstLane.Plus(i), callconv.Point{item[0], item[1], x.Plus(i)}))
		})
	}
	b.While(x.LessThan(end), func() {
		firstLane := b.Declare("first_lane", computeLane(x, left))
		count := b.Declare("count", ir.NewInt(kernel.Lanes).Minus(firstLane).Min(end.Minus(x)))
		isScalar := count.LessThan(kernel.Lanes)
		if accumulators.Type.Size > maxRegisterBytes {
			isScalar = ir.True
		}
		b.IfElse(isScalar, func() {
			runLanes(n.context, firstLane, count)
			b.Assign(x, x.Plus(count))
		}, func() {
			// A copy that no other pointer reaches can stay in vector registers.
			c := n.context
			c.Accumulators = b.Declare("row_accumulators", accumulators).TakeAddress()
			b.ForRemaining(x, end.Minus(kernel.Lanes-1), kernel.Lanes, func() {
				runLanes(c, zero, ir.NewInt(kernel.Lanes)).Hint = ir.LoopHint{Kind: ir.LateUnrolledLoop, UnrollFactor: 4}
			})
			b.Assign(accumulators, c.Accumulators.Dereference())
		})
	})
}

// foldLanes appends the loops that combine all lanes into lane 0.
func (n cpuNest) foldLanes(b *ir.Builder, c callconv.Context) {
	if len(n.variant.Reductions) == 0 {
		return
	}
	loop := forEachFoldStep(b, func(distance *ir.Expr) {
		b.For("lane", zero, distance, func(lane *ir.Expr) {
			n.forEachBin(b, func(reduction int, bin *ir.Expr) {
				lower, upper := c.Accumulator(reduction, lane, bin), c.Accumulator(reduction, lane.Plus(distance), bin)
				b.ReturnIfFailed(n.items.CallCombiner(c, reduction, lower, upper))
			})
		})
	})
	loop.Hint = unroll(int(loop.End.Value))
}
