package cuda

import (
	"errors"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/host"
	api "github.com/skein/skein/csrc/cuda"
)

// Pinning is slow and unpinning synchronises with the GPU, so allocations of up to maxPooledBytes are reused.
const maxPooledBytes = 1 << 20

// pinnedMemory is host memory that GPUs copy to and from asynchronously. Kernels also
// access it directly, for zero-copy buffers and for the partial results of reductions.
type pinnedMemory struct {
	host.Device
	context   *api.Context
	mutex     sync.Mutex
	freeLists map[int][]unsafe.Pointer // by size class
}

// NewPinnedMemory returns the host memory for a rank that has opened a GPU. It must be closed before that GPU.
func (s *System) NewPinnedMemory(pool *host.Pool) backend.Device {
	return &pinnedMemory{Device: host.Device{Pool: pool}, context: s.contexts[0], freeLists: map[int][]unsafe.Pointer{}}
}

// getSizeClass rounds bytes up to a power of two, and to at least one page.
func getSizeClass(bytes int) int { return max(4096, 1<<bits.Len(uint(bytes-1))) }

func (m *pinnedMemory) Alloc(bytes int) (unsafe.Pointer, error) {
	if bytes > maxPooledBytes {
		return m.context.AllocPinned(bytes)
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	sizeClass := getSizeClass(bytes)
	if freeList := m.freeLists[sizeClass]; len(freeList) > 0 {
		m.freeLists[sizeClass] = freeList[1:]
		return freeList[0], nil
	}
	return m.context.AllocPinned(sizeClass)
}

func (m *pinnedMemory) Free(data unsafe.Pointer, bytes int) error {
	if bytes > maxPooledBytes {
		return m.context.FreePinned(data)
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	sizeClass := getSizeClass(bytes)
	m.freeLists[sizeClass] = append(m.freeLists[sizeClass], data)
	return nil
}

func (m *pinnedMemory) Close() (err error) {
	for _, freeList := range m.freeLists {
		for _, data := range freeList {
			err = errors.Join(err, m.context.FreePinned(data))
		}
	}
	return errors.Join(err, m.Memory.Close())
}
