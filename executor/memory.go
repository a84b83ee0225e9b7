package executor

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/skein/skein/backend"
)

// Memory tracks allocations, so that a failed run leaks none.
type Memory struct {
	mutex       sync.Mutex
	allocations map[*backend.Allocation]struct{}
	// bytes is the total over all memories, and hostMemoryBytes the host-addressable part.
	bytes, hostMemoryBytes int
	// warn, if set, is called once when hostMemoryBytes exceeds share.
	warn  func(bytes int)
	share int
	// hostLimit, if positive, is a limit on totalHostBytes in addition to HostMemory.
	hostLimit int
}

// totalHostBytes is the host memory allocated by all runs of the process.
var totalHostBytes atomic.Int64

// WarnAbove registers warn to be called once if the rank's host memory usage exceeds share bytes.
func (m *Memory) WarnAbove(share int, warn func(bytes int)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.share = share
	m.warn = warn
}

// SetHostLimit makes an allocation fail if the process would hold more than bytes of the host's memory.
func (m *Memory) SetHostLimit(bytes int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.hostLimit = bytes
}

// updateTotals adds sign times the size of a to the totals. It returns totalHostBytes, or 0 for device memory.
func (m *Memory) updateTotals(a *backend.Allocation, sign int) (processHostBytes int) {
	m.bytes += sign * a.Bytes()
	if !a.Device.HostAddressable() {
		return 0
	}
	m.hostMemoryBytes += sign * a.Bytes()
	return int(totalHostBytes.Add(int64(sign * a.Bytes())))
}

// Allocate allocates memory on a.Device and sets a.Data.
func (m *Memory) Allocate(a *backend.Allocation) (err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if processHostBytes := m.updateTotals(a, 1); 0 < m.hostLimit && m.hostLimit < min(processHostBytes, HostMemory()) {
		err = fmt.Errorf("this process can have only %d of its host's memory (SKEIN_HOST_MEMORY_LIMIT, by default "+
			"its share of its cgroup's limit)", m.hostLimit)
	} else if processHostBytes > HostMemory() {
		err = fmt.Errorf("this process can have only %d of its host's memory", HostMemory())
	} else {
		a.Data, err = a.Device.Alloc(a.Bytes())
	}
	if err != nil {
		m.updateTotals(a, -1)
		return fmt.Errorf("cannot allocate %d bytes on %s, with %d in use by this rank: %w; "+
			"use more ranks or devices, or release buffers earlier", a.Bytes(), a.Device.Name(), m.bytes, err)
	}
	if m.allocations == nil {
		m.allocations = map[*backend.Allocation]struct{}{}
	}
	if m.allocations[a] = struct{}{}; m.warn != nil && m.hostMemoryBytes > m.share {
		m.warn(m.hostMemoryBytes)
		m.warn = nil
	}
	return nil
}

func (m *Memory) free(a *backend.Allocation) error {
	m.mutex.Lock()
	delete(m.allocations, a)
	m.updateTotals(a, -1)
	m.mutex.Unlock()
	data := a.Data
	a.Data = nil
	return a.Device.Free(data, a.Bytes())
}

func (m *Memory) freeAll() (err error) {
	for a := range m.allocations {
		err = errors.Join(err, m.free(a))
	}
	return err
}
