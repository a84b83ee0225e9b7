package instruction

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/kernel"
)

// MaxDevices is the most devices that a rank can have.
const MaxDevices = 63

// Config describes the rank that a generator works for.
type Config struct {
	Rank, Ranks int
	// Allocations of up to HaloBytes may get halos of up to MaxMargin.
	HaloBytes, MaxMargin int
	// Tags is the number of available message tags.
	Tags int
	// Host is the memory for staging, and Devices run the kernels.
	Host    backend.Device
	Devices []backend.Device
	// Caps, if not nil, has each device's memory limit in bytes, or 0 for no limit.
	MemoryLimits []int64
	// Direct, if not nil, marks the devices whose memory the communicator can access.
	SupportsGPUAwareMPI []bool
}

// RingBuffer is the Buffer of the allocations that streamed pieces share.
const RingBuffer kernel.BufferID = -1

// TransferStats counts the copies from one memory to another, and the allocations that were evicted.
type TransferStats struct{ Copies, CopiedBytes, Evictions int64 }

// Reallocation reports that the allocation of Buffer has been replaced Count times.
type Reallocation struct {
	Buffer kernel.BufferID
	Count  int
}

// Spill reports that Task accesses Bytes of Buffer in host memory, because they do not fit in Limit on Device.
type Spill struct {
	Task   string
	Buffer kernel.BufferID
	Bytes  int
	Device string
	Limit  int64
}

// Usage is the bytes that a memory holds after the instructions so far, and the most that it has held. They run in an
// order that needs no more.
type Usage struct{ Bytes, Peak int64 }

// AddBytes adds bytes, which is negative for a free, to the usage, and updates the peak.
func (u *Usage) AddBytes(bytes int) {
	u.Bytes += int64(bytes)
	u.Peak = max(u.Peak, u.Bytes)
}
