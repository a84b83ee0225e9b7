// Package mpi builds, loads and calls the bridge to the site's MPI library.
package mpi

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/csrc/prebuilt"
	"github.com/skein/skein/internal/cache"
)

//go:embed bridge/bridge.c
var source string

// Comm holds a communicator of any MPI.
type Comm uint64

// Request holds a request of any MPI.
type Request uint64

// Bridge has the functions of bridge.c. It lets one thread at a time into MPI.
type Bridge struct {
	mutex sync.Mutex

	start, finish, library, lend, describe, tagBound, acceptsCUDA, implementation, place, splitByHost, duplicate, free, unite, post, repeat, forget, test, cancel, probe native.Func
}

// Build returns the path of the bridge for an MPI compiler. identity must change
// whenever the library behind the compiler does.
func Build(c cache.Cache, compiler, identity string) (string, error) {
	return c.BuildLibrary([]string{compiler, "-O1", "-w"}, source, identity)
}

// Installed returns the path of a bridge in dir for one of some flavours, which
// are "openmpi", and "mpich" for any other MPI.
func Installed(dir string, flavours []string) (string, error) {
	return prebuilt.Bridge{Kind: "mpi", Source: source, Flavours: flavours}.Find(dir)
}

// Load loads the bridge at a path.
func Load(path string) (*Bridge, error) {
	// UCX would otherwise take over SIGSEGV, also from threads that it starts later.
	if _, set := os.LookupEnv("UCX_ERROR_SIGNALS"); !set {
		if err := os.Setenv("UCX_ERROR_SIGNALS", ""); err != nil {
			return nil, err
		}
	}
	// Open MPI's plug-ins expect to find its symbols globally.
	library, err := native.Open(path, true)
	if err != nil {
		return nil, err
	}
	b := &Bridge{}
	return b, library.Bind(map[string]*native.Func{
		"skein_start":          &b.start,
		"skein_finish":         &b.finish,
		"skein_library":        &b.library,
		"skein_lend":           &b.lend,
		"skein_describe":       &b.describe,
		"skein_tag_bound":      &b.tagBound,
		"skein_accepts_cuda":   &b.acceptsCUDA,
		"skein_place":          &b.place,
		"skein_split_by_host":  &b.splitByHost,
		"skein_implementation": &b.implementation,
		"skein_duplicate":      &b.duplicate,
		"skein_free":           &b.free,
		"skein_unite":          &b.unite,
		"skein_post":           &b.post,
		"skein_repeat":         &b.repeat,
		"skein_forget":         &b.forget,
		"skein_test":           &b.test,
		"skein_cancel":         &b.cancel,
		"skein_probe":          &b.probe,
	})
}

//go:uintptrescapes
func (b *Bridge) call(f native.Func, args ...uintptr) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.check(f, f.Call(args...))
}

func (b *Bridge) check(f native.Func, status int) error {
	if status == 0 {
		return nil
	}
	text, length := make([]byte, 4096), int32(0)
	b.describe.Call(uintptr(status), uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&length)))
	return fmt.Errorf("MPI failed in %s: %s", f.Name, text[:length])
}

// Session is MPI as Start found or left it.
type Session struct {
	// World is Skein's own copy.
	World Comm
	// Owned is set if Start initialised MPI, and Threads if any number may call it at once.
	Owned, Threads bool
	// NoRequest is what a slot holds while it is not in use.
	NoRequest Request
}

// Start initialises MPI, unless the application has. Finish must use the same thread.
// It requests MPI_THREAD_MULTIPLE if threadMultiple is set, and otherwise the level below.
func (b *Bridge) Start(threadMultiple bool) (s Session, err error) {
	var threads, owned int32
	var multiple uintptr
	if threadMultiple {
		multiple = 1
	}
	native.PreserveSignalHandlers(func() {
		err = b.call(
			b.start,
			multiple,
			uintptr(unsafe.Pointer(&threads)),
			uintptr(unsafe.Pointer(&owned)),
			uintptr(unsafe.Pointer(&s.World)),
			uintptr(unsafe.Pointer(&s.NoRequest)),
		)
	})
	switch s.Owned, s.Threads = owned > 0, threads > 1; {
	case err != nil:
	case owned < 0:
		err = errors.New("MPI starts only once, and has ended; put all calls of Run within one skein.Job")
	case threads == 0:
		err = errors.New(
			"this MPI lacks MPI_THREAD_SERIALIZED; start it with MPI_Init_thread, in a build with thread support",
		)
	}
	return s, err
}

// Lend copies a communicator for a library, and returns the copy's Fortran handle.
// It waits for the other ranks, and so lets other threads into MPI meanwhile.
func (b *Bridge) Lend(c, into *Comm, tag int) (int, error) {
	var handle int32
	err := b.check(
		b.lend,
		b.lend.Call(
			uintptr(unsafe.Pointer(c)),
			uintptr(tag),
			uintptr(unsafe.Pointer(into)),
			uintptr(unsafe.Pointer(&handle)),
		),
	)
	return int(handle), err
}

// Finish ends MPI.
func (b *Bridge) Finish() error { return b.call(b.finish) }

// Library returns the MPI's own account of its version and build.
func (b *Bridge) Library() (string, error) {
	text, length := make([]byte, 8192), int32(0)
	err := b.call(b.library, uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&length)))
	return string(text[:length]), err
}

