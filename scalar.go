package skein

import (
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime"
)

// Scalar is a zero-initialized single value that reductions write and kernels read.
type Scalar[T any] struct {
	_      [0]*T
	handle *kernel.Handle
}

// NewScalar returns a scalar with the value zero.
func NewScalar[T any](q *Queue) Scalar[T] {
	return Scalar[T]{handle: newZeroedHandle[T](q, getCallerPC(), 1, 1, 1)}
}

// Get returns the value. Only kernels can call it.
func (s Scalar[T]) Get() T { return *(*T)(s.handle.Element(0, 0, 0, false)) }

// Set stores v. Either the host program calls it, with the same v on every rank, or one item of a kernel does.
func (s Scalar[T]) Set(v T) {
	if s.handle != nil && s.handle.InKernel {
		*(*T)(s.handle.Element(0, 0, 0, true)) = v
	} else {
		runtime.Assign(getCallerPC(), s.handle, encodeValue(v))
	}
}

// Named gives the scalar a name for errors, graphs and traces, and returns it.
func (s Scalar[T]) Named(name string) Scalar[T] {
	setName(s.handle, name)
	return s
}

// Fence takes a snapshot on every rank. It does not block other work.
func (s Scalar[T]) Fence() Future[T] { return fenceValue[T](getCallerPC(), s.handle) }

// Release frees the scalar, as [Buffer1.Release] frees a buffer.
func (s Scalar[T]) Release() { releaseHandle(s.handle) }

// Reduction is a field through which a kernel's items combine values. When the
// kernel has run, the result replaces the value of the reduction's scalar.
type Reduction[T any] struct {
	_      [0]*T
	handle *kernel.Handle
}

// Combine contributes a value. Only kernels can call it, any number of times.
func (r Reduction[T]) Combine(v T) { combineInGo(r.handle, 0, v) }

// WithOld returns a reduction that also combines the scalar's current value.
func (r Reduction[T]) WithOld() Reduction[T] {
	return Reduction[T]{handle: includeCurrentValue(r.handle)}
}

// Bins is a [Reduction] into each element of a buffer, as for a histogram. The
// buffer may have up to 16 KiB.
type Bins[T any] struct {
	_      [0]*T
	handle *kernel.Handle
}

// Size returns the number of bins.
func (b Bins[T]) Size() int { return getSize(b.handle)[2] }

// Combine contributes a value to one bin. Only kernels can call it.
func (b Bins[T]) Combine(bin int, v T) { combineInGo(b.handle, bin, v) }

// WithOld is like [Reduction.WithOld].
func (b Bins[T]) WithOld() Bins[T] { return Bins[T]{handle: includeCurrentValue(b.handle)} }
