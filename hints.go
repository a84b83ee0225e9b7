package skein

import (
	"errors"
	"fmt"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/runtime/taskspec"
)

// Hint is an option for one submission.
type Hint interface {
	addTo(h *taskspec.Hints, dims int)
}

type hintFunc func(h *taskspec.Hints, dims int)

func (f hintFunc) addTo(h *taskspec.Hints, dims int) { f(h, dims) }

// noHints is shared and must not be modified.
var noHints taskspec.Hints

func collectHints(dims int, hints []Hint) *taskspec.Hints {
	if len(hints) == 0 {
		return &noHints
	}
	return applyHints(&taskspec.Hints{}, dims, hints)
}

func applyHints(collected *taskspec.Hints, dims int, hints []Hint) *taskspec.Hints {
	for _, h := range hints {
		if h != nil {
			h.addTo(collected, dims)
		}
	}
	return collected
}

func addHintError(h *taskspec.Hints, format string, args ...any) {
	h.Err = errors.Join(h.Err, fmt.Errorf(format, args...))
}

// Name names a task in errors, graphs and traces.
func Name(name string) Hint { return hintFunc(func(h *taskspec.Hints, _ int) { h.Name = name }) }

// NoCollisions asserts that no item, and no member of a group within one loop, accesses an element that another one
// writes, for kernels where Skein cannot prove it. If the assertion is false, the result is undefined.
func NoCollisions() Hint { return hintFunc(func(h *taskspec.Hints, _ int) { h.NoCollisions = true }) }

// FastMath lets a kernel's float operations be fused, reordered and approximated.
// Its results then differ between back ends and splits.
func FastMath() Hint { return hintFunc(func(h *taskspec.Hints, _ int) { h.FastMath = true }) }

// SplitAxes restricts splitting of the range to the given zero-based axes. By default, Skein chooses the split with the
// minimum surface area over all axes.
func SplitAxes(axes ...int) Hint {
	return hintFunc(func(h *taskspec.Hints, dims int) {
		h.Policy.UnsplitAxes = [grid.Axes]bool{true, true, true}
		for _, axis := range axes {
			if axis < 0 || axis >= dims {
				addHintError(h, "a range of %d dimensions has no axis %d to split", dims, axis)
				return
			}
			h.Policy.UnsplitAxes[grid.Axes-dims+axis] = false
		}
	})
}

// Split1D splits the range only along its first axis.
func Split1D() Hint { return SplitAxes(0) }

// Split2D splits the range along its first two axes.
func Split2D() Hint { return SplitAxes(0, 1) }

// Split3D splits the range along all three axes.
func Split3D() Hint { return SplitAxes(0, 1, 2) }

// Unsplit runs the whole range on one device of rank 0.
func Unsplit() Hint { return SplitAxes() }

// Granularity splits the range only at multiples of a size along each axis, counted
// from its start.
func Granularity(sizes ...int) Hint {
	return hintFunc(func(h *taskspec.Hints, dims int) {
		granularity, ok := padToAllAxes(sizes, dims, 1)
		h.Policy.Grain = granularity
		if !ok {
			addHintError(h, "Granularity takes a positive size for each of the range's %d axes, not %v", dims, sizes)
		}
	})
}

// padToAllAxes converts values, one for each of dims axes, to a grid.Point. ok is false unless there are dims values,
// all in [minimum, 2^48].
func padToAllAxes(values []int, dims, minimum int) (p grid.Point, ok bool) {
	if len(values) != dims {
		return p, false
	}
	for i, v := range values {
		p[grid.Axes-dims+i] = v
		if v < minimum || v > 1<<48 {
			return grid.Point{}, false
		}
	}
	return p, true
}

// Oversubscribe splits each device's chunk into up to n chunks, so that communication can overlap more computation. The
// chunks of a host task run concurrently.
func Oversubscribe(n int) Hint {
	return hintFunc(func(h *taskspec.Hints, _ int) {
		h.Policy.Oversubscribe = n
		if n < 1 || n > 256 {
			addHintError(h, "Oversubscribe takes a number from 1 to 256, not %d", n)
		}
	})
}
