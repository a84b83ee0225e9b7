package engine

import (
	"container/heap"

	"github.com/skein/skein/internal/grid/depend"
)

// readyIDs is a heap. Issuing the oldest first keeps a lane in the program's order, in which chains can be fused, and
// in which a failure drops only later work.
type readyIDs []depend.ID

func (r *readyIDs) Len() int           { return len(*r) }
func (r *readyIDs) Less(i, j int) bool { return (*r)[i] < (*r)[j] }
func (r *readyIDs) Swap(i, j int)      { (*r)[i], (*r)[j] = (*r)[j], (*r)[i] }

// Push and Pop exist only to satisfy heap.Interface. Using them would allocate.
func (*readyIDs) Push(any) {}
func (*readyIDs) Pop() any { return nil }

func (r *readyIDs) add(id depend.ID) {
	*r = append(*r, id)
	if len(*r) > 1 {
		heap.Fix(r, len(*r)-1)
	}
}

func (r *readyIDs) popMinimum() depend.ID {
	least, last := (*r)[0], len(*r)-1
	(*r)[0], *r = (*r)[last], (*r)[:last]
	if last > 1 {
		heap.Fix(r, 0)
	}
	return least
}
