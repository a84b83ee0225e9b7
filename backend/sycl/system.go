// Package sycl runs kernels on any device of a SYCL 2020 library, through
// in-order queues and unified shared memory.
package sycl

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/host"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/sycl"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/kernel"
)

// System is the set of SYCL devices that are visible to one rank.
type System struct {
	devices []api.Device
	loader  kernelLoader
	// context is shared by all open devices.
	context *api.Context
	// nativeMutex serialises native tasks, as on CUDA devices.
	nativeMutex sync.Mutex
}

// Open enumerates the devices. It returns an error if there are none.
func Open(toolchain Toolchain) (*System, error) {
	devices, err := toolchain.bridge.Devices()
	if err == nil && len(devices) == 0 {
		err = errors.New("the SYCL library finds no device; install a driver for one, such as intel-opencl-rt " +
			"for a CPU, and if the program links libstdc++ or libOpenCL itself, put the toolchain's in LD_LIBRARY_PATH")
	}
	s := &System{devices: devices}
	s.loader.toolchain = toolchain
	s.loader.wasEnqueued = map[*kernel.Variant]bool{}
	return s, err
}

// Count returns the number of devices.
func (s *System) Count() int { return len(s.devices) }

// CountPreferred returns the number of devices with the same platform and type
// as the library's default device. They have the lowest indices.
func (s *System) CountPreferred() (count int) {
	for _, info := range s.devices {
		count += info.Preferred
	}
	return count
}

// OpenDevice opens the device at index. Each call returns a separate device.
func (s *System) OpenDevice(index int) (backend.Device, error) {
	info := &s.devices[index]
	name := fmt.Sprintf("sycl:%d (%s)", index, info.Name())
	context, err := info.Context()
	switch {
	case err != nil:
		return nil, err
	case info.USM == 0 || info.Denormals == 0 || info.GroupSize < emit.Threads:
		return nil, fmt.Errorf("%s lacks unified shared memory, denormals or work-groups of %d; "+
			"choose another device in SKEIN_DEVICES", name, emit.Threads)
	case s.context != nil && s.context != context:
		return nil, fmt.Errorf("%s is not of the same platform as this rank's other SYCL devices; "+
			"run it on a separate rank", name)
	}
	s.context = context
	d := &driver{system: s, context: context, deviceInfo: info, name: name}
	d.device = gpu.NewDevice(d, gpu.Config{MinInFlightCount: minInFlightCount, CompileDelay: compileDelay})
	if err := d.acquireResources(); err != nil {
		return nil, errors.Join(err, d.device.Close())
	}
	return d.device, nil
}

// pinnedMemory is host USM, which devices copy asynchronously and which their kernels can access directly.
type pinnedMemory struct {
	host.Device
	context *api.Context
}

// NewPinnedMemory returns the host memory for a rank that has opened a device. Other host
// memory also works, but copies are slower, and most GPUs cannot use it for zero-copy buffers.
func (s *System) NewPinnedMemory(pool *host.Pool) backend.Device {
	return &pinnedMemory{host.Device{Pool: pool}, s.context}
}

func (m *pinnedMemory) Alloc(bytes int) (unsafe.Pointer, error) {
	return m.context.Alloc(api.Host, bytes)
}

func (m *pinnedMemory) Free(data unsafe.Pointer, _ int) error { return m.context.Free(data) }
