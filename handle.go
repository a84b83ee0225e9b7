package skein

import (
	"reflect"
	goruntime "runtime"
	"unsafe"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime"
)

// getCallerPC returns the program counter of the call to the API function that calls it.
func getCallerPC() uintptr {
	var pc [1]uintptr
	goruntime.Callers(3, pc[:])
	return pc[0]
}

func newZeroedHandle[T any](q *Queue, pc uintptr, planes, rows, cols int) *kernel.Handle {
	return runtime.NewBuffer(q.queue, pc, reflect.TypeFor[T](), grid.Point{planes, rows, cols}, nil)
}

func newHandleFromData[T any](q *Queue, pc uintptr, data []T, planes, rows, cols int) *kernel.Handle {
	contents := &runtime.Contents{Data: unsafe.Pointer(unsafe.SliceData(data)), Len: len(data)}
	return runtime.NewBuffer(q.queue, pc, reflect.TypeFor[T](), grid.Point{planes, rows, cols}, contents)
}

func getSize(h *kernel.Handle) *grid.Point {
	if h == nil {
		return new(grid.Point)
	}
	return &h.Size
}

func releaseHandle(h *kernel.Handle) {
	if h != nil {
		h.Owner.Release()
	}
}

func setName(h *kernel.Handle, name string) {
	if h != nil {
		h.Owner.SetName(name)
	}
}

func encodeValue[T any](v T) []byte { return kernel.Bytes([]T{v}) }

func updateAtomically[T any](h *kernel.Handle, z, y, x int, op ir.AtomicOp, v T) {
	h.Update(h.Element(z, y, x, true), op, unsafe.Pointer(&v))
}
