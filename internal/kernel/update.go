package kernel

import (
	"math"
	"sync"
	"unsafe"

	"github.com/skein/skein/internal/compiler/ir"
)

var elementLocks [256]sync.Mutex

// Update applies op to element and value, for a kernel that runs as Go.
func (h *Handle) Update(element unsafe.Pointer, op ir.AtomicOp, value unsafe.Pointer) {
	lock := &elementLocks[uintptr(element)/16%uintptr(len(elementLocks))]
	lock.Lock()
	defer lock.Unlock()
	GetCombiner(h.Elem)(op, element, value, 1)
}

// GetCombiner returns a function that combines each of n numbers of type t at src into its counterpart at dst.
func GetCombiner(t *ir.Type) func(op ir.AtomicOp, dst, src unsafe.Pointer, n int) {
	return combiners[t]
}

var combiners = map[*ir.Type]func(op ir.AtomicOp, dst, src unsafe.Pointer, n int){
	ir.Int8:       combineElements[int8],
	ir.Int16:      combineElements[int16],
	ir.Int32:      combineElements[int32],
	ir.Int64:      combineElements[int64],
	ir.Uint8:      combineElements[uint8],
	ir.Uint16:     combineElements[uint16],
	ir.Uint32:     combineElements[uint32],
	ir.Uint64:     combineElements[uint64],
	ir.Float32:    combineElements[float32],
	ir.Float64:    combineElements[float64],
	ir.Complex64:  func(op ir.AtomicOp, dst, src unsafe.Pointer, n int) { combineElements[float32](op, dst, src, 2*n) },
	ir.Complex128: func(op ir.AtomicOp, dst, src unsafe.Pointer, n int) { combineElements[float64](op, dst, src, 2*n) },
}

func combineElements[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](
	op ir.AtomicOp,
	dst, src unsafe.Pointer,
	n int,
) {
	into, values := unsafe.Slice((*T)(dst), n), unsafe.Slice((*T)(src), n)
	switch op {
	case ir.AtomicAdd:
		for i, v := range values {
			into[i] += v
		}
	case ir.AtomicMin:
		for i, v := range values {
			into[i] = min(into[i], v)
		}
	case ir.AtomicMax:
		for i, v := range values {
			into[i] = max(into[i], v)
		}
	}
}

// Identity returns the bytes of the identity of op for numbers of type t.
func Identity(op ir.AtomicOp, t *ir.Type) []byte {
	if t.IsComplex() {
		part := Identity(op, t.Fields[0].Type)
		return append(part, part...)
	}
	value, bits := map[ir.AtomicOp]float64{ir.AtomicAdd: math.Copysign(0, -1), ir.AtomicMin: math.Inf(1), ir.AtomicMax: math.Inf(-1)}[op], uint64(
		0,
	)
	switch {
	case t == ir.Float32:
		bits = uint64(math.Float32bits(float32(value)))
	case t == ir.Float64:
		bits = math.Float64bits(value)
	case op == ir.AtomicMin:
		bits = math.MaxUint64
	}
	if t.Kind == ir.Int && op != ir.AtomicAdd {
		bits ^= 1 << (t.Bits() - 1)
	}
	return Bytes([]uint64{bits})[:t.Size:t.Size]
}
