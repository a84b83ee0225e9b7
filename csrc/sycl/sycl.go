// Package sycl builds, loads and calls the bridge: a C interface to the site's SYCL library.
package sycl

import (
	_ "embed"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/csrc/prebuilt"
	"github.com/skein/skein/internal/cache"
)

//go:embed bridge/bridge.cpp
var source string

// Bridge has the functions of bridge.cpp, which are thread-safe.
type Bridge struct {
	// Compiler is the version string of the compiler that built the bridge.
	Compiler string
	// Devices enumerates the devices on its first call. The preferred devices come first.
	Devices func() ([]Device, error)

	countDevices, describeDevice, newContext, alloc, free, ownsPointer  native.Func
	newQueue, deleteQueue, newEvent, deleteEvent, wait, queryTimestamps native.Func
	enqueueMarker, copy, copyStrided, launch                            native.Func
}

// loadedBridges keeps each bridge for the life of the process, so that its contexts keep their JIT-compiled code.
var loadedBridges struct {
	sync.Mutex
	byPath map[string]*Bridge
}

// Load loads the bridge that is installed in directory. If there is none, it builds one into c with compiler.
func Load(c cache.Cache, compiler Compiler, directory string) (*Bridge, error) {
	path, findErr := prebuilt.Bridge{Kind: "sycl", Source: source, Flavours: []string{"any"}}.Find(directory)
	if findErr != nil {
		var err error
		if path, err = compiler.BuildLibrary(c, source, false); err != nil {
			return nil, fmt.Errorf("building the SYCL bridge: %w\n%w", err, findErr)
		}
	}
	loadedBridges.Lock()
	defer loadedBridges.Unlock()
	if b := loadedBridges.byPath[path]; b != nil {
		return b, nil
	}
	b, err := openBridge(path)
	if err != nil {
		return nil, fmt.Errorf("loading the SYCL bridge: %w", err)
	}
	if loadedBridges.byPath == nil {
		loadedBridges.byPath = map[string]*Bridge{}
	}
	loadedBridges.byPath[path] = b
	return b, nil
}

func openBridge(path string) (*Bridge, error) {
	library, err := native.Open(path, false)
	if err != nil {
		return nil, err
	}
	b := &Bridge{}
	b.Devices = sync.OnceValues(func() (devices []Device, err error) {
		native.PreserveSignalHandlers(func() { devices, err = b.listDevices() })
		return devices, err
	})
	var getCompilerVersion native.Func
	err = library.Bind(map[string]*native.Func{
		"skein_get_compiler_version": &getCompilerVersion,
		"skein_count_devices":        &b.countDevices,
		"skein_describe_device":      &b.describeDevice,
		"skein_new_context":          &b.newContext,
		"skein_alloc":                &b.alloc,
		"skein_free":                 &b.free,
		"skein_owns_pointer":         &b.ownsPointer,
		"skein_new_queue":            &b.newQueue,
		"skein_delete_queue":         &b.deleteQueue,
		"skein_new_event":            &b.newEvent,
		"skein_delete_event":         &b.deleteEvent,
		"skein_wait":                 &b.wait,
		"skein_query_timestamps":     &b.queryTimestamps,
		"skein_enqueue_marker":       &b.enqueueMarker,
		"skein_copy":                 &b.copy,
		"skein_copy_strided":         &b.copyStrided,
		"skein_launch":               &b.launch,
	})
	if err != nil {
		return nil, err
	}
	version := make([]byte, 1024)
	getCompilerVersion.Call(uintptr(unsafe.Pointer(&version[0])), uintptr(len(version)))
	b.Compiler = unix.ByteSliceToString(version)
	return b, nil
}

// callBridge calls f with up to 6 args, and converts its C++ exception to an error.
//
//go:uintptrescapes
func callBridge(f native.Func, args ...uintptr) error {
	var message *byte
	var words [6]uintptr
	copy(words[:], args)
	if f.Call(uintptr(unsafe.Pointer(&message)), words[0], words[1], words[2], words[3], words[4], words[5]) == 0 {
		return nil
	}
	defer native.Free(unsafe.Pointer(message))
	return fmt.Errorf("SYCL failed in %s: %s", f.Name, unix.BytePtrToString(message))
}

// Device is a device of the SYCL library.
type Device struct {
	Properties
	Index int
	// Context returns the context that the devices of a platform share. The first call creates it.
	Context func() (*Context, error)
}

// Properties has the layout of Properties in bridge.cpp. Its boolean fields are 0 or 1.
type Properties struct {
	name [256]byte
	// Platform is the index of the first device of the same platform.
	Platform int
	// Preferred is 1 if the device has the same platform and type as the default device.
	Preferred               int
	Lanes, Bytes, GroupSize int
	// SystemMemory is 1 if kernels can access any host memory.
	USM, Denormals, SystemMemory int
}

// Name returns the names of the device and of its platform.
func (p *Properties) Name() string { return unix.ByteSliceToString(p.name[:]) }

func (b *Bridge) listDevices() ([]Device, error) {
	var count int
	if err := callBridge(b.countDevices, uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	devices := make([]Device, count)
	for index := range devices {
		device := &devices[index]
		device.Index = index
		err := callBridge(b.describeDevice, uintptr(index), uintptr(unsafe.Pointer(&device.Properties)))
		if err != nil {
			return nil, err
		}
		device.Context = devices[device.Platform].Context
		if device.Context == nil {
			device.Context = sync.OnceValues(func() (*Context, error) { return b.createContext(index) })
		}
	}
	return devices, nil
}

func (b *Bridge) createContext(deviceIndex int) (c *Context, err error) {
	c = &Context{bridge: b}
	native.PreserveSignalHandlers(func() {
		err = callBridge(b.newContext, uintptr(deviceIndex), uintptr(unsafe.Pointer(&c.handle)))
	})
	return c, err
}

// Context is a sycl::context. It is never destroyed.
type Context struct {
	bridge *Bridge
	handle uintptr
}

// Host is the device index of host memory that the context's devices can access.
const Host = -1

// Alloc returns unified shared memory of the device at deviceIndex.
func (c *Context) Alloc(deviceIndex, bytes int) (data unsafe.Pointer, err error) {
	err = callBridge(c.bridge.alloc, c.handle, uintptr(deviceIndex), uintptr(max(bytes, 1)),
		uintptr(unsafe.Pointer(&data)))
	if err == nil && data == nil {
		err = errors.New("out of memory, or over the device's limit for one allocation")
	}
	return data, err
}

// Free releases data, which Alloc returned.
func (c *Context) Free(data unsafe.Pointer) error {
	return callBridge(c.bridge.free, c.handle, uintptr(data))
}

// OwnsPointer reports whether data points into an allocation of c.
func (c *Context) OwnsPointer(data unsafe.Pointer) bool {
	var isOwned int
	err := callBridge(c.bridge.ownsPointer, c.handle, uintptr(data), uintptr(unsafe.Pointer(&isOwned)))
	return err == nil && isOwned != 0
}
