// Package taskspec defines the data that the public API passes to the runtime with each task.
package taskspec

import (
	"unsafe"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/partition"
)

// Hints holds the optional arguments of one submission.
type Hints struct {
	Name                   string
	NoCollisions, FastMath bool
	// Policy has no ranks or devices yet: the runtime fills them in.
	Policy partition.Policy
	Access []*Access
	// Effects lists the host objects and groups that a host task uses.
	Effects []*kernel.Handle
	Prefix  *Prefix
	// Space, if not nil, is the set of a kernel's items. The range is then its bounding box.
	Space *space.Set
	// Kinds, if not nil, restricts the task to devices of these kinds.
	Kinds []string
	// Err reports an invalid hint.
	Err error
}

// Access is a declared access. Its address also identifies the window of a closure.
type Access struct {
	Handle *kernel.Handle
	Mode   access.Mode
	// Mapper returns the range mapper for a task with dims dimensions and the range items.
	Mapper func(dims int, items grid.Box) (access.Mapper, error)
}

// Prefix is a buffer with the prefix sum of the work along the first axis of a range.
type Prefix struct {
	Handle *kernel.Handle
	// Read converts the element at an address to an int.
	Read func(unsafe.Pointer) int
}

// Closure is a host task or a native task.
type Closure struct {
	Dims   int
	Items  grid.Box
	Native bool
	Run    func(*kernel.Chunk) error
}

// NewPerRankClosure returns a closure with one item for each rank, and resets the split in hints to match.
func NewPerRankClosure(rankCount int, run func(*kernel.Chunk) error, hints *Hints) Closure {
	hints.Policy = partition.Policy{RequiresAllRanks: true}
	hints.Prefix = nil
	return Closure{Dims: 1, Items: grid.NewBox1D(0, rankCount), Run: run}
}
