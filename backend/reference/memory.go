package reference

import (
	"unsafe"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// handleMemory gives the interpreter the memory that the Go methods of buffers would access.
type handleMemory []kernel.Handle

func (m handleMemory) Size(slot int) grid.Point { return m[slot].Size }

func (m handleMemory) Access(a *ir.Access, slot int, index grid.Point, value unsafe.Pointer) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case kernel.UsageError:
			panic(&ir.Error{Pos: a.Pos, Message: string(cause)})
		default:
			panic(cause)
		}
	}()
	h := &m[slot]
	size := a.Value.Type.Size
	if a.Kind == ir.Combine {
		h.Reducer.Combine(unsafe.Add(h.Lane, index[2]*size), value, 1)
		return
	}
	element := h.Element(index[0], index[1], index[2], a.Kind != ir.Load)
	elementBytes, valueBytes := unsafe.Slice((*byte)(element), size), unsafe.Slice((*byte)(value), size)
	switch a.Kind {
	case ir.Load:
		copy(valueBytes, elementBytes)
	case ir.Store:
		copy(elementBytes, valueBytes)
	default:
		h.Update(element, a.Operation, value)
	}
}
