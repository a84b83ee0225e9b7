package runtime

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/skein/skein/executor"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/scheduler/task"
)

// maxDryRunFenceBytes is the largest number of bytes that a fence returns in a dry run.
const maxDryRunFenceBytes = 256 << 20

// FenceRequest specifies the elements that a fence copies, and the ranks that receive them.
type FenceRequest struct {
	Box  grid.Box
	Root int
	// Target returns memory for the elements, and whether it is zeroed. It is
	// called only on the ranks that receive them.
	Target func(elements int) (data unsafe.Pointer, isZeroed bool, err error)
	Err    error
}

var errNoOwner = errors.New("this needs a buffer, scalar or object from a constructor, and is for the host program")

// GetQueue returns the queue that a handle of the host program belongs to.
func GetQueue(h *kernel.Handle) (*Queue, error) {
	if h == nil || h.Owner == nil {
		return nil, errNoOwner
	}
	return h.Owner.(*Buffer).queue, nil
}

// Fence starts to copy a buffer to the program.
func Fence(pc uintptr, h *kernel.Handle, r *FenceRequest) Future {
	q, err := GetQueue(h)
	if err != nil {
		return Future{Err: err}
	}
	return startFuture(q, pc, func() (*instruction.Promise, error) {
		b, err := q.resolveHandle(h)
		if err != nil {
			return nil, fmt.Errorf("the buffer %w", err)
		}
		if err := r.validate(q, b); err != nil {
			return nil, err
		}
		q.fingerprint.AddInts(int(task.Fence), int(b.ID), r.Root)
		q.fingerprint.AddInts(r.Box.Min[:]...)
		q.fingerprint.AddInts(r.Box.Max[:]...)
		target := grid.Array{Box: r.Box, ElemSize: b.ElementSize}
		isZeroed := false
		if r.Root == task.EveryRank || r.Root == q.topology.Rank {
			if target.Data, isZeroed, err = r.Target(r.Box.Volume()); err != nil {
				return nil, err
			}
			if q.DryRun() && !isZeroed {
				grid.Copy(&target, nil, r.Box)
			}
		}
		t := q.scheduler.NewTask(task.Fence, q.origin)
		var unpack func()
		if b.Layout != nil {
			target, unpack = newPackedTarget(b, target, isZeroed)
			isZeroed = true
		}
		snapshot := q.scheduler.Instructions.NewSnapshot(q.origin.Step, b.ID, target, isZeroed)
		snapshot.Prepare = unpack
		t.Buffer, t.Box = b.ID, target.Box
		t.Root = r.Root
		t.Snapshot = snapshot
		q.scheduler.Add(t)
		return &snapshot.Promise, nil
	})
}

// newPackedTarget returns a zeroed array for the offsets of the compact buffer b that snapshot covers, and a
// function that copies from that array to snapshot. Neither has memory on a rank that receives nothing.
func newPackedTarget(b *buffer.Record, snapshot grid.Array, isZeroed bool) (packed grid.Array, unpack func()) {
	packed = grid.Array{Box: b.Layout.Span(snapshot.Box), ElemSize: b.ElementSize}
	if snapshot.Data == nil {
		return packed, nil
	}
	packed.Data = unsafe.Pointer(&make([]uint64, packed.Bytes()/8+1)[0])
	return packed, func() {
		if !isZeroed {
			grid.Copy(&snapshot, nil, snapshot.Box)
		}
		b.Layout.Unpack(&snapshot, &packed)
	}
}

func (r *FenceRequest) validate(q *Queue, b *buffer.Record) error {
	if r.Err != nil {
		return r.Err
	}
	if r.Root != task.EveryRank {
		if err := q.topology.CheckRank(r.Root); err != nil {
			return err
		}
	}
	if whole := grid.NewBoxFromSize(b.Size); !r.Box.Empty() && !whole.ContainsBox(&r.Box) {
		return fmt.Errorf("the fence's range reaches outside %s, which has the size %v", b, trimSize(b.Size))
	}
	if bytes := r.Box.Volume() * b.ElementSize; q.DryRun() && bytes > maxDryRunFenceBytes {
		return fmt.Errorf("a fence in a dry run gives up to %d bytes of zeros, and this one has %d; "+
			"skip it where q.DryRun() is set", maxDryRunFenceBytes, bytes)
	} else if bytes > executor.HostMemory() {
		return fmt.Errorf("the fence's %d bytes exceed this host's %d; "+
			"fence a part with skein.Within, or use a host task", bytes, executor.HostMemory())
	}
	return nil
}

// Assign sets a scalar to the bytes of value.
func Assign(pc uintptr, h *kernel.Handle, value []byte) {
	q, err := GetQueue(h)
	if err != nil {
		panic(kernel.UsageError(err.Error()))
	}
	q.mustRunStep(pc, func() error {
		b, err := q.resolveHandle(h)
		if err != nil {
			return fmt.Errorf("the scalar %w", err)
		}
		q.fingerprint.AddInts(int(task.Assign), int(b.ID))
		q.fingerprint.AddValues(value, b.ValueMask)
		b.Version = q.origin.Step
		t := q.scheduler.NewTask(task.Assign, q.origin)
		t.Buffer, t.Box = b.ID, b.Box
		t.Reducer = &kernel.Reducer{Identity: value, Count: 1}
		q.scheduler.Add(t)
		return nil
	})
}
