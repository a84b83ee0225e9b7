package graphs

import (
	"fmt"
	"sync"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// Names formats buffers and their regions. It is safe for concurrent use.
type Names struct {
	names, dims sync.Map // by kernel.BufferID
}

// SetName sets the name of buffer id.
func (n *Names) SetName(id kernel.BufferID, name string) { n.names.Store(id, name) }

// SetSize records the size of buffer id, so that its regions are formatted without leading axes of size 1.
func (n *Names) SetSize(id kernel.BufferID, size grid.Point) {
	n.dims.Store(id, countDimensions(grid.NewBoxFromSize(size)))
}

// Delete removes the name of buffer id.
func (n *Names) Delete(id kernel.BufferID) { n.names.Delete(id) }

// FormatBuffer returns the name of buffer id.
func (n *Names) FormatBuffer(id kernel.BufferID) string {
	if name, named := n.names.Load(id); named {
		return "‘" + name.(string) + "’"
	} else if id == 0 {
		return "barrier"
	} else if id == instruction.RingBuffer {
		return "ring buffer for streaming"
	} else if id < 0 {
		return "ghosts and tables"
	}
	return fmt.Sprint("buffer ", id)
}

// FormatRegion returns the name of buffer id, followed by box.
func (n *Names) FormatRegion(id kernel.BufferID, box grid.Box) string {
	dims := countDimensions(box)
	if known, ok := n.dims.Load(id); ok {
		dims = max(dims, known.(int))
	}
	return n.FormatBuffer(id) + " " + box.Format(dims)
}

func countDimensions(box grid.Box) int {
	dims := grid.Axes
	for dims > 1 && box.Min[grid.Axes-dims] == 0 && box.Max[grid.Axes-dims] == 1 {
		dims--
	}
	return dims
}

// FormatItems formats a range of items.
func FormatItems(box grid.Box) string { return box.Format(countDimensions(box)) }
