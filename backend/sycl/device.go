package sycl

import (
	"cmp"
	"context"
	"time"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/sycl"
	"github.com/skein/skein/internal/kernel"
)

const (
	// A completion reaches the window through two goroutines. This many batches hide that latency.
	minInFlightCount = 8
	// A compilation takes seconds, and competes with the kernels if the device is a CPU.
	compileDelay = 2 * time.Second
)

// driver implements gpu.Driver for one SYCL device.
type driver struct {
	device     *gpu.Device
	system     *System
	context    *api.Context
	deviceInfo *api.Device
	name       string
	// allocatedBytes is the total size of the live results of Alloc.
	allocatedBytes int
	computeQueue   *queue
	// peerCopyQueue is the queue on which the goroutines of other devices copy this device's memory.
	peerCopyQueue *api.Queue
	// launcher is used only by the goroutine of computeQueue.
	launcher launcher
}

func (d *driver) acquireResources() (err error) {
	d.peerCopyQueue, err = d.context.NewQueue(d.deviceInfo.Index, false)
	if err != nil {
		return err
	}
	d.device.Cleanups.Push(d.peerCopyQueue.Close)
	if err := d.launcher.initialise(d); err != nil {
		return err
	}
	if err := d.allocateFaultRecord(); err != nil {
		return err
	}
	return d.device.OpenQueues(d.openQueue)
}

// allocateUntilClose returns memory of the device at deviceIndex, or of api.Host, that Close frees.
func (d *driver) allocateUntilClose(deviceIndex, bytes int) (unsafe.Pointer, error) {
	data, err := d.context.Alloc(deviceIndex, bytes)
	if err == nil {
		d.device.Cleanups.Push(func() error { return d.context.Free(data) })
	}
	return data, err
}

func (d *driver) allocateFaultRecord() error {
	record, err := d.allocateUntilClose(api.Host, gpu.FaultRecordBytes)
	if err != nil {
		return err
	}
	flag, err := d.allocateUntilClose(d.deviceInfo.Index, gpu.FaultFlagBytes)
	if err != nil {
		return err
	}
	d.device.Faults = gpu.NewFaultRecord(record, flag)
	event, err := d.context.NewEvent()
	if err != nil {
		return err
	}
	fillErr := d.peerCopyQueue.Copy(event, flag, nil, gpu.FaultFlagBytes)
	waitErr := d.context.Wait(event)
	return cmp.Or(fillErr, waitErr, d.context.DeleteEvent(event))
}

func (d *driver) Name() string { return d.name }

// Info reports all memory as free, since standard SYCL has no query for free memory.
func (d *driver) Info() backend.Info {
	return backend.Info{Kind: "sycl", Lanes: d.deviceInfo.Lanes, FreeBytes: d.deviceInfo.Bytes}
}

// QueryFreeBytes accounts only for the allocations of d, for the same reason.
func (d *driver) QueryFreeBytes() (int, error) { return d.deviceInfo.Bytes - d.allocatedBytes, nil }

func (d *driver) Alloc(bytes int) (unsafe.Pointer, error) {
	data, err := d.context.Alloc(d.deviceInfo.Index, bytes)
	if err == nil {
		d.allocatedBytes += bytes
	}
	return data, err
}

func (d *driver) Free(data unsafe.Pointer, bytes int) error {
	d.allocatedBytes -= bytes
	return d.context.Free(data)
}

func (d *driver) Prepare(variant *kernel.Variant) { d.system.loader.enqueueVariant(variant) }

// CompileOptimised only fills the disk cache. The first launch loads the kernel from there.
func (d *driver) CompileOptimised(ctx context.Context, variant *kernel.Variant) error {
	return d.system.loader.compileVariant(ctx, variant)
}

func (d *driver) WaitForKernels() error {
	d.computeQueue.waitUntilIdle()
	return nil
}
