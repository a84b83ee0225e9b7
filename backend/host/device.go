// Package host implements what all devices in host memory share: the allocator,
// and a stream that runs operations on the rank's cores.
package host

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/kernel"
)

// Device is host memory that supports copies, and launches only if Runner is set. Back ends embed it.
type Device struct {
	Memory
	Pool *Pool
	// Runner executes launches.
	Runner Runner
	// Optimiser, if not nil, fuses and tiles launches.
	Optimiser *Optimiser
}

// Name implements backend.Device.
func (d *Device) Name() string { return "host" }

// Info implements backend.Device.
func (d *Device) Info() backend.Info { return backend.Info{Kind: "host", Lanes: d.Pool.WorkerCount()} }

// HostAddressable implements backend.Device.
func (d *Device) HostAddressable() bool { return true }

// Prepare implements backend.Device.
func (d *Device) Prepare(*kernel.Variant) {}

// GetStream implements backend.Device.
func (d *Device) GetStream(*backend.Operation) backend.Stream { return d.Pool }

// Submit implements backend.Device.
func (d *Device) Submit(operation *backend.Operation) {
	if operation.Launch == nil {
		d.Pool.queue.Push(queueEntry{operation, &d.Pool.copier, nil})
	} else {
		d.Pool.queue.Push(queueEntry{operation, d.Runner, d.Optimiser})
	}
}
