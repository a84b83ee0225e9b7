package sycl

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/sycl"
	"github.com/skein/skein/internal/grid"
)

// maxStagedCopyBytes bounds the host memory that a queue allocates for staged copies.
const maxStagedCopyBytes = 8 << 20

// stagingBuffer is host memory that kernels can access. Its users wait for their commands before they return.
type stagingBuffer struct {
	data  unsafe.Pointer
	bytes int
}

// reserve grows the buffer to at least bytes, and returns its address.
func (b *stagingBuffer) reserve(c *api.Context, bytes int) (unsafe.Pointer, error) {
	if bytes <= b.bytes {
		return b.data, nil
	}
	if err := b.free(c); err != nil {
		return nil, err
	}
	data, err := c.Alloc(api.Host, bytes)
	if err == nil {
		*b = stagingBuffer{data, bytes}
	}
	return data, err
}

func (b *stagingBuffer) free(c *api.Context) error {
	data := b.data
	*b = stagingBuffer{}
	if data == nil {
		return nil
	}
	return c.Free(data)
}

// enqueueCopy enqueues a copy of box between arrays that the device of q can access. A nil src fills box with zeros.
func enqueueCopy(q *api.Queue, event api.Event, dst, src *grid.Array, box grid.Box) error {
	srcPointer := newPitchedPointer(src, box)
	if isContiguous(dst, src, box) {
		return q.Copy(event, dst.At(box.Min), srcPointer.Data, box.Volume()*dst.ElemSize)
	}
	dstPointer := newPitchedPointer(dst, box)
	return q.CopyStrided(event, dstPointer, srcPointer, box.Len(0), box.Len(1), box.Len(2)*dst.ElemSize)
}

func isContiguous(dst, src *grid.Array, box grid.Box) bool {
	return dst.IsContiguous(box) && (src == nil || src.IsContiguous(box))
}

// newPitchedPointer returns the address of box.Min in array, with the array's strides. array may be nil.
func newPitchedPointer(array *grid.Array, box grid.Box) api.PitchedPointer {
	if array == nil {
		return api.PitchedPointer{}
	}
	planeStride, rowStride := array.Strides()
	return api.PitchedPointer{
		Data: array.At(box.Min), RowPitch: rowStride * array.ElemSize, PlanePitch: planeStride * array.ElemSize,
	}
}

func (s *submitter) submitCopy(current *submission) error {
	operation := current.Operations[0]
	if operation.Src == nil {
		return enqueueCopy(s.queue, current.addCommand(), &operation.Dst.Array, nil, operation.Box)
	}
	if s.driver.canCopyDirectly(operation) {
		return enqueueCopy(s.queue, current.addCommand(), &operation.Dst.Array, &operation.Src.Array, operation.Box)
	}
	return s.copyStaged(current, operation.Box)
}

// canCopyDirectly returns false for another device's memory, to which SYCL does
// not guarantee access, and for strided host memory that another back end allocated.
func (d *driver) canCopyDirectly(operation *backend.Operation) bool {
	remote := operation.Src
	if remote.Device == d.device {
		remote = operation.Dst
	}
	if remote.Device == d.device {
		return true
	}
	if !remote.Device.HostAddressable() {
		return false
	}
	return isContiguous(&operation.Dst.Array, &operation.Src.Array, operation.Box) || d.context.OwnsPointer(remote.Data)
}

// copyStaged synchronously copies box through the staging buffer, in parts of at most maxStagedCopyBytes.
func (s *submitter) copyStaged(current *submission, box grid.Box) (err error) {
	dst, src := current.Operations[0].Dst, current.Operations[0].Src
	staged := &grid.Array{Box: box, ElemSize: dst.ElemSize}
	for axis := range grid.Axes {
		if staged.Bytes() > maxStagedCopyBytes && box.Len(axis) > 1 {
			midpoint := box.Min[axis] + box.Len(axis)/2
			if err := s.copyStaged(current, box.Slice(axis, box.Min[axis], midpoint)); err != nil {
				return err
			}
			return s.copyStaged(current, box.Slice(axis, midpoint, box.Max[axis]))
		}
	}
	if staged.Data, err = s.staging.reserve(s.driver.context, staged.Bytes()); err != nil {
		return err
	}
	s.drainQueue()
	if err := s.copySynchronously(current, src.Device, staged, &src.Array, box); err != nil {
		return err
	}
	return s.copySynchronously(current, dst.Device, &dst.Array, staged, box)
}

// copySynchronously copies box between the staging buffer and the memory of device, on a queue of that device.
func (s *submitter) copySynchronously(
	current *submission, device backend.Device, dst, src *grid.Array, box grid.Box,
) error {
	if device.HostAddressable() {
		grid.Copy(dst, src, box)
		return nil
	}
	owner, isSYCL := gpu.FindDriver[*driver](device)
	if !isSYCL {
		return fmt.Errorf("%s cannot copy to or from %s", s.driver.name, device.Name())
	}
	if owner == s.driver {
		err := enqueueCopy(s.queue, current.addCommand(), dst, src, box)
		return cmp.Or(err, s.driver.context.Wait(current.getLatestEvent()))
	}
	event, err := s.events.AcquireEvent()
	if err != nil {
		return err
	}
	defer s.events.ReleaseEvent(event)
	err = enqueueCopy(owner.peerCopyQueue, event, dst, src, box)
	return cmp.Or(err, s.driver.context.Wait(event))
}
