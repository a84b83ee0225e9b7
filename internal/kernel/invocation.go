package kernel

import (
	"context"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
)

// BufferID identifies a buffer or a scalar within a run. IDs start at 1, are equal on all ranks, and are never reused.
type BufferID int64

// Call is one submission of a kernel or a host function: its cached analysis, and its buffers and values.
type Call struct {
	Name  string
	Shape *access.LaunchAnalysis
	// Operands has an entry for each slot, and Reductions lists those that are reductions.
	Operands   []Operand
	Reductions []int

	// A kernel has a Variant, and a Value as in Launch.
	Variant   *Variant
	Value     []byte
	Exchanges []Exchange

	// A host function has a slot for each declared access. It runs on the host, or, if
	// Native is set, once for each device. Effects lists the host objects that it uses.
	HostFunc func(*Chunk) error
	Native   bool
	Effects  []BufferID
}

// Chunk is the argument of a host function.
type Chunk struct {
	// Context is cancelled when the run has failed.
	Context context.Context
	Items   grid.Box
	// Windows has an entry for each declaration.
	Windows []Window
	// Device is the index of the device, and Stream its queue if it has one.
	Device int
	Stream uintptr
}

// Window is a declared region, within an array unless it is empty.
type Window struct {
	Array  *grid.Array
	Region grid.Region
	// Layout is that of a compact buffer. Array is then its one-dimensional storage.
	Layout *space.Layout
}

// Operand is the buffer or the reduction in a slot.
type Operand struct {
	Buffer BufferID
	Size   grid.Point
	// Use is the index of the buffer's accesses in the analysis, or -1 if the kernel has none.
	Use     int
	Reducer *Reducer
}

// Whole returns all of the operand's buffer.
func (o *Operand) Whole() grid.Box { return grid.NewBoxFromSize(o.Size) }

// Buffer returns the ID of the buffer whose accesses have the index use.
func (c *Call) Buffer(use int) BufferID { return c.Operands[c.Shape.Buffers[use].Parameter].Buffer }

// BoundedCache is a cache that is cleared when it is full, so a program whose keys never repeat runs in constant
// memory.
type BoundedCache[K comparable, V any] map[K]V

// Put adds an entry.
func (m *BoundedCache[K, V]) Put(key K, value V) {
	const capacity = 1024
	if *m == nil || len(*m) >= capacity {
		*m = BoundedCache[K, V]{}
	}
	(*m)[key] = value
}
