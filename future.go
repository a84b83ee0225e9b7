package skein

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime"
	"github.com/skein/skein/scheduler/task"
)

// Future is the pending result of a fence.
type Future[T any] struct {
	value  *T
	future runtime.Future
}

// Wait blocks until the snapshot is complete and returns it, or returns the failure that prevented it. It may be called
// more than once, and from any goroutine.
func (f Future[T]) Wait() (T, error) { return f.WaitContext(context.Background()) }

// WaitContext is like Wait, but also returns when ctx is done. That does not cancel the work.
func (f Future[T]) WaitContext(ctx context.Context) (value T, err error) {
	if err = f.future.Wait(ctx); err == nil {
		value = *f.value
	}
	return value, err
}

// FenceOption sets the range, the destination rank or the destination slice of a fence.
type FenceOption func(*fenceOptions)

type fenceOptions struct {
	runtime.FenceRequest
	dims int
	// into is a slice, whose type only the fence can check.
	into any
}

// Within restricts a fence to the range r of the buffer.
func Within[R Range](r R) FenceOption {
	return func(o *fenceOptions) {
		o.Box = r.box()
		if r.dims() != o.dims {
			o.Err = fmt.Errorf("the fence's range has %d dimensions, and the buffer %d", r.dims(), o.dims)
		}
	}
}

// ToRank delivers the snapshot only to rank. The other ranks get nil, but must also call Fence.
func ToRank(rank int) FenceOption {
	return func(o *fenceOptions) {
		o.Root = rank
		if rank < 0 {
			o.Err = fmt.Errorf("there is no rank %d", rank)
		}
	}
}

// Into writes the snapshot to slice, whose length must equal the snapshot's. Do not access slice until Wait has
// returned it, or until Run has returned.
func Into[T any](slice []T) FenceOption { return func(o *fenceOptions) { o.into = slice } }

func fenceSlice[T any](pc uintptr, h *kernel.Handle, dims int, options []FenceOption) Future[[]T] {
	slice := new([]T)
	o := fenceOptions{FenceRequest: runtime.FenceRequest{Box: grid.NewBoxFromSize(*getSize(h)), Root: task.EveryRank},
		dims: dims}
	for _, apply := range options {
		apply(&o)
	}
	o.Target = func(elements int) (unsafe.Pointer, bool, error) {
		destination, isExpectedType := o.into.([]T)
		*slice = destination
		if o.into == nil {
			*slice = make([]T, elements)
		} else if !isExpectedType || len(destination) != elements {
			return nil, false, fmt.Errorf("the fence needs a %T of %d elements to go into", destination, elements)
		}
		return unsafe.Pointer(unsafe.SliceData(*slice)), o.into == nil, nil
	}
	return Future[[]T]{slice, runtime.Fence(pc, h, &o.FenceRequest)}
}

func fenceValue[T any](pc uintptr, h *kernel.Handle) Future[T] {
	value := new(T)
	return Future[T]{value, runtime.Fence(pc, h, &runtime.FenceRequest{
		Box: grid.NewBox1D(0, 1), Root: task.EveryRank,
		Target: func(int) (unsafe.Pointer, bool, error) { return unsafe.Pointer(value), true, nil },
	})}
}
