package skein

import (
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/kernel"
)

// Buffer is a buffer of any number of dimensions.
type Buffer[T any] interface {
	As3() (view Buffer3[T], dims int)
}

// Buffer1 is a zero-initialized, one-dimensional virtual array. Its elements are numbers, bools, or arrays and structs
// of them. Each rank and device allocates only the regions that it accesses. Copies of the value refer to the same
// array.
type Buffer1[T any] struct {
	_      [0]*T
	handle *kernel.Handle
}

// NewBuffer1 returns a buffer of zeros.
func NewBuffer1[T any](q *Queue, n int) Buffer1[T] {
	return Buffer1[T]{handle: newZeroedHandle[T](q, getCallerPC(), 1, 1, n)}
}

// Buffer1From returns a buffer with a copy of data.
func Buffer1From[T any](q *Queue, data []T) Buffer1[T] {
	return Buffer1[T]{handle: newHandleFromData(q, getCallerPC(), data, 1, 1, len(data))}
}

// Size returns the number of elements.
func (b Buffer1[T]) Size() (n int) {
	size := getSize(b.handle)
	return size[2]
}

// Range returns all indices of the buffer.
func (b Buffer1[T]) Range() Range1 {
	n := b.Size()
	return Span(0, n)
}

// At returns the element at the given index. Only kernels can call it.
func (b Buffer1[T]) At(i int) T { return *(*T)(b.handle.Element(0, 0, i, false)) }

// Set stores v at the given index. Only kernels can call it.
func (b Buffer1[T]) Set(i int, v T) { *(*T)(b.handle.Element(0, 0, i, true)) = v }

// Add atomically adds v to the numeric element i. Items may add to the same element in any order, so float rounding may
// vary between runs. Only kernels can call it, and such a kernel must not access the buffer in any other way.
func (b Buffer1[T]) Add(i int, v T) { updateAtomically(b.handle, 0, 0, i, ir.AtomicAdd, v) }

// Min is like Add, but stores the minimum of the element and v, as computed by the built-in min.
func (b Buffer1[T]) Min(i int, v T) { updateAtomically(b.handle, 0, 0, i, ir.AtomicMin, v) }

// Max is like Min, but stores the maximum.
func (b Buffer1[T]) Max(i int, v T) { updateAtomically(b.handle, 0, 0, i, ir.AtomicMax, v) }

// Fence takes a row-major snapshot on every rank. It does not block other work.
func (b Buffer1[T]) Fence(options ...FenceOption) Future[[]T] {
	return fenceSlice[T](getCallerPC(), b.handle, 1, options)
}

// Named sets the buffer's name in errors, graphs and traces, and returns b.
func (b Buffer1[T]) Named(name string) Buffer1[T] {
	setName(b.handle, name)
	return b
}

// As3 returns the same buffer with leading axes of size 1, for code that takes any [Buffer].
func (b Buffer1[T]) As3() (view Buffer3[T], dims int) { return Buffer3[T]{handle: b.handle}, 1 }

// Release frees the buffer's memory after all submitted tasks that use it have finished. Otherwise the memory is
// freed some time after the buffer becomes unreachable.
func (b Buffer1[T]) Release() { releaseHandle(b.handle) }

// Buffer2 is like [Buffer1], with two dimensions.
type Buffer2[T any] struct {
	_      [0]*T
	handle *kernel.Handle
}

// NewBuffer2 returns a buffer of zeros.
func NewBuffer2[T any](q *Queue, rows, cols int) Buffer2[T] {
	return Buffer2[T]{handle: newZeroedHandle[T](q, getCallerPC(), 1, rows, cols)}
}

// Buffer2From returns a buffer with a copy of data, which is in row-major order.
func Buffer2From[T any](q *Queue, data []T, rows, cols int) Buffer2[T] {
	return Buffer2[T]{handle: newHandleFromData(q, getCallerPC(), data, 1, rows, cols)}
}

// Size returns the number of elements along each axis.
func (b Buffer2[T]) Size() (rows, cols int) {
	size := getSize(b.handle)
	return size[1], size[2]
}

// Range returns all indices of the buffer.
func (b Buffer2[T]) Range() Range2 {
	rows, cols := b.Size()
	return Rect(Span(0, rows), Span(0, cols))
}

// At returns the element at the given index. Only kernels can call it.
func (b Buffer2[T]) At(y, x int) T { return *(*T)(b.handle.Element(0, y, x, false)) }