// TagBound returns the largest tag.
func (b *Bridge) TagBound() (int, error) {
	var bound int32
	err := b.call(b.tagBound, uintptr(unsafe.Pointer(&bound)))
	return int(bound), err
}

// AcceptsCUDA reports whether messages may lie in a GPU's memory.
func (b *Bridge) AcceptsCUDA() (bool, error) {
	var accepts int32
	err := b.call(b.acceptsCUDA, uintptr(unsafe.Pointer(&accepts)))
	return accepts != 0, err
}

// Place returns this process's rank, and the number of ranks.
func (b *Bridge) Place(c *Comm) (rank, size int, err error) {
	var r, s int32
	err = b.call(b.place, uintptr(unsafe.Pointer(c)), uintptr(unsafe.Pointer(&r)), uintptr(unsafe.Pointer(&s)))
	return int(r), int(s), err
}

// SplitByHost creates a communicator of the ranks of c that are on this host.
func (b *Bridge) SplitByHost(c, into *Comm) error {
	return b.call(b.splitByHost, uintptr(unsafe.Pointer(c)), uintptr(unsafe.Pointer(into)))
}

// Implementation identifies a running Open MPI. It is zero for any other MPI.
type Implementation struct {
	// OpenMPIVersion is the major version.
	OpenMPIVersion int
	// PML is the point-to-point layer in use, such as "ob1" or "ucx", or empty if it is unknown.
	PML string
}

// GetImplementation must follow Start.
func (b *Bridge) GetImplementation() (Implementation, error) {
	version, pml := int32(0), make([]byte, 64)
	err := b.call(b.implementation, uintptr(unsafe.Pointer(&version)), uintptr(unsafe.Pointer(&pml[0])))
	return Implementation{int(version), unix.ByteSliceToString(pml)}, err
}

// Duplicate starts to copy a communicator.
func (b *Bridge) Duplicate(c, into *Comm, r *Request) error {
	return b.call(b.duplicate, uintptr(unsafe.Pointer(c)), uintptr(unsafe.Pointer(into)), uintptr(unsafe.Pointer(r)))
}

// Free releases a communicator.
func (b *Bridge) Free(c *Comm) error { return b.call(b.free, uintptr(unsafe.Pointer(c))) }

// Unite starts to set the bits of words that any rank has set. The caller must keep them alive until it completes.
func (b *Bridge) Unite(c *Comm, words []int32, r *Request) error {
	return b.call(
		b.unite,
		uintptr(unsafe.Pointer(c)),
		uintptr(unsafe.Pointer(&words[0])),
		uintptr(len(words)),
		uintptr(unsafe.Pointer(r)),
	)
}

// Mode is the kind of a point-to-point operation.
type Mode uintptr

// The modes. SendSynchronous completes only once the peer has begun to receive.
const (
	Receive Mode = iota
	Send
	SendSynchronous
)

// AnyPeer receives from whoever sends.
const AnyPeer = -1

// Transfer describes a send or receive. The caller must keep its data alive while it is under way.
type Transfer struct {
	Mode             Mode
	Data             uintptr
	Bytes, Peer, Tag int
}

// Post starts a transfer.
func (b *Bridge) Post(c *Comm, r *Request, t Transfer) error { return b.request(c, r, 0, t) }

// Prepare makes a persistent request for a transfer, which Repeat starts.
func (b *Bridge) Prepare(c *Comm, r *Request, t Transfer) error { return b.request(c, r, 1, t) }

func (b *Bridge) request(c *Comm, r *Request, persistent uintptr, t Transfer) error {
	return b.call(
		b.post,
		uintptr(unsafe.Pointer(c)),
		uintptr(unsafe.Pointer(r)),
		persistent,
		uintptr(t.Mode),
		t.Data,
		uintptr(t.Bytes),
		uintptr(t.Peer),
		uintptr(t.Tag),
	)
}

// Repeat starts a persistent request, and may replace it.
func (b *Bridge) Repeat(r *Request) error { return b.callOften(b.repeat, unsafe.Pointer(r), nil, 0) }

// Forget frees a persistent request.
func (b *Bridge) Forget(r *Request) error { return b.call(b.forget, uintptr(unsafe.Pointer(r))) }

func (b *Bridge) callOften(f native.Func, p, q unsafe.Pointer, n int) error {
	b.mutex.Lock()
	err := b.check(f, f.CallNoAlloc(p, q, n, 0))
	b.mutex.Unlock()
	return err
}

// Test returns the slots that have completed, in scratch, which must be longer
// than requests. Only persistent requests are left in them.
func (b *Bridge) Test(requests []Request, scratch []int32) ([]int32, error) {
	if err := b.callOften(b.test, unsafe.Pointer(&requests[0]), unsafe.Pointer(&scratch[0]), len(requests)); err != nil {
		return nil, err
	}
	return scratch[1 : 1+scratch[0]], nil
}

// Cancel makes a receive complete, with or without its message.
func (b *Bridge) Cancel(r *Request) error { return b.call(b.cancel, uintptr(unsafe.Pointer(r))) }

// Probe describes a message that has no receive. If there is none, bytes is -1.
func (b *Bridge) Probe(c *Comm) (bytes, peer, tag int, err error) {
	var n, p, t int32
	err = b.call(
		b.probe,
		uintptr(unsafe.Pointer(c)),
		uintptr(unsafe.Pointer(&n)),
		uintptr(unsafe.Pointer(&p)),
		uintptr(unsafe.Pointer(&t)),
	)
	return int(n), int(p), int(t), err
}
