package cuda

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/grid"
)

// enqueueCopy enqueues the part of a copy or fill operation that lies in box.
func enqueueCopy(c *api.Context, stream api.Stream, operation *backend.Operation, box grid.Box) error {
	dst, src := operation.Dst, operation.Src
	if dst.IsContiguous(box) {
		bytes := box.Volume() * dst.ElemSize
		if src == nil {
			return c.ZeroMemory(stream, dst.At(box.Min), bytes)
		}
		if src.IsContiguous(box) {
			return c.Copy(stream, dst.At(box.Min), src.At(box.Min), bytes)
		}
	}
	dstPointer := newPitchedPointer(dst, box)
	rowBytes := box.Len(2) * dst.ElemSize
	if src != nil {
		srcPointer := newPitchedPointer(src, box)
		if max(dstPointer.Pitch, srcPointer.Pitch) <= api.MaxPitch {
			return c.CopyStrided(stream, dstPointer, srcPointer, box.Len(0), box.Len(1), rowBytes)
		}
	} else if box.Len(0) == 1 && dstPointer.Pitch <= api.MaxPitch {
		return c.ZeroRows(stream, dstPointer, box.Len(1), rowBytes)
	}
	// No single driver call supports this box, so it is split into planes, or into rows if it is one plane.
	axis := 0
	if box.Len(0) == 1 {
		axis = 1
	}
	for i := box.Min[axis]; i < box.Max[axis]; i++ {
		if err := enqueueCopy(c, stream, operation, box.Slice(axis, i, i+1)); err != nil {
			return err
		}
	}
	return nil
}

// newPitchedPointer returns the address of box.Min in allocation, with the allocation's strides.
func newPitchedPointer(allocation *backend.Allocation, box grid.Box) api.PitchedPointer {
	pointer := api.PitchedPointer{
		Data:   allocation.At(box.Min),
		Pitch:  allocation.Box.Len(2) * allocation.ElemSize,
		Height: allocation.Box.Len(1),
	}
	if owner, ok := gpu.FindDriver[*driver](allocation.Device); ok {
		pointer.Context = owner.context
	}
	return pointer
}
