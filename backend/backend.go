// Package backend is the interface between the executor and devices. Package
// conformance has the tests that every implementation passes.
package backend

import (
	"time"
	"unsafe"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// Device is a memory and the streams that operate on it. Only Prepare, and Alloc of
// a host-addressable device, may be called concurrently with other methods.
type Device interface {
	// Name returns a description for logs and error messages.
	Name() string
	// Info returns the properties that a mapping can depend on.
	Info() Info
	// HostAddressable reports whether Go code can dereference pointers to the device's memory.
	HostAddressable() bool
	// Alloc returns uninitialised memory.
	Alloc(bytes int) (unsafe.Pointer, error)
	// Free releases data, which Alloc returned for the same size in bytes.
	Free(data unsafe.Pointer, bytes int) error
	// Prepare starts to compile a variant that will be launched.
	Prepare(*kernel.Variant)
	// GetStream returns the stream on which Submit enqueues operation.
	GetStream(operation *Operation) Stream
	// Submit enqueues operation. Until its stream has completed it, the caller may modify
	// only HasExternalConsumer. Errors are returned by the stream's Poll.
	Submit(operation *Operation)
	// Close releases a device that has no pending operations and no allocations.
	Close() error
}

// Info is the properties of a device.
type Info struct {
	// Kind is the name of the back end, as in SKEIN_DEVICES.
	Kind string
	// Lanes is the number of SIMD lanes: the core count times the vector width.
	Lanes int
	// FreeBytes is the free memory when the device was opened, or 0 for host memory.
	FreeBytes int
}

// Allocation is an array in one device's memory.
type Allocation struct {
	grid.Array
	Device Device
}

// Operation is a launch, a native call, or else a copy of Box from Src to Dst. A copy with a nil Src
// fills Box with zeros. A copy is submitted to the device of Src or Dst: to one that is not
// host-addressable if there is one.
type Operation struct {
	Launch *kernel.Launch
	// Native enqueues commands on a driver stream. It is submitted only to devices
	// that are not host-addressable.
	Native   func(stream uintptr) error
	Dst, Src *Allocation
	Box      grid.Box
	// SequenceNumber is the position in program order of the call that generated the operation.
	SequenceNumber int64
	// HasExternalConsumer is set, possibly after Submit, once an instruction outside the stream
	// depends on the operation. Later operations should then not delay its completion.
	HasExternalConsumer bool
	// Timing, if not nil, is written before the operation completes.
	Timing *Timing
}

// Timing is the interval in which an operation ran, measured by the clock of its device.
type Timing struct{ StartTime, EndTime time.Time }

// Duration returns the length of the interval.
func (t Timing) Duration() time.Duration { return t.EndTime.Sub(t.StartTime) }

// Stream is an in-order queue of operations. Devices may share one.
type Stream interface {
	// Name is unique among the streams of a device.
	Name() string
	// Poll returns the status of the oldest incomplete operation, and may execute part of it.
	// The error is the result of a complete operation. Once a launch has failed, the later
	// launches of the stream fail too, except possibly those with a lower SequenceNumber.
	Poll() (PollStatus, error)
}

// PollStatus is the status of an operation.
type PollStatus uint8

const (
	// Pending means that the operation progresses without the calling thread.
	Pending PollStatus = iota
	// Running means that the calling thread drives the operation, and should poll again immediately.
	Running
	// Complete means that the operation has been removed from its stream.
	Complete
)

// Waker is a stream that runs asynchronously and signals completions. The executor
// can then sleep instead of polling, which frees its core for a CPU device.
type Waker interface {
	// SetWakeCallback is called before the first Submit. Any goroutine may call wake.
	SetWakeCallback(wake func())
}
