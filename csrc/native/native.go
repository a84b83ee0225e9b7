// Package native is Skein's only use of cgo: it loads libraries, calls their
// functions, and allocates memory outside the Go heap.
package native

/*
#cgo LDFLAGS: -ldl
#cgo noescape skein_call
#cgo nocallback skein_call
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t W;

// The calling conventions of amd64 and arm64 let a function ignore extra words.
static int skein_call(W f, const W* a) {
	return ((int (*)(W, W, W, W, W, W, W, W, W, W, W))f)(
		a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}

// p and q are char*, because cgo's pointer check on a void* argument takes longer than the call.
static int skein_call_no_alloc(W f, char* p, char* q, W m, W n) {
	return ((int (*)(void*, void*, W, W))f)(p, q, m, n);
}

// dlerror is thread-local, so it must be read within the same cgo call.
static void* skein_open(const char* path, int flags, const char** error) {
	void* library = dlopen(path, flags);
	*error = library ? 0 : dlerror();
	return library;
}

static void skein_save_signals(struct sigaction* saved) {
	for (int s = 1; s < 32; s++) sigaction(s, 0, &saved[s]);
}

// Go's handlers are those that run on the alternate stack.
static void skein_restore_signals(const struct sigaction* saved) {
	for (int s = 1; s < 32; s++)
		if (saved[s].sa_flags & SA_ONSTACK) sigaction(s, &saved[s], 0);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// Library is a loaded shared object. It is never unloaded.
type Library struct {
	handle unsafe.Pointer
	path   string
}

// Open loads the library at path. If global is set, libraries loaded later can resolve its symbols.
func Open(path string, global bool) (Library, error) {
	flags := C.int(C.RTLD_NOW)
	if global {
		flags |= C.RTLD_GLOBAL
	}
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var errorText *C.char
	var handle unsafe.Pointer
	PreserveSignalHandlers(func() { handle = C.skein_open(name, flags, &errorText) })
	if handle == nil {
		return Library{}, errors.New(C.GoString(errorText))
	}
	return Library{handle, path}, nil
}

// Func is a C function of integers and pointers that returns an int.
type Func struct {
	address unsafe.Pointer
	// Name is the function's symbol.
	Name string
}

// Address returns the C function pointer.
func (f Func) Address() uintptr { return uintptr(f.address) }

// Bind resolves each key of functions as a symbol, and stores the result in its value.
func (l Library) Bind(functions map[string]*Func) error {
	for symbol, f := range functions {
		name := C.CString(symbol)
		*f = Func{C.dlsym(l.handle, name), symbol}
		C.free(unsafe.Pointer(name))
		if f.address == nil {
			return fmt.Errorf("%s has no function %s", l.path, symbol)
		}
	}
	return nil
}

// Call calls f with up to 11 arguments. Write a pointer argument as
// uintptr(unsafe.Pointer(p)), which keeps *p alive and unmoved during the call.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) int {
	var words [11]uintptr
	copy(words[:], args)
	return int(C.skein_call(C.W(f.Address()), (*C.W)(unsafe.Pointer(&words))))
}

// CallNoAlloc is Call for two pointers and two integers. It does not allocate.
func (f Func) CallNoAlloc(p, q unsafe.Pointer, m, n int) int {
	return int(C.skein_call_no_alloc(C.W(f.Address()), (*C.char)(p), (*C.char)(q), C.W(m), C.W(n)))
}

// signalMutex serialises changes to signal handlers.
var signalMutex sync.Mutex

// PreserveSignalHandlers runs f, and then restores Go's signal handlers. A library's
// SIGSEGV handler would turn a recoverable nil dereference into a crash.
func PreserveSignalHandlers(f func()) {
	signalMutex.Lock()
	defer signalMutex.Unlock()
	var saved [32]C.struct_sigaction
	C.skein_save_signals(&saved[0])
	defer C.skein_restore_signals(&saved[0])
	f()
}

// Malloc returns memory aligned to a cache line, or nil.
func Malloc(bytes int) unsafe.Pointer { return C.aligned_alloc(64, C.size_t(bytes+63)&^63) }

// Free releases p, which Malloc returned.
func Free(p unsafe.Pointer) { C.free(p) }

// GetCurrentCore returns the index of the CPU core that runs the calling thread.
func GetCurrentCore() int { return int(C.sched_getcpu()) }
