package itemloops

import (
	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// gpuNest is the work of one GPU thread. All threads of a block must reach its barriers and shuffles.
type gpuNest struct{ *nest }

// ThreadIndex is the position of a thread in its block, along z, y and x.
var ThreadIndex = newThreadSymbol("threadIdx")

var blockIndex, blockSize = newThreadSymbol("blockIdx"), newThreadSymbol("blockDim")

func newThreadSymbol(name string) (p callconv.Point) {
	for axis, suffix := range []string{".z", ".y", ".x"} {
		p[axis] = ir.NewSymbol(name+suffix, ir.Uint32)
	}
	return p
}

func (n gpuNest) addEntryPoint() {
	if n.variant.Plan.IsSparse {
		runPoint := n.addPointFunction()
		n.items.Edge, n.items.Interior = runPoint, runPoint
	}
	n.addFunction(callconv.NewPlainFunction("run_thread", n.context.Args, n.context.Fault), func(b *ir.Builder) {
		c := n.context.LoadFromArgs()
		switch {
		case n.variant.Tile != nil:
			newTileNest(n.nest).buildThread(b, c)
		case len(n.variant.Reductions) > 0:
			n.buildReducingThread(b, c)
		case n.variant.Plan.HasParallelWorkGroups:
			n.buildWorkGroupThread(b, c)
		default:
			n.buildThread(b, c)
		}
	})
}

// shouldSkip returns whether an earlier launch has failed. A loop might never end on that launch's garbage.
func (n gpuNest) shouldSkip(c callconv.Context) *ir.Expr {
	if !n.variant.HasLoops {
		return ir.False
	}
	return ir.NewIntrinsic("has_earlier_failure", ir.Boolean, c.Args)
}

// hasAxis reports whether the items have an index along axis.
func (n *nest) hasAxis(axis int) bool { return axis >= grid.Axes-n.variant.ItemDims() }

// isInteriorRow returns whether the row of item is in the interior.
func (n gpuNest) isInteriorRow(c callconv.Context, item callconv.Point) *ir.Expr {
	result := ir.True
	for axis := range grid.Axes - 1 {
		if n.hasAxis(axis) {
			result = ir.NewConjunction(result, c.Box("interior").ContainsAlong(axis, item[axis]))
		}
	}
	return result
}

// buildWorkGroupThread appends the code of a block that runs one item, with its threads as the members.
func (n gpuNest) buildWorkGroupThread(b *ir.Builder, c callconv.Context) {
	b.If(ir.NewIntrinsic("__syncthreads_or", ir.Boolean, n.shouldSkip(c)), func() { b.Return(ir.False) })
	var item callconv.Point
	for axis := range item {
		item[axis] = b.Declare("index", c.Box("chunk").Min(axis).Plus(blockIndex[axis]))
	}
	isInterior := ir.NewConjunction(n.isInteriorRow(c, item), c.Box("interior").ContainsAlong(2, item[2]))
	b.If(isInterior, func() { b.Return(callItem(c, n.items.Interior, zero, item)) })
	b.Return(callItem(c, n.items.Edge, zero, item))
}

// GetThreadItem returns the item at index among those of a thread whose first item is first.
func GetThreadItem(v *kernel.Variant, s schedule.Schedule, first callconv.Point, index *ir.Expr) callconv.Point {
	if v.ItemDims() > 1 {
		return callconv.Point{first[0], first[1].Plus(index), first[2]}
	}
	return callconv.Point{first[0], first[1], first[2].Plus(index.Times(s.ThreadsPerBlock))}
}

func (n gpuNest) buildThread(b *ir.Builder, c callconv.Context) {
	chunk, interior, itemCount := c.Box("chunk"), c.Box("interior"), n.schedule.ItemsPerThread
	first, blockWidth := callconv.Point{zero, zero, nil}, ir.NewInt(n.schedule.ThreadsPerBlock*itemCount)
	if n.hasAxis(0) {
		first[0] = b.Declare("z", chunk.Min(0).Plus(blockIndex[0]))
	}
	if n.hasAxis(1) {
		first[1] = b.Declare("y", chunk.Min(1).Plus(blockIndex[1].Times(blockSize[1]).Plus(ThreadIndex[1]).Times(itemCount)))
		blockWidth = blockSize[2].ConvertTo(ir.Int64)
	}
	left := b.Declare("left", chunk.Min(2).Plus(blockWidth.Times(blockIndex[2])))
	first[2] = b.Declare("x", left.Plus(ThreadIndex[2]))
	b.If(n.shouldSkip(c), func() { b.Return(ir.False) })

	runInteriorItems := n.addInteriorItemLoop()
	last := GetThreadItem(n.variant, n.schedule, first, ir.NewInt(itemCount-1))
	runIfInterior := func(firstColumn, lastColumn *ir.Expr) {
		isInterior := ir.NewConjunction(n.isInteriorRow(c, first), last[1].LessThan(interior.Max(1)),
			interior.Min(2).AtMost(firstColumn), lastColumn.LessThan(interior.Max(2)))
		b.If(isInterior, func() { b.Return(callItem(c, runInteriorItems, zero, first)) })
	}
	if n.target == schedule.SYCL {
		// On a CPU the threads become vector lanes. A test that a whole row agrees on leaves their loads unmasked.
		runIfInterior(left, left.Plus(blockWidth).Minus(1))
	}
	runIfInterior(first[2], last[2])
	b.For("i", zero, ir.NewInt(itemCount), func(i *ir.Expr) {
		item := GetThreadItem(n.variant, n.schedule, first, i)
		b.If(ir.NewDisjunction(chunk.Max(1).AtMost(item[1]), chunk.Max(2).AtMost(item[2])), func() { b.Return(ir.False) })
		b.ReturnIfFailed(callItem(c, n.items.Edge, zero, item))
	}).Hint = unroll(1)
}

// addInteriorItemLoop returns an item function that runs all of a thread's items, which are in the interior.
func (n gpuNest) addInteriorItemLoop() *ir.Function {
	if n.items.Deferred != nil {
		return n.items.Deferred
	}
	c, lane, first, itemCount := n.context, newIndex("lane"), newPoint(""), ir.NewInt(n.schedule.ItemsPerThread)
	return n.addFunction(c.NewFunction("run_interior_items", lane, first[0], first[1], first[2]), func(b *ir.Builder) {
		if n.items.Coarsened != nil {
			b.Return(callItem(c, n.items.Coarsened, lane, first, itemCount))
			return
		}
		b.For("i", zero, itemCount, func(i *ir.Expr) {
			b.ReturnIfFailed(callItem(c, n.items.Interior, lane, GetThreadItem(n.variant, n.schedule, first, i)))
		}).Hint = unroll(0)
	})
}

// buildReducingThread appends the code of a warp that runs one block of the reduction, with a thread for each lane.
func (n gpuNest) buildReducingThread(b *ir.Builder, c callconv.Context) {
	warpIndex := blockIndex[2].ConvertTo(ir.Int64).Times(schedule.MaxThreadsPerBlock / kernel.Lanes).Plus(ThreadIndex[1])
	block := b.Declare("block", c.Args.Field("first_block", ir.Int64).Plus(warpIndex))
	lane := b.Declare("lane", ThreadIndex[2].ConvertTo(ir.Int64))
	hasBlock := b.Declare("has_block", block.LessThan(c.Args.Field("block_count", ir.Int64)))
	c = n.declareAccumulators(b, c, 1)
	hasFailed := b.Declare("has_failed", ir.False)
	b.If(
		ir.NewConjunction(hasBlock, n.shouldSkip(c).Negate()),
		func() { b.Assign(hasFailed, c.Call(n.addLaneLoop(), block, lane)) },
	)
	forEachFoldStep(b, func(distance *ir.Expr) {
		n.forEachBin(b, func(reduction int, bin *ir.Expr) {
			accumulator := c.Accumulator(reduction, zero, bin)
			received := ir.NewVariable("received", accumulator.Type)
			b.Evaluate(ir.NewIntrinsic("shuffle_down", ir.Boolean, received.TakeAddress(), accumulator.TakeAddress(), distance))
			b.If(ir.NewConjunction(hasBlock, hasFailed.Negate(), lane.LessThan(distance)), func() {
				b.Assign(hasFailed, n.items.CallCombiner(c, reduction, accumulator, received))
			})
		})
	})
	b.If(ir.NewConjunction(hasBlock, lane.Equals(0)), func() { n.storePartialResults(b, c, block) })
	b.Return(hasFailed)
}

// addLaneLoop adds a function that accumulates the items of one lane of a block, in row-major order.
func (n gpuNest) addLaneLoop() *ir.Function {
	c, block, lane := n.context, newIndex("block"), newIndex("lane")
	return n.addFunction(c.NewFunction("run_lane", block, lane), func(b *ir.Builder) {
		forEachRow(b, c, block, func(row rowCursor) { n.buildLaneRow(b, row, lane) })
	})
}

// buildLaneRow appends a lane's items of one row: those before the columns in which
// all lanes are in the interior, then those columns with no tests, and then the rest.
func (n gpuNest) buildLaneRow(b *ir.Builder, row rowCursor, lane *ir.Expr) {
	c, interior := n.context, n.context.Box("interior")
	getItem := func(x *ir.Expr) callconv.Point { return callconv.Point{row.z, row.y, x} }
	interiorEnd := b.Declare(
		"interior_end",
		ir.NewSelect(n.isInteriorRow(c, getItem(zero)), row.right.Min(interior.Max(2)), row.left),
	)
	prologueLength := interior.Min(2).Minus(row.left).Max(0).Plus(kernel.Lanes-1).Apply(ir.And, -kernel.Lanes)
	mainStart := b.Declare("main_start", row.right.Min(row.left.Plus(prologueLength)))
	mainCount := b.Declare(
		"main_count",
		interiorEnd.Minus(mainStart).Max(0).Apply(ir.Div, kernel.Lanes).ConvertTo(ir.Int32),
	)
	mainEnd := mainStart.Plus(mainCount.ConvertTo(ir.Int64).Times(kernel.Lanes))
	// The prologue and the epilogue share one loop, so that the edge function is inlined once.
	b.For("phase", ir.Constant(ir.Int32, 0), ir.NewInt(2), func(phase *ir.Expr) {
		isPrologue := phase.Equals(0)
		start, end := ir.NewSelect(isPrologue, row.left, mainEnd), ir.NewSelect(isPrologue, mainStart, row.right)
		testedLoop := b.For("x", start.Plus(lane), end, func(x *ir.Expr) {
			isInterior := ir.NewConjunction(interior.Min(2).AtMost(x), x.LessThan(interiorEnd))
			b.ReturnIfFailed(ir.NewSelect(isInterior,
				callItem(c, n.items.Interior, zero, getItem(x)), callItem(c, n.items.Edge, zero, getItem(x))))
		})
		testedLoop.Step, testedLoop.Hint = kernel.Lanes, unroll(1)
		none := ir.Constant(ir.Int32, 0)
		b.For("i", none, ir.NewSelect(isPrologue, mainCount, none), func(i *ir.Expr) {
			x := mainStart.Plus(i.ConvertTo(ir.Int64).Times(kernel.Lanes)).Plus(lane)
			b.ReturnIfFailed(callItem(c, n.items.Interior, zero, getItem(x)))
		}).Hint = unroll(n.schedule.ReductionUnrollFactor)
	}).Hint = unroll(1)
}
