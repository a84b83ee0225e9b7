package skein

import (
	"unsafe"

	"github.com/skein/skein/runtime/taskspec"
)

// WeightedBy splits the range only along its first axis, into chunks of equal weight. Index i has the weight
// prefix[i+1] - prefix[i], so the row pointers of a sparse matrix balance the nonzeros across ranks. The first
// submission with this hint, and the first after each write to prefix, waits for the tasks that write prefix.
func WeightedBy[T Integer](prefix Buffer1[T]) Hint {
	p := &taskspec.Prefix{Handle: prefix.handle, Read: func(address unsafe.Pointer) int { return int(*(*T)(address)) }}
	return hintFunc(func(h *taskspec.Hints, _ int) { h.Prefix = p })
}
