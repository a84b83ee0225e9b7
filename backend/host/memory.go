package host

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/internal/grid"
)

const (
	hugePageBytes = 2 << 20
	// Allocations of at least minMappedBytes use huge pages. Those below
	// minDedicatedBytes share huge pages in an arena of arenaBytes.
	minMappedBytes    = 256 << 10
	minDedicatedBytes = 16 << 20
	arenaBytes        = 128 << 20
	// Allocations cycle through cacheColourCount offsets within a page. If equal indices had
	// equal low address bits, 4K aliasing would make loads wait for unrelated stores.
	cacheColourOffset = 9 * 64
	cacheColourCount  = 7
	// Faulting in new pages costs more than streaming through them, so freed mappings are reused up to this total.
	maxFreeListBytes = 64 << 20
)

// Memory allocates outside the Go heap. It does not touch large allocations,
// so first-touch placement puts their pages on the NUMA node of the worker that uses them.
type Memory struct {
	mutex           sync.Mutex
	allocationCount int
	// arena is the unallocated remainder of the current arena.
	arena []byte
	// freeList has the pages of freed allocations, oldest first.
	freeList      [][]byte
	freeListBytes int
}

// Alloc implements backend.Device.
func (m *Memory) Alloc(bytes int) (unsafe.Pointer, error) {
	if bytes < minMappedBytes {
		if data := native.Malloc(bytes); data != nil {
			return data, nil
		}
		return nil, unix.ENOMEM
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	var pages []byte
	var err error
	length := getMappedLength(bytes)
	freeIndex := slices.IndexFunc(m.freeList, func(pages []byte) bool { return len(pages) == length })
	switch {
	case freeIndex >= 0:
		pages = m.removeFromFreeList(freeIndex)
	case bytes >= minDedicatedBytes:
		pages, err = mapHugePages(length)
	default:
		pages, err = m.allocateFromArena(length)
	}
	if err != nil {
		return nil, fmt.Errorf("mmap: %w", err)
	}
	m.allocationCount++
	return unsafe.Pointer(&pages[m.allocationCount%cacheColourCount*cacheColourOffset]), nil
}

// allocateFromArena returns length bytes of the arena. It replaces an arena that is too small.
func (m *Memory) allocateFromArena(length int) (pages []byte, err error) {
	if len(m.arena) <= length {
		if err := m.releaseArena(); err != nil {
			return nil, err
		}
		if m.arena, err = mapHugePages(arenaBytes); err != nil {
			return nil, err
		}
	}
	pages = m.arena[:length]
	m.arena = m.arena[length:]
	return pages, nil
}

func (m *Memory) releaseArena() error {
	arena := m.arena
	m.arena = nil
	return unmapPages(arena)
}

func (m *Memory) removeFromFreeList(index int) []byte {
	pages := m.freeList[index]
	m.freeList = slices.Delete(m.freeList, index, index+1)
	m.freeListBytes -= len(pages)
	return pages
}

// shrinkFreeList unmaps the oldest entries until at most maxBytes remain.
func (m *Memory) shrinkFreeList(maxBytes int) (err error) {
	for m.freeListBytes > maxBytes {
		err = errors.Join(err, unmapPages(m.removeFromFreeList(0)))
	}
	return err
}

// getMappedLength returns bytes plus the largest colour offset, rounded up to whole pages.
func getMappedLength(bytes int) int {
	pageBytes := os.Getpagesize()
	if bytes >= minDedicatedBytes {
		pageBytes = hugePageBytes
	}
	return grid.CeilDiv(bytes+cacheColourOffset*cacheColourCount, pageBytes) * pageBytes
}

// mapHugePages maps length bytes at a multiple of hugePageBytes, and requests transparent huge pages.
func mapHugePages(length int) ([]byte, error) {
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(length+hugePageBytes),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	mapping := unsafe.Slice((*byte)(start), length+hugePageBytes)
	padding := int(-uintptr(start) % hugePageBytes)
	pages := mapping[padding : padding+length]
	// Errors are harmless: the unmapping only releases address space, and madvise is only a hint.
	_ = unmapPages(mapping[:padding])
	_ = unmapPages(mapping[padding+length:])
	_ = unix.Madvise(pages, unix.MADV_HUGEPAGE)
	return pages, nil
}

func unmapPages(pages []byte) error {
	if len(pages) == 0 {
		return nil
	}
	return unix.MunmapPtr(unsafe.Pointer(&pages[0]), uintptr(len(pages)))
}

// Free implements backend.Device.
func (m *Memory) Free(data unsafe.Pointer, bytes int) error {
	if bytes < minMappedBytes {
		native.Free(data)
		return nil
	}
	pages := unsafe.Slice((*byte)(unsafe.Add(data, -int(uintptr(data)%4096))), getMappedLength(bytes))
	if len(pages) > maxFreeListBytes {
		return unmapPages(pages)
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.freeList = append(m.freeList, pages)
	m.freeListBytes += len(pages)
	return m.shrinkFreeList(maxFreeListBytes)
}

// Close implements backend.Device.
func (m *Memory) Close() error { return errors.Join(m.shrinkFreeList(0), m.releaseArena()) }
