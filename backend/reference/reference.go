// Package reference runs kernels by calling their Go methods. It is the
// oracle for the other back ends, and it supports debuggers and the
// race detector. It checks every access against the inferred regions.
package reference

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/host"
	"github.com/skein/skein/internal/compiler/interpreter"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

type device struct{ host.Device }

// New returns a device that runs on pool.
func New(pool *host.Pool) backend.Device { return &device{host.Device{Pool: pool, Runner: &Runner{}}} }

func (d *device) Name() string { return fmt.Sprintf("go (%d threads)", d.Pool.WorkerCount()) }

func (d *device) Info() backend.Info { return backend.Info{Kind: "go", Lanes: d.Pool.WorkerCount()} }

// Alloc uses the Go heap, since the race detector instruments no other memory. Heap
// exhaustion is fatal in Go, so it first probes with an allocation of the same size outside the heap.
func (d *device) Alloc(bytes int) (unsafe.Pointer, error) {
	probe, err := d.Device.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	return unsafe.Pointer(&make([]uint64, bytes/8+1)[0]), d.Device.Free(probe, bytes)
}

func (d *device) Free(unsafe.Pointer, int) error { return nil }

// Runner runs launches as Go, in any host memory.
type Runner struct {
	launch *kernel.Launch
	blocks *grid.Blocks
}

// BeginOperation implements host.Runner.
func (r *Runner) BeginOperation(operation *backend.Operation, blocks *grid.Blocks) error {
	r.launch = operation.Launch
	r.blocks = blocks
	return nil
}

// EndOperation implements host.Runner.
func (r *Runner) EndOperation() {}

// RunBlocks implements host.Runner.
func (r *Runner) RunBlocks(_, firstBlock, endBlock int) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = kernel.ConvertPanic(cause)
		}
	}()
	l := r.launch
	runKernel, handles := instantiateKernel(l)
	lanes := make([]unsafe.Pointer, len(l.Partials))
	for i, p := range l.Partials {
		lanes[i] = unsafe.Pointer(&make([]uint64, (kernel.Lanes+1)*p.Reducer.Size()/8+1)[0])
		h := &handles[l.Variant.Reductions[i]]
		h.Reducer = p.Reducer
		h.Scratch = unsafe.Add(lanes[i], kernel.Lanes*p.Reducer.Size())
	}
	for block := firstBlock; block < endBlock; block++ {
		for i, p := range l.Partials {
			p.Reducer.Reset(lanes[i], kernel.Lanes)
		}
		r.blocks.ForEachBox(block, func(box grid.Box) {
			for z := box.Min[0]; z < box.Max[0]; z++ {
				for y := box.Min[1]; y < box.Max[1]; y++ {
					for x := box.Min[2]; x < box.Max[2]; x++ {
						for i := range lanes {
							h := &handles[l.Variant.Reductions[i]]
							h.Lane = unsafe.Add(lanes[i], (x-box.Min[2])%kernel.Lanes*h.Reducer.Size())
						}
						runKernel(z, y, x)
					}
				}
			}
		})
		for i, p := range l.Partials {
			p.Reducer.Fold(lanes[i], kernel.Lanes)
			size := p.Reducer.Size()
			copy(unsafe.Slice((*byte)(p.At(block)), size), unsafe.Slice((*byte)(lanes[i]), size))
		}
	}
	return nil
}

// instantiateKernel rebuilds the kernel's struct, with handles that refer to the memory of l.
func instantiateKernel(l *kernel.Launch) (runKernel func(z, y, x int), handles []kernel.Handle) {
	value := reflect.New(l.Variant.GoType)
	handles = make([]kernel.Handle, len(l.Slots))
	valueBytes := unsafe.Slice((*byte)(value.UnsafePointer()), len(l.Value))
	offset := 0
	for i, slot := range l.Variant.Slots {
		binding := l.Slots[i]
		handles[i] = kernel.Handle{
			Size: binding.Size, InKernel: true, Elem: slot.Type.Elem, Allocations: l.Allocations[binding.First:binding.End],
		}
		if l.Points != nil && len(l.Shape.Layouts) > 0 {
			handles[i].Layout = l.Shape.Layouts[i]
		}
		if ghosts := l.Variant.Plan.FindGhostPlan(i); ghosts >= 0 {
			handles[i].Ghosts = &l.Ghosts[ghosts]
		}
		copy(valueBytes[offset:slot.Offset], l.Value[offset:])
		*(**kernel.Handle)(unsafe.Add(value.UnsafePointer(), slot.Offset)) = &handles[i]
		offset = slot.Offset + slot.Type.Size
	}
	copy(valueBytes[offset:], l.Value[offset:])

	switch k := value.Interface().(type) {
	case interface{ Run(int) }:
		runKernel = func(_, _, x int) { k.Run(x) }
	case interface{ Run(int, int) }:
		runKernel = func(_, y, x int) { k.Run(y, x) }
	case interface{ Run(int, int, int) }:
		runKernel = k.Run
	}
	if l.Variant.NeedsInterpreter && !l.Variant.FastMath {
		runKernel = interpreter.New(l.Variant.Kernel.Kernel, l.Value, handleMemory(handles)).Run
	}
	if l.Points != nil {
		runItem := runKernel
		runKernel = func(_, _, pointIndex int) {
			if pointIndex < l.Points.Len() {
				p := l.Points.Point(pointIndex)
				runItem(p[0], p[1], p[2])
			}
		}
	}
	return runKernel, handles
}
