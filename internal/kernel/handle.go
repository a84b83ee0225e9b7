package kernel

import (
	"errors"
	"fmt"
	"go/token"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/source"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
)

// Handle is what a buffer, scalar or reduction value points to. In the host
// program it names an Owner. When a kernel runs as Go, the reference back end
// gives it handles that lead to memory instead.
type Handle struct {
	Size  grid.Point
	Owner Owner
	// Reducer is set for a reduction.
	Reducer *Reducer

	InKernel    bool
	Elem        *ir.Type
	Allocations []BoundAllocation
	// Ghosts, if set, has further rows.
	Ghosts *Ghosts
	// Layout is set for a compact buffer. Pieces then hold its one-dimensional storage.
	Layout *space.Layout
	// Lane points to the running value for the current item, and Scratch to
	// memory for one more element.
	Lane, Scratch unsafe.Pointer
}

// Owner is the runtime's record of a buffer.
type Owner interface {
	Release()
	SetName(string)
}

// UsageError is the panic of a call that is not allowed where it was made.
type UsageError string

func (m UsageError) Error() string { return string(m) }

// Element returns the address of an element, or panics.
func (h *Handle) Element(z, y, x int, store bool) unsafe.Pointer {
	h.RequireKernel()
	if h.Ghosts != nil {
		if element := h.Ghosts.find(grid.Point{z, y, x}); element != nil {
			return element
		}
	}
	if h.Layout != nil {
		h.requireInRange(z, y, x)
		offset, present := h.Layout.FindOffset(grid.Point{z, y, x})
		if !present {
			panic(UsageError(HoleMessage))
		}
		z, y, x = 0, 0, offset
	}
	for _, a := range h.Allocations {
		if a.Limit != nil && (a.Limit.Store != store || !a.Limit.Box.Contains(grid.Point{z, y, x})) {
			continue
		}
		b := &a.Box
		planes, rows, cols := b.Max[0]-b.Min[0], b.Max[1]-b.Min[1], b.Max[2]-b.Min[2]
		z, y, x := z-b.Min[0], y-b.Min[1], x-b.Min[2]
		if uint(z) < uint(planes) && uint(y) < uint(rows) && uint(x) < uint(cols) {
			return unsafe.Add(a.Data, ((z*rows+y)*cols+x)*a.ElemSize)
		}
	}
	h.requireInRange(z, y, x)
	panic(UsageError(OutsideRegionMessage))
}

func (h *Handle) requireInRange(z, y, x int) {
	for axis, i := range [...]int{z, y, x} {
		if i < 0 || i >= h.Size[axis] {
			panic(UsageError(ir.FormatOutOfRange(i, h.Size[axis])))
		}
	}
}

// RequireKernel panics unless h belongs to a running kernel.
func (h *Handle) RequireKernel() {
	if h == nil {
		panic(UsageError("this buffer is a zero value"))
	}
	if !h.InKernel {
		panic(errOutsideKernel)
	}
}

const errOutsideKernel = UsageError("At, Set, Add, Get and Combine are for kernels; in the host program, " +
	"read with Fence().Wait(), and in a host task, use a window")

// internalPackages lists the packages whose panics are reported at their caller's line.
var internalPackages = []string{
	"runtime",
	"math/bits",
	source.APIPath,
	source.APIPath + "/internal/kernel",
	source.APIPath + "/collective",
}

// ConvertPanic converts a panic to the error that the native back ends report for the same fault. It must
// be called while the panic's stack is still there.
func ConvertPanic(cause any) error {
	message := fmt.Sprint("panic: ", cause)
	switch err := cause.(type) {
	case *ir.Error:
		return err
	case runtime.Error, UsageError:
		message = strings.TrimPrefix(fmt.Sprint(err), "runtime error: ")
	}
	skippedPackages := internalPackages
	if cause == errOutsideKernel {
		// The host program has called a library's kernel helper, such as Matrix.RowTimes.
		skippedPackages = append(slices.Clip(internalPackages), source.APIPath+"/sparse")
	}
	var pcs [64]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !slices.Contains(skippedPackages, source.GetImportPath(frame.Function)) {
			return &ir.Error{Pos: token.Position{Filename: frame.File, Line: frame.Line}, Message: message}
		}
	}
	return errors.New(message)
}
