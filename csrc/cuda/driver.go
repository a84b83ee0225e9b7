// Package cuda binds the CUDA driver API and NVRTC, which it loads at run time.
package cuda

import (
	"bytes"
	"fmt"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/csrc/native"
)

type (
	// Stream is a CUstream.
	Stream uintptr
	// Event is a CUevent.
	Event uintptr
	// Module is a CUmodule.
	Module uintptr
	// Function is a CUfunction.
	Function uintptr
)

// Values from cuda.h.
const (
	errorNotReady            = 600
	attributeMultiprocessors = 16
	attributeMajor           = 75
	attributeMinor           = 76
	streamNonBlocking        = 1
	eventDisableTiming       = 2
	hostAllocPortableMapped  = 3
	memoryHost               = 1
	memoryDevice             = 2
)

// Driver is the loaded and initialised driver.
type Driver struct {
	// Devices is the number of GPUs, and Version the newest CUDA that the
	// driver supports, as in 12060.
	Devices, Version int

	deviceUUID                                                                          native.Func
	errorString, deviceGet, deviceName, deviceAttribute, canAccessPeer, enablePeer      native.Func
	retainContext, releaseContext, setContext, alloc, free, hostAlloc, hostFree, memory native.Func
	createStream, destroyStream, createEvent, destroyEvent, recordEvent, queryEvent     native.Func
	loadModule, unloadModule, getFunction, launch, elapsed                              native.Func
	copy, copy3D, copyPeer3D, clear, clear2D                                            native.Func
	beginCapture, endCapture, instantiate, destroyGraph, launchGraph, destroyExecutable native.Func
}

// OpenDriver loads and initialises the driver library. name is a file name or a path.
func OpenDriver(name string) (*Driver, error) {
	library, err := native.Open(name, false)
	if err != nil {
		return nil, err
	}
	d := &Driver{}
	var initialise, count, version native.Func
	err = library.Bind(map[string]*native.Func{
		"cuInit":                       &initialise,
		"cuDeviceGetCount":             &count,
		"cuDriverGetVersion":           &version,
		"cuGetErrorString":             &d.errorString,
		"cuDeviceGet":                  &d.deviceGet,
		"cuDeviceGetName":              &d.deviceName,
		"cuDeviceGetAttribute":         &d.deviceAttribute,
		"cuDeviceGetUuid_v2":           &d.deviceUUID,
		"cuDeviceCanAccessPeer":        &d.canAccessPeer,
		"cuCtxEnablePeerAccess":        &d.enablePeer,
		"cuDevicePrimaryCtxRetain":     &d.retainContext,
		"cuDevicePrimaryCtxRelease_v2": &d.releaseContext,
		"cuCtxSetCurrent":              &d.setContext,
		"cuMemAlloc_v2":                &d.alloc,
		"cuMemFree_v2":                 &d.free,
		"cuMemHostAlloc":               &d.hostAlloc,
		"cuMemFreeHost":                &d.hostFree,
		"cuMemGetInfo_v2":              &d.memory,
		"cuStreamCreate":               &d.createStream,
		"cuStreamDestroy_v2":           &d.destroyStream,
		"cuEventCreate":                &d.createEvent,
		"cuEventDestroy_v2":            &d.destroyEvent,
		"cuEventRecord":                &d.recordEvent,
		"cuEventQuery":                 &d.queryEvent,
		"cuEventElapsedTime":           &d.elapsed,
		"cuModuleLoadData":             &d.loadModule,
		"cuModuleUnload":               &d.unloadModule,
		"cuModuleGetFunction":          &d.getFunction,
		"cuLaunchKernel":               &d.launch,
		"cuMemcpyAsync":                &d.copy,
		"cuMemcpy3DAsync_v2":           &d.copy3D,
		"cuMemcpy3DPeerAsync":          &d.copyPeer3D,
		"cuMemsetD8Async":              &d.clear,
		"cuMemsetD2D8Async":            &d.clear2D,
		"cuStreamBeginCapture_v2":      &d.beginCapture,
		"cuStreamEndCapture":           &d.endCapture,
		"cuGraphInstantiateWithFlags":  &d.instantiate,
		"cuGraphDestroy":               &d.destroyGraph,
		"cuGraphLaunch":                &d.launchGraph,
		"cuGraphExecDestroy":           &d.destroyExecutable,
	})
	if err != nil {
		return nil, err
	}
	native.PreserveSignalHandlers(func() { err = d.call(initialise, 0) })
	if err != nil {
		return nil, err
	}
	var deviceCount, driverVersion int32
	if err := d.call(count, uintptr(unsafe.Pointer(&deviceCount))); err != nil {
		return nil, err
	}
	err = d.call(version, uintptr(unsafe.Pointer(&driverVersion)))
	d.Devices, d.Version = int(deviceCount), int(driverVersion)
	return d, err
}

