package cuda

import (
	"fmt"
	"unsafe"
)

// Alloc returns memory on the GPU.
func (c *Context) Alloc(bytes int) (data unsafe.Pointer, err error) {
	if err = c.callInContext(c.alloc, uintptr(unsafe.Pointer(&data)), uintptr(bytes)); err == nil {
		return data, nil
	}
	if free, queryErr := c.QueryFreeBytes(); queryErr == nil {
		err = fmt.Errorf("%w, with %d bytes free", err, free)
	}
	return nil, err
}

// QueryFreeBytes returns the size of the GPU's unallocated memory.
func (c *Context) QueryFreeBytes() (int, error) {
	var free, total uint64
	err := c.callInContext(c.memory, uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return int(free), err
}

// Free releases data, which Alloc returned.
func (c *Context) Free(data unsafe.Pointer) error { return c.callInContext(c.free, uintptr(data)) }

// AllocPinned returns host memory that every GPU can use at the same address.
func (c *Context) AllocPinned(bytes int) (data unsafe.Pointer, err error) {
	err = c.callInContext(c.hostAlloc, uintptr(unsafe.Pointer(&data)), uintptr(bytes), hostAllocPortableMapped)
	return data, err
}

// FreePinned releases data, which AllocPinned returned.
func (c *Context) FreePinned(data unsafe.Pointer) error {
	return c.callInContext(c.hostFree, uintptr(data))
}

// PitchedPointer addresses memory with a row stride of Pitch bytes, and a plane
// stride of Height rows. A nil Context means host memory.
type PitchedPointer struct {
	Context       *Context
	Data          unsafe.Pointer
	Pitch, Height int
}

// MaxPitch is the largest pitch that strided operations accept.
const MaxPitch = 1<<31 - 1

// copyEndpoint is the source or destination fields of CUDA_MEMCPY3D and of CUDA_MEMCPY3D_PEER.
type copyEndpoint struct {
	x, y, z, level                                  uintptr
	kind, host, device, array, context, pitch, rows uintptr
}

func (r PitchedPointer) toEndpoint() copyEndpoint {
	s := copyEndpoint{kind: memoryHost, host: uintptr(r.Data), pitch: uintptr(r.Pitch), rows: uintptr(r.Height)}
	if r.Context != nil {
		s.kind = memoryDevice
		s.device, s.host = s.host, 0
	}
	return s
}

// Copy enqueues a contiguous copy on s. dst and src may be in host memory or on any GPU.
func (c *Context) Copy(s Stream, dst, src unsafe.Pointer, bytes int) error {
	return c.callInContext(c.copy, uintptr(dst), uintptr(src), uintptr(bytes), uintptr(s))
}

// CopyStrided enqueues a strided copy on s.
func (c *Context) CopyStrided(s Stream, dst, src PitchedPointer, planeCount, rowCount, rowBytes int) error {
	request := struct {
		src, dst             copyEndpoint
		width, height, depth int
	}{src.toEndpoint(), dst.toEndpoint(), rowBytes, rowCount, planeCount}
	f := c.copy3D
	if dst.Context != nil && src.Context != nil && dst.Context.handle != src.Context.handle {
		f = c.copyPeer3D
		request.src.context, request.dst.context = src.Context.handle, dst.Context.handle
	}
	return c.callInContext(f, uintptr(unsafe.Pointer(&request)), uintptr(s))
}

// ZeroMemory enqueues a zero fill of bytes bytes at dst.
func (c *Context) ZeroMemory(s Stream, dst unsafe.Pointer, bytes int) error {
	return c.callInContext(c.clear, uintptr(dst), 0, uintptr(bytes), uintptr(s))
}

// ZeroRows enqueues a zero fill of rowCount rows in one plane of dst.
func (c *Context) ZeroRows(s Stream, dst PitchedPointer, rowCount, rowBytes int) error {
	return c.callInContext(c.clear2D, uintptr(dst.Data), uintptr(dst.Pitch), 0,
		uintptr(rowBytes), uintptr(rowCount), uintptr(s))
}
