package skein

import (
	"math"
	"unsafe"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime"
)

// Sum returns a reduction that adds. Its identity is zero.
func Sum[T Number](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "sum", 0, sum[T])}
}

// Product returns a reduction that multiplies. Its identity is one.
func Product[T Number](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "product", 1, product[T])}
}

// Min returns a reduction by the built-in min. Its identity is +Inf or
// the largest integer.
func Min[T Real](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "minValue", getExtremeValue[T](1), minValue[T])}
}

// Max returns a reduction by the built-in max. Its identity is -Inf or
// the smallest integer.
func Max[T Real](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "maxValue", getExtremeValue[T](-1), maxValue[T])}
}

// BitAnd returns a reduction by &.
func BitAnd[T Integer](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "bitAnd", ^T(0), bitAnd[T])}
}

// BitOr returns a reduction by |.
func BitOr[T Integer](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "bitOr", 0, bitOr[T])}
}

// BitXor returns a reduction by ^.
func BitXor[T Integer](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "bitXor", 0, bitXor[T])}
}

// And returns a reduction by &&.
func And[T ~bool](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "logicalAnd", true, logicalAnd[T])}
}

// Or returns a reduction by ||.
func Or[T ~bool](s Scalar[T]) Reduction[T] {
	return Reduction[T]{handle: getCachedReduction(s.handle, "logicalOr", false, logicalOr[T])}
}

// Reduce returns a reduction by the Combine method of T. Combining identity with
// a value must give that value.
func Reduce[T Combiner[T]](s Scalar[T], identity T) Reduction[T] {
	return Reduction[T]{handle: newReduction(s.handle, "combined", identity, combined[T])}
}

// SumBins returns a reduction that adds, for each element of b.
func SumBins[T Number](b Buffer1[T]) Bins[T] {
	return Bins[T]{handle: getCachedReduction(b.handle, "sum", 0, sum[T])}
}

// MinBins is like [Min], for each element of b.
func MinBins[T Real](b Buffer1[T]) Bins[T] {
	return Bins[T]{handle: getCachedReduction(b.handle, "minValue", getExtremeValue[T](1), minValue[T])}
}

// MaxBins is like [Max], for each element of b.
func MaxBins[T Real](b Buffer1[T]) Bins[T] {
	return Bins[T]{handle: getCachedReduction(b.handle, "maxValue", getExtremeValue[T](-1), maxValue[T])}
}

// ReduceBins is like [Reduce], for each element of b.
func ReduceBins[T Combiner[T]](b Buffer1[T], identity T) Bins[T] {
	return Bins[T]{handle: newReduction(b.handle, "combined", identity, combined[T])}
}

// getExtremeValue returns the maximum value of T, or the minimum if sign is negative.
func getExtremeValue[T Real](sign int) T {
	if T(1)/2 != 0 {
		return T(math.Inf(sign))
	}
	var largest T
	for 2*largest+1 > largest {
		largest = 2*largest + 1
	}
	if sign < 0 {
		return largest + 1 // wraps around
	}
	return largest
}

// getCachedReduction calls newReduction once per target and function, and caches the result.
func getCachedReduction[T any](target *kernel.Handle, function string, identity T,
	combine func(a, b T) T) *kernel.Handle {
	if target == nil {
		return nil
	}
	cachedReductions := &target.Owner.(*runtime.Buffer).Reductions
	for _, h := range *cachedReductions {
		if h.Reducer.Function == function {
			return h
		}
	}
	*cachedReductions = append(*cachedReductions, newReduction(target, function, identity, combine))
	return (*cachedReductions)[len(*cachedReductions)-1]
}

// newReduction returns a handle that reduces into target. combine is an operator in operators.go, and function is its
// name. For a nil target it returns nil, which submission rejects with the field's name.
func newReduction[T any](target *kernel.Handle, function string, identity T, combine func(a, b T) T) *kernel.Handle {
	if target == nil {
		return nil
	}
	return &kernel.Handle{Size: target.Size, Owner: target.Owner, Reducer: &kernel.Reducer{
		Function: function, Identity: encodeValue(identity), Count: target.Size[2],
		Combine: func(dst, src unsafe.Pointer, n int) {
			accumulators := unsafe.Slice((*T)(dst), n)
			for i, v := range unsafe.Slice((*T)(src), n) {
				accumulators[i] = combine(accumulators[i], v)
			}
		},
	}}
}

func includeCurrentValue(h *kernel.Handle) *kernel.Handle {
	if h == nil {
		return nil
	}
	handle, reducer := *h, *h.Reducer
	handle.Reducer = &reducer
	reducer.IncludesCurrentValue = true
	return &handle
}

func combineInGo[T any](h *kernel.Handle, bin int, v T) {
	h.RequireKernel()
	if bin < 0 || bin >= h.Size[2] {
		panic(kernel.UsageError(ir.FormatOutOfRange(bin, h.Size[2])))
	}
	*(*T)(h.Scratch) = v
	h.Reducer.Combine(unsafe.Add(h.Lane, uintptr(bin)*unsafe.Sizeof(v)), h.Scratch, 1)
}