//go:uintptrescapes
func (d *Driver) call(f native.Func, args ...uintptr) error { return d.checkStatus(f, f.Call(args...)) }

func (d *Driver) checkStatus(f native.Func, status int) error {
	if status == 0 {
		return nil
	}
	var text *byte
	d.errorString.Call(uintptr(status), uintptr(unsafe.Pointer(&text)))
	return fmt.Errorf("%s: %s (CUDA error %d)", f.Name, unix.BytePtrToString(text), status)
}

// GetUUID returns the UUID of the GPU or MIG instance at index, which is equal in all processes.
func (d *Driver) GetUUID(index int) (string, error) {
	var device int32
	var uuid [16]byte
	if err := d.call(d.deviceGet, uintptr(unsafe.Pointer(&device)), uintptr(index)); err != nil {
		return "", err
	}
	err := d.call(d.deviceUUID, uintptr(unsafe.Pointer(&uuid)), uintptr(device))
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:]), err
}

// Context is the primary context of one GPU.
type Context struct {
	*Driver
	Name string
	// Arch is the compute capability, as in 90.
	Arch            int
	Multiprocessors int
	device, handle  uintptr
}

// OpenContext retains the primary context of the GPU at index.
func (d *Driver) OpenContext(index int) (*Context, error) {
	var device, major, minor, multiprocessors int32
	if err := d.call(d.deviceGet, uintptr(unsafe.Pointer(&device)), uintptr(index)); err != nil {
		return nil, err
	}
	c := &Context{Driver: d, device: uintptr(device)}
	name := make([]byte, 256)
	for _, err := range []error{
		d.call(d.deviceName, uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)), c.device),
		d.call(d.deviceAttribute, uintptr(unsafe.Pointer(&major)), attributeMajor, c.device),
		d.call(d.deviceAttribute, uintptr(unsafe.Pointer(&minor)), attributeMinor, c.device),
		d.call(d.deviceAttribute, uintptr(unsafe.Pointer(&multiprocessors)), attributeMultiprocessors, c.device),
	} {
		if err != nil {
			return nil, err
		}
	}
	name, _, _ = bytes.Cut(name, []byte{0})
	c.Name = string(name)
	c.Arch = int(10*major + minor)
	c.Multiprocessors = int(multiprocessors)
	return c, d.call(d.retainContext, uintptr(unsafe.Pointer(&c.handle)), c.device)
}

// Close releases the context.
func (c *Context) Close() error { return c.call(c.releaseContext, c.device) }

// callForStatus calls f in the context, and returns its CUresult. The current context is
// thread-local and goroutines migrate between threads, so every call sets it, which is cheap.
//
//go:uintptrescapes
func (c *Context) callForStatus(f native.Func, args ...uintptr) int {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if status := c.setContext.Call(c.handle); status != 0 {
		return status
	}
	return f.Call(args...)
}

