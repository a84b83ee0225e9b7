package kernel

import (
	"math/bits"
	"unsafe"

	"github.com/skein/skein/internal/compiler/interpreter"
	"github.com/skein/skein/internal/grid"
)

// Reducer is a reduction's operation, on values in host memory. A value is one
// element of a scalar, or Count elements for an array of bins.
type Reducer struct {
	// Function is the name of the API's function that Combine applies.
	Function string
	// Identity is the bytes of one element.
	Identity []byte
	Count    int
	// Combine folds each of n elements at src into its counterpart at dst.
	Combine func(dst, src unsafe.Pointer, n int)
	// IncludesCurrentValue is set if the result includes what the target held before.
	IncludesCurrentValue bool
	// isInterpreted is set once Combine no longer calls compiled Go code.
	isInterpreted bool
}

// UseOperator makes Combine interpret operator, if the compiled Go code may round
// differently. It must be called before r is first used.
func (r *Reducer) UseOperator(operator Operator) {
	if operator.NeedsInterpreter && !r.isInterpreted {
		r.isInterpreted = true
		r.Combine = func(dst, src unsafe.Pointer, n int) { interpreter.Combine(operator.Operator, dst, src, n) }
	}
}

// MaxReductionBytes bounds the values of a kernel's reductions, of which every lane has its own.
const MaxReductionBytes = 16 << 10

// Size returns the bytes of a value.
func (r *Reducer) Size() int { return r.Count * len(r.Identity) }

// Reset sets n values to the identity.
func (r *Reducer) Reset(values unsafe.Pointer, n int) {
	all := unsafe.Slice((*byte)(values), n*r.Size())
	for done := copy(all, r.Identity); done < len(all); {
		done += copy(all[done:], all[:done])
	}
}

// Lanes is the number of running values within a block of a reduction.
//
// Every back end combines in one order, so all give the same bits. A chunk is
// cut by ReductionBlocks. In a block, an item goes to the lane given by its
// column, counted from the block's first, modulo Lanes, and each lane takes
// its items in row-major order. Fold then combines the lanes, the blocks, and
// the devices of a rank, in turn.
const Lanes = 32

// ReductionBlocks cuts a chunk into blocks that grow with its square root. That
// leaves parallel work in small launches, and few results in large ones.
func ReductionBlocks(chunk grid.Box) grid.Blocks {
	root := 1 << ((bits.Len(uint(chunk.Volume()-1)) + 1) / 2)
	return grid.NewBlocks(chunk, max(Lanes, root, min(4*root, 2048)))
}

// Fold combines n consecutive values into the first, by folding the upper half
// onto the lower again and again.
func (r *Reducer) Fold(values unsafe.Pointer, n int) {
	for n > 1 {
		half := (n + 1) / 2
		r.Combine(values, unsafe.Add(values, half*r.Size()), (n-half)*r.Count)
		n = half
	}
}
