// Package itemloops builds, as IR, the loop nests that run a kernel's item functions over the range of a
// launch: blocks of rows on a CPU, and the work of one thread on a GPU.
package itemloops

import (
	"slices"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/kernel"
)

// Items is the functions that run the kernel's body, and the variables that are their parameters.
// Each takes the context, Lane and Item, and reports whether a check has failed.
type Items struct {
	// Lane is the reduction lane of the item. In a masked vector it is 0, or -1 if the item is masked off.
	Lane *ir.Expr
	Item callconv.Point

	// Edge runs any item, and Interior only one in the interior.
	Edge, Interior *ir.Function
	// FlatEdge is Edge for a launch in which each buffer has one allocation.
	FlatEdge *ir.Function
	// Coarsened also takes a count, and runs that many adjacent interior items.
	Coarsened *ir.Function
	// Deferred runs all items of a GPU thread, which are in the interior.
	Deferred *ir.Function
	// Combiners has the operator of each reduction.
	Combiners []*ir.Function

	// TileSteps has the steps of a temporal tile, which also take TileOrigin.
	TileSteps  []TileStep
	TileOrigin callconv.Point
	// tileArrays has the shared array of each written slot.
	tileArrays map[int]*ir.Expr
}

// NewItems returns the parameters, with no functions yet.
func NewItems() Items {
	return Items{
		Lane:       newIndex("lane"),
		Item:       newPoint(""),
		TileOrigin: newPoint("origin_"),
		tileArrays: map[int]*ir.Expr{},
	}
}

func newIndex(name string) *ir.Expr { return ir.NewVariable(name, ir.Int64) }

func newPoint(prefix string) callconv.Point {
	return callconv.Point{newIndex(prefix + "z"), newIndex(prefix + "y"), newIndex(prefix + "x")}
}

// CallCombiner returns a call that combines value into accumulator with the operator of the reduction at index.
func (items *Items) CallCombiner(c callconv.Context, index int, accumulator, value *ir.Expr) *ir.Expr {
	return ir.NewCall(items.Combiners[index], c.Args, c.Fault, accumulator.TakeAddress(), value.TakeAddress())
}

// nest builds the functions of one loop nest.
type nest struct {
	variant  *kernel.Variant
	target   schedule.Target
	schedule schedule.Schedule
	// context has the parameters that every function declares.
	context   callconv.Context
	items     Items
	functions []*ir.Function
}

var zero = ir.NewInt(0)

// Build returns the functions of the loop nest. The last is the entry point.
func Build(
	v *kernel.Variant,
	target schedule.Target,
	s schedule.Schedule,
	c callconv.Context,
	items Items,
) []*ir.Function {
	n := &nest{variant: v, target: target, schedule: s, context: c, items: items}
	if target.IsGPU() {
		gpuNest{n}.addEntryPoint()
	} else {
		cpuNest{n}.addEntryPoint()
	}
	return n.functions
}

// addFunction appends function with the body that build appends. Callees that build adds precede it.
func (n *nest) addFunction(function *ir.Function, build func(*ir.Builder)) *ir.Function {
	function.Body = ir.Build(build)
	n.functions = append(n.functions, function)
	return function
}

// addNoInlineFunction is addFunction for a function whose loops need the registers and the aliasing facts of a call.
func (n *nest) addNoInlineFunction(function *ir.Function, build func(*ir.Builder)) *ir.Function {
	function.NoInline = true
	return n.addFunction(function, build)
}

// callItem returns a call of an item function.
func callItem(
	c callconv.Context,
	function *ir.Function,
	lane *ir.Expr,
	item callconv.Point,
	extra ...*ir.Expr,
) *ir.Expr {
	return c.Call(function, slices.Concat([]*ir.Expr{lane}, item[:], extra)...)
}

// rowCursor is a variable that goes through the rows of one block of items.
type rowCursor struct{ pointer, z, y, rowCount, left, right *ir.Expr }

// forEachRow appends a loop over the rows of the block with index block.
func forEachRow(b *ir.Builder, c callconv.Context, block *ir.Expr, body func(rowCursor)) {
	pointer := b.Declare("cursor", ir.NewIntrinsic("find_block", callconv.NewRuntimeType("RowCursor"), c.Args, block)).
		TakeAddress()
	field := func(name string) *ir.Expr { return pointer.Field(name, ir.Int64) }
	row := rowCursor{pointer, field("z"), field("y"), field("row_count"), field("left"), field("right")}
	b.While(zero.LessThan(row.rowCount), func() {
		body(row)
		b.Evaluate(ir.NewIntrinsic("advance_row", ir.Boolean, c.Args, pointer))
	})
}

func unroll(factor int) ir.LoopHint { return ir.LoopHint{Kind: ir.UnrolledLoop, UnrollFactor: factor} }
