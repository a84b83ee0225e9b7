package gpu

import (
	"errors"
	"unsafe"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
)

// Device implements backend.Device and backend.Optimiser on a Driver.
type Device struct {
	Driver
	backend.OptimisationCounters
	// Cleanups runs in Close, after the scratch memory and the graphs are released.
	Cleanups CleanupStack
	// Faults must be set before the first Submit.
	Faults  FaultRecord
	Scratch Scratch

	streams [directionCount]stream
	// publicStreams has each stream, wrapped in a wakingStream if its queue is a backend.Waker.
	publicStreams [directionCount]backend.Stream
	window        launchWindow
	batches       batchPool
}

// NewDevice returns a device with no queues. The caller must call OpenQueues before the first Submit.
func NewDevice(driver Driver, config Config) *Device {
	d := &Device{Driver: driver, Scratch: Scratch{driver: driver}}
	d.window.initialise(d, config)
	return d
}

// OpenQueues calls openQueue for each direction in increasing order, and stops at the first error.
func (d *Device) OpenQueues(openQueue func(Direction) (Queue, error)) error {
	for direction := range directionCount {
		queue, err := openQueue(direction)
		if err != nil {
			return err
		}
		s := &d.streams[direction]
		*s = stream{name: streamNames[direction], device: d, queue: queue}
		d.publicStreams[direction] = s
		if waker, ok := queue.(backend.Waker); ok {
			s.isWaker = true
			d.publicStreams[direction] = &wakingStream{s, waker}
		}
	}
	d.streams[OnDevice].window = &d.window
	return nil
}

// HostAddressable implements backend.Device.
func (d *Device) HostAddressable() bool { return false }

// Alloc implements backend.Device. If memory is exhausted, it frees the scratch memory and retries.
func (d *Device) Alloc(bytes int) (unsafe.Pointer, error) {
	data, err := d.Driver.Alloc(bytes)
	if err != nil && d.Scratch.data != nil && d.Scratch.free() == nil {
		return d.Driver.Alloc(bytes)
	}
	return data, err
}

// GetStream implements backend.Device.
func (d *Device) GetStream(operation *backend.Operation) backend.Stream {
	return d.publicStreams[getDirection(operation, d)]
}

// Submit implements backend.Device. An OnDevice operation waits in the launch window until its stream is polled.
func (d *Device) Submit(operation *backend.Operation) {
	direction := getDirection(operation, d)
	if direction == OnDevice {
		d.window.pending.Push(operation)
		return
	}
	d.streams[direction].enqueueBatch(d.batches.wrapOperation(operation))
}

// Optimise implements backend.Optimiser.
func (d *Device) Optimise(options backend.Optimisations, log zerolog.Logger) {
	d.window.enableOptimisations(options, log)
}

// Close implements backend.Device.
func (d *Device) Close() error {
	d.window.fuser.Close()
	d.window.tiler.Close()
	err := d.Scratch.free()
	if d.window.graphs != nil {
		err = errors.Join(err, d.window.graphs.Close())
	}
	return errors.Join(err, d.Cleanups.Close())
}

// FindDriver returns the driver of device, if device is a *Device whose driver has type D.
func FindDriver[D Driver](device backend.Device) (driver D, ok bool) {
	if gpuDevice, isGPU := device.(*Device); isGPU {
		driver, ok = gpuDevice.Driver.(D)
	}
	return driver, ok
}
