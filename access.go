package skein

import (
	"iter"

	"github.com/skein/skein/internal/compiler/access"
)

// Access1 is a declared access to a buffer. Passed as a hint to a host or native task, it gives the task a window.
// Passed to a kernel, it overrides the inferred reads or writes, and an access outside the declared region is an error.
type Access1[T any] struct{ declaration }

// Read declares that each chunk of a task reads the region that m maps it to.
func (b Buffer1[T]) Read(m Mapper) Access1[T] {
	return Access1[T]{declareAccess(b.handle, 1, access.Read, m)}
}

// Write declares that each chunk may read and write its region.
func (b Buffer1[T]) Write(m Mapper) Access1[T] {
	return Access1[T]{declareAccess(b.handle, 1, access.Write, m)}
}

// Overwrite declares that each chunk writes every element of its region before reading it. The previous contents are
// not transferred.
func (b Buffer1[T]) Overwrite(m Mapper) Access1[T] {
	return Access1[T]{declareAccess(b.handle, 1, access.Overwrite, m)}
}

// In returns the window of a running task that declared a.
func (a Access1[T]) In(t *Task) Window1[T] { return Window1[T]{t.window(a.access)} }

// Window1 is the part of a buffer that a chunk of a task has declared. It is
// indexed like the buffer, and valid until the task returns.
type Window1[T any] struct{ window }

// Range returns the bounding range of the window.
func (w Window1[T]) Range() Range1 { return convertBoxToRange[Range1](w.boundingBox) }

// At returns the element at the given buffer index.
func (w Window1[T]) At(i int) T { return *(*T)(w.getElementPointer(0, 0, i, false)) }

// Set stores v at the given buffer index.
func (w Window1[T]) Set(i int, v T) { *(*T)(w.getElementPointer(0, 0, i, true)) = v }

// Row returns a slice that aliases the window's range. Do not modify it if the access is a Read.
func (w Window1[T]) Row() []T { return getWindowRow[T](w.window, 0, 0) }

// Tiles yields tiles that cover the window, excluding the holes of a compact buffer.
func (w Window1[T]) Tiles() iter.Seq[Tile[T, Range1]] { return iterateTiles[T, Range1](w.window) }

// Access2 is like [Access1].
type Access2[T any] struct{ declaration }

// Read is like [Buffer1.Read].
func (b Buffer2[T]) Read(m Mapper) Access2[T] {
	return Access2[T]{declareAccess(b.handle, 2, access.Read, m)}
}

// Write is like [Buffer1.Write].
func (b Buffer2[T]) Write(m Mapper) Access2[T] {
	return Access2[T]{declareAccess(b.handle, 2, access.Write, m)}
}

// Overwrite is like [Buffer1.Overwrite].
func (b Buffer2[T]) Overwrite(m Mapper) Access2[T] {
	return Access2[T]{declareAccess(b.handle, 2, access.Overwrite, m)}
}

// In returns the window of a running task that declared a.
func (a Access2[T]) In(t *Task) Window2[T] { return Window2[T]{t.window(a.access)} }

// Window2 is like [Window1].
type Window2[T any] struct{ window }

// Range returns the bounding range of the window.
func (w Window2[T]) Range() Range2 { return convertBoxToRange[Range2](w.boundingBox) }

// At returns the element at the given buffer index.
func (w Window2[T]) At(y, x int) T { return *(*T)(w.getElementPointer(0, y, x, false)) }

// Set stores v at the given buffer index.
func (w Window2[T]) Set(y, x int, v T) { *(*T)(w.getElementPointer(0, y, x, true)) = v }

// Row returns a slice that aliases one row of the window. Do not modify it if the access is a Read.
func (w Window2[T]) Row(y int) []T { return getWindowRow[T](w.window, 0, y) }

// Tiles is like [Window1.Tiles].
func (w Window2[T]) Tiles() iter.Seq[Tile[T, Range2]] { return iterateTiles[T, Range2](w.window) }

// Access3 is like [Access1].
type Access3[T any] struct{ declaration }

// Read is like [Buffer1.Read].
func (b Buffer3[T]) Read(m Mapper) Access3[T] {
	return Access3[T]{declareAccess(b.handle, 3, access.Read, m)}
}

// Write is like [Buffer1.Write].
func (b Buffer3[T]) Write(m Mapper) Access3[T] {
	return Access3[T]{declareAccess(b.handle, 3, access.Write, m)}
}

// Overwrite is like [Buffer1.Overwrite].
func (b Buffer3[T]) Overwrite(m Mapper) Access3[T] {
	return Access3[T]{declareAccess(b.handle, 3, access.Overwrite, m)}
}

// In returns the window of a running task that declared a.
func (a Access3[T]) In(t *Task) Window3[T] { return Window3[T]{t.window(a.access)} }

// Window3 is like [Window1].
type Window3[T any] struct{ window }

// Range returns the bounding range of the window.
func (w Window3[T]) Range() Range3 { return convertBoxToRange[Range3](w.boundingBox) }

// At returns the element at the given buffer index.
func (w Window3[T]) At(z, y, x int) T { return *(*T)(w.getElementPointer(z, y, x, false)) }

// Set stores v at the given buffer index.
func (w Window3[T]) Set(z, y, x int, v T) { *(*T)(w.getElementPointer(z, y, x, true)) = v }

// Row returns a slice that aliases one row of the window. Do not modify it if the access is a Read.
func (w Window3[T]) Row(z, y int) []T { return getWindowRow[T](w.window, z, y) }

// Tiles is like [Window1.Tiles].
func (w Window3[T]) Tiles() iter.Seq[Tile[T, Range3]] { return iterateTiles[T, Range3](w.window) }

// Read declares that a task reads the scalar, as the element 0 of a window.
func (s Scalar[T]) Read() Access1[T] { return Buffer1[T](s).Read(All()) }

// Overwrite declares that a task of one chunk sets the scalar.
func (s Scalar[T]) Overwrite() Access1[T] { return Buffer1[T](s).Overwrite(All()) }