// Set stores v at the given index. Only kernels can call it.
func (b Buffer2[T]) Set(y, x int, v T) { *(*T)(b.handle.Element(0, y, x, true)) = v }

// Add is like [Buffer1.Add].
func (b Buffer2[T]) Add(y, x int, v T) { updateAtomically(b.handle, 0, y, x, ir.AtomicAdd, v) }

// Min is like [Buffer1.Min].
func (b Buffer2[T]) Min(y, x int, v T) { updateAtomically(b.handle, 0, y, x, ir.AtomicMin, v) }

// Max is like [Buffer1.Max].
func (b Buffer2[T]) Max(y, x int, v T) { updateAtomically(b.handle, 0, y, x, ir.AtomicMax, v) }

// Fence takes a row-major snapshot on every rank. It does not block other work.
func (b Buffer2[T]) Fence(options ...FenceOption) Future[[]T] {
	return fenceSlice[T](getCallerPC(), b.handle, 2, options)
}

// Named sets the buffer's name in errors, graphs and traces, and returns b.
func (b Buffer2[T]) Named(name string) Buffer2[T] {
	setName(b.handle, name)
	return b
}

// As3 returns the same buffer with leading axes of size 1, for code that takes any [Buffer].
func (b Buffer2[T]) As3() (view Buffer3[T], dims int) { return Buffer3[T]{handle: b.handle}, 2 }

// Release frees the buffer's memory after all submitted tasks that use it have finished. Otherwise the memory is
// freed some time after the buffer becomes unreachable.
func (b Buffer2[T]) Release() { releaseHandle(b.handle) }

// Buffer3 is like [Buffer1], with three dimensions.
type Buffer3[T any] struct {
	_      [0]*T
	handle *kernel.Handle
}

// NewBuffer3 returns a buffer of zeros.
func NewBuffer3[T any](q *Queue, planes, rows, cols int) Buffer3[T] {
	return Buffer3[T]{handle: newZeroedHandle[T](q, getCallerPC(), planes, rows, cols)}
}

// Buffer3From returns a buffer with a copy of data, which is in row-major order.
func Buffer3From[T any](q *Queue, data []T, planes, rows, cols int) Buffer3[T] {
	return Buffer3[T]{handle: newHandleFromData(q, getCallerPC(), data, planes, rows, cols)}
}

// Size returns the number of elements along each axis.
func (b Buffer3[T]) Size() (planes, rows, cols int) {
	size := getSize(b.handle)
	return size[0], size[1], size[2]
}

// Range returns all indices of the buffer.
func (b Buffer3[T]) Range() Range3 {
	planes, rows, cols := b.Size()
	return Box(Span(0, planes), Span(0, rows), Span(0, cols))
}

// At returns the element at the given index. Only kernels can call it.
func (b Buffer3[T]) At(z, y, x int) T { return *(*T)(b.handle.Element(z, y, x, false)) }

// Set stores v at the given index. Only kernels can call it.
func (b Buffer3[T]) Set(z, y, x int, v T) { *(*T)(b.handle.Element(z, y, x, true)) = v }

// Add is like [Buffer1.Add].
func (b Buffer3[T]) Add(z, y, x int, v T) { updateAtomically(b.handle, z, y, x, ir.AtomicAdd, v) }

// Min is like [Buffer1.Min].
func (b Buffer3[T]) Min(z, y, x int, v T) { updateAtomically(b.handle, z, y, x, ir.AtomicMin, v) }

// Max is like [Buffer1.Max].
func (b Buffer3[T]) Max(z, y, x int, v T) { updateAtomically(b.handle, z, y, x, ir.AtomicMax, v) }

// Fence takes a row-major snapshot on every rank. It does not block other work.
func (b Buffer3[T]) Fence(options ...FenceOption) Future[[]T] {
	return fenceSlice[T](getCallerPC(), b.handle, 3, options)
}

// Named sets the buffer's name in errors, graphs and traces, and returns b.
func (b Buffer3[T]) Named(name string) Buffer3[T] {
	setName(b.handle, name)
	return b
}

// As3 returns b unchanged, to implement [Buffer].
func (b Buffer3[T]) As3() (view Buffer3[T], dims int) { return Buffer3[T]{handle: b.handle}, 3 }

// Release frees the buffer's memory after all submitted tasks that use it have finished. Otherwise the memory is
// freed some time after the buffer becomes unreachable.
func (b Buffer3[T]) Release() { releaseHandle(b.handle) }