//go:uintptrescapes
func (c *Context) callInContext(f native.Func, args ...uintptr) error {
	return c.checkStatus(f, c.callForStatus(f, args...))
}

// EnablePeerAccess lets copies from peer bypass the host, if the hardware supports it.
// Copies also work without peer access, so it ignores errors.
func (c *Context) EnablePeerAccess(peer *Context) {
	if c.device == peer.device {
		return
	}
	var isSupported int32
	err := c.call(c.canAccessPeer, uintptr(unsafe.Pointer(&isSupported)), c.device, peer.device)
	if err == nil && isSupported != 0 {
		c.callForStatus(c.enablePeer, peer.handle, 0)
	}
}

// NewStream returns a stream that does not synchronise with the default stream.
func (c *Context) NewStream() (s Stream, err error) {
	err = c.callInContext(c.createStream, uintptr(unsafe.Pointer(&s)), streamNonBlocking)
	return s, err
}

// DestroyStream releases a stream.
func (c *Context) DestroyStream(s Stream) error { return c.callInContext(c.destroyStream, uintptr(s)) }

// NewEvent returns an event. Recording is faster if timed is false.
func (c *Context) NewEvent(timed bool) (e Event, err error) {
	flags := uintptr(eventDisableTiming)
	if timed {
		flags = 0
	}
	err = c.callInContext(c.createEvent, uintptr(unsafe.Pointer(&e)), flags)
	return e, err
}

// GetElapsedTime returns the time between the complete, timed events start and end.
func (c *Context) GetElapsedTime(start, end Event) (time.Duration, error) {
	var milliseconds float32
	err := c.callInContext(c.elapsed, uintptr(unsafe.Pointer(&milliseconds)), uintptr(start), uintptr(end))
	return time.Duration(float64(milliseconds) * 1e6), err
}

// RunInContext calls f on a thread whose current context is c.
func (c *Context) RunInContext(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := c.call(c.setContext, c.handle); err != nil {
		return err
	}
	return f()
}

// DestroyEvent releases an event.
func (c *Context) DestroyEvent(e Event) error { return c.callInContext(c.destroyEvent, uintptr(e)) }

// RecordEvent makes e complete when all operations that are now enqueued on s have completed.
func (c *Context) RecordEvent(e Event, s Stream) error {
	return c.callInContext(c.recordEvent, uintptr(e), uintptr(s))
}

// QueryEvent reports whether e is complete, and returns any error of the operations before it.
func (c *Context) QueryEvent(e Event) (bool, error) {
	status := c.callForStatus(c.queryEvent, uintptr(e))
	if status == errorNotReady {
		return false, nil
	}
	return true, c.checkStatus(c.queryEvent, status)
}

// LoadModule loads the module in image, and returns its kernel named entry.
func (c *Context) LoadModule(image []byte, entry string) (m Module, f Function, err error) {
	err = c.callInContext(c.loadModule, uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(&image[0])))
	if err != nil {
		return 0, 0, err
	}
	err = c.callInContext(c.getFunction, uintptr(unsafe.Pointer(&f)), uintptr(m),
		uintptr(unsafe.Pointer(newCString(entry))))
	return m, f, err
}

// UnloadModule releases a module.
func (c *Context) UnloadModule(m Module) error { return c.callInContext(c.unloadModule, uintptr(m)) }

// Launch enqueues f on s. *parameter points to its only argument, which is
// copied before Launch returns. Extents are in the order z, y, x.
func (c *Context) Launch(f Function, s Stream, blocks, threads [3]int, parameter *unsafe.Pointer) error {
	return c.callInContext(c.launch, uintptr(f), uintptr(blocks[2]), uintptr(blocks[1]), uintptr(blocks[0]),
		uintptr(threads[2]), uintptr(threads[1]), uintptr(threads[0]),
		0, uintptr(s), uintptr(unsafe.Pointer(parameter)), 0)
}

func newCString(s string) *byte { return &append([]byte(s), 0)[0] }
