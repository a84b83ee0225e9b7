// Package gpu implements backend.Device for a device with separate memory and in-order queues.
//
// A back end supplies a Driver and one Queue for each Direction. This package supplies the streams, the
// window of pending launches with fusion and temporal tiling, fault decoding, scratch memory and cleanup.
// It calls a Driver and a Queue only from the goroutine that calls Submit and Poll, except where noted.
package gpu

import (
	"context"
	"time"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/kernel"
)

// Driver is the part of a device that depends on its API.
type Driver interface {
	// Name, Info, Alloc, Free and Prepare are as in backend.Device.
	Name() string
	Info() backend.Info
	Alloc(bytes int) (unsafe.Pointer, error)
	Free(data unsafe.Pointer, bytes int) error
	Prepare(*kernel.Variant)

	// QueryFreeBytes returns the size of the device memory that is not allocated.
	QueryFreeBytes() (int, error)
	// WaitForKernels blocks until all batches in the OnDevice queue have completed.
	WaitForKernels() error
	// CompileOptimised compiles a fused or tiled variant, as launchopt.Config.Compile
	// specifies. It is called from background goroutines.
	CompileOptimised(ctx context.Context, variant *kernel.Variant) error
}

// Queue is an in-order queue of a driver. If it also implements backend.Waker, so does its stream.
type Queue interface {
	// Enqueue starts batch. The queue owns batch until PollOldest returns true for it.
	Enqueue(batch *Batch)
	// PollOldest reports whether batch, the oldest in the queue, has completed. If
	// so, batch.Err is set, and so is batch.Timing if batch.IsTimed and batch.Err is nil.
	PollOldest(batch *Batch) bool
}

// GraphCache replays repeating sequences of launches with one driver call.
type GraphCache interface {
	// BeginSequence starts an empty sequence.
	BeginSequence()
	// AppendLaunch adds launch to the sequence that starts with first. It returns false if a graph cannot contain it.
	AppendLaunch(first, launch *kernel.Launch) bool
	// SelectGraph reports whether the sequence should run as a graph. If so, the next batch is its GraphBatch.
	SelectGraph() bool
	// Close destroys all graphs.
	Close() error
}

// Config has the parameters of the launch window that depend on the driver.
type Config struct {
	// MinInFlightCount is the number of incomplete batches from which the
	// device stays busy while the window accumulates more launches.
	MinInFlightCount int
	// CompileDelay is as in launchopt.Config.
	CompileDelay time.Duration
	// NewGraphCache is nil if the driver has no graphs. logMissed logs why launch is not in a graph.
	NewGraphCache func(logMissed func(first, launch *kernel.Launch, reason string)) GraphCache
}
