package sycl

import (
	"time"
	"unsafe"

	"github.com/skein/skein/csrc/native"
)

// Queue is an in-order sycl::queue. Each method that enqueues a command binds its event argument to that command.
type Queue struct {
	bridge *Bridge
	// Handle is the address of the sycl::queue.
	Handle uintptr
}

// Event represents the command that it was last bound to. A new Event is complete.
type Event uintptr

// NewQueue returns a queue for the device at deviceIndex. QueryTimestamps requires isProfiling.
func (c *Context) NewQueue(deviceIndex int, isProfiling bool) (*Queue, error) {
	var profilingFlag uintptr
	if isProfiling {
		profilingFlag = 1
	}
	q := &Queue{bridge: c.bridge}
	err := callBridge(c.bridge.newQueue, c.handle, uintptr(deviceIndex), profilingFlag,
		uintptr(unsafe.Pointer(&q.Handle)))
	return q, err
}

// Close waits for the queue's commands, and destroys it.
func (q *Queue) Close() error { return callBridge(q.bridge.deleteQueue, q.Handle) }

// NewEvent returns an event that any queue can use.
func (c *Context) NewEvent() (event Event, err error) {
	err = callBridge(c.bridge.newEvent, uintptr(unsafe.Pointer(&event)))
	return event, err
}

// DeleteEvent destroys event.
func (c *Context) DeleteEvent(event Event) error {
	return callBridge(c.bridge.deleteEvent, uintptr(event))
}

// Wait blocks until the command of event has completed, and returns any asynchronous error of its queue.
func (c *Context) Wait(event Event) error { return callBridge(c.bridge.wait, uintptr(event)) }

// Timestamps is the profiling information of a command, relative to the origin of its device's clock.
type Timestamps struct{ Submit, Start, End time.Duration }

// QueryTimestamps returns the profiling information of the completed command of event.
func (c *Context) QueryTimestamps(event Event) (timestamps Timestamps, err error) {
	err = callBridge(c.bridge.queryTimestamps, uintptr(event), uintptr(unsafe.Pointer(&timestamps)))
	return timestamps, err
}

// EnqueueMarker enqueues an empty kernel.
func (q *Queue) EnqueueMarker(event Event) error {
	return callBridge(q.bridge.enqueueMarker, q.Handle, uintptr(event))
}

// Copy enqueues a contiguous copy within or between device and host memory. A nil src fills dst with zeros.
func (q *Queue) Copy(event Event, dst, src unsafe.Pointer, bytes int) error {
	return callBridge(q.bridge.copy, q.Handle, uintptr(event), uintptr(dst), uintptr(src), uintptr(bytes))
}

// PitchedPointer is an address with the strides between its rows and between its planes, in bytes.
type PitchedPointer struct {
	Data                 unsafe.Pointer
	RowPitch, PlanePitch int
}

// CopyStrided is a strided Copy. It runs as a kernel, so host memory must come from Alloc.
func (q *Queue) CopyStrided(event Event, dst, src PitchedPointer, planeCount, rowCount, rowBytes int) error {
	request := struct {
		dst, src                       PitchedPointer
		planeCount, rowCount, rowBytes int
	}{dst, src, planeCount, rowCount, rowBytes}
	return callBridge(q.bridge.copyStrided, q.Handle, uintptr(event), uintptr(unsafe.Pointer(&request)))
}

// Launch enqueues the kernel of entry. args must be in the device's memory, and faultID must not be negative.
func (q *Queue) Launch(event Event, entry native.Func, blocks, threads [3]int, args unsafe.Pointer, faultID int) error {
	dimensions := [2][3]int{blocks, threads}
	return callBridge(q.bridge.launch, q.Handle, uintptr(event), entry.Address(),
		uintptr(unsafe.Pointer(&dimensions)), uintptr(args), uintptr(faultID))
}
