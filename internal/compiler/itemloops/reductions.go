package itemloops

import (
	"fmt"
	"math/bits"

	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/kernel"
)

// forEachBin appends, for each reduction, a loop over its bins.
func (n *nest) forEachBin(b *ir.Builder, body func(reduction int, bin *ir.Expr)) {
	for reduction, operator := range n.variant.Operators {
		b.For("bin", zero, ir.NewInt(operator.Count), func(bin *ir.Expr) { body(reduction, bin) })
	}
}

// declareAccumulators returns c with new accumulators, whose first laneCount lanes hold the identities.
func (n *nest) declareAccumulators(b *ir.Builder, c callconv.Context, laneCount int) callconv.Context {
	if len(n.variant.Operators) == 0 {
		return c
	}
	c.Accumulators = ir.NewVariable("block_accumulators", c.Accumulators.Type.Elem).TakeAddress()
	b.For("lane", zero, ir.NewInt(laneCount), func(lane *ir.Expr) {
		n.forEachBin(b, func(reduction int, bin *ir.Expr) {
			accumulator := c.Accumulator(reduction, lane, bin)
			b.Assign(accumulator, c.Uniform.Field(fmt.Sprint("identity", reduction), accumulator.Type))
		})
	})
	return c
}

// forEachFoldStep appends a loop that halves distance from half of the lanes down to 1.
func forEachFoldStep(b *ir.Builder, body func(distance *ir.Expr)) *ir.For {
	return b.For("fold_step", zero, ir.NewInt(bits.Len(kernel.Lanes-1)), func(step *ir.Expr) {
		body(ir.NewInt(kernel.Lanes/2).Apply(ir.Shr, step))
	})
}

// storePartialResults appends the stores of lane 0 as the partial results of block.
func (n *nest) storePartialResults(b *ir.Builder, c callconv.Context, block *ir.Expr) {
	n.forEachBin(b, func(reduction int, bin *ir.Expr) {
		value := c.Accumulator(reduction, zero, bin)
		results := c.Args.Field(fmt.Sprintf("partials[%d]", reduction), callconv.BytePointer).
			ConvertTo(ir.NewPointer(value.Type))
		b.Assign(results.Advance(block.Times(n.variant.Operators[reduction].Count).Plus(bin)).Dereference(), value)
	})
}
