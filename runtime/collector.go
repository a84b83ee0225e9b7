package runtime

import (
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
)

// bufferCollector finds the buffers that the program can no longer reach. The queue's mutex guards it.
type bufferCollector struct {
	live      map[kernel.BufferID]trackedBuffer
	rankCount int
	// liveBytes estimates this rank's share of the live buffers,
	// and minLiveBytes is its minimum since the last forced collection.
	liveBytes, minLiveBytes int
	// hasGCRun is set after a cycle of Go's garbage collector.
	// It is nil if buffers must be released at the same steps in every run.
	hasGCRun *atomic.Bool
}

type trackedBuffer struct {
	storage buffer.Storage
	pointer weak.Pointer[Buffer]
}

func newBufferCollector(rankCount int, isDeterministic bool) *bufferCollector {
	c := &bufferCollector{live: map[kernel.BufferID]trackedBuffer{}, rankCount: rankCount}
	if !isDeterministic {
		c.hasGCRun = new(atomic.Bool)
		c.watchNextGC()
	}
	return c
}

func (c *bufferCollector) watchNextGC() {
	runtime.AddCleanup(new([2]*byte), func(hasGCRun *atomic.Bool) { hasGCRun.Store(true) }, c.hasGCRun)
}

func (c *bufferCollector) estimateBytes(storage buffer.Storage) int {
	const metadataBytes = 4 << 10
	return metadataBytes + min(storage.CountBytes()/c.rankCount, 1<<48)
}

// addBuffer tracks b. Go's collector does not count the bytes of buffers, so this forces
// a collection whenever they have grown by half, and returns the unreachable buffers.
func (c *bufferCollector) addBuffer(b *Buffer) []buffer.Storage {
	const minGrowthBytes = 64 << 20
	c.live[b.record.ID] = trackedBuffer{b.record.Storage, weak.Make(b)}
	c.liveBytes += c.estimateBytes(b.record.Storage)
	if c.liveBytes-c.minLiveBytes <= max(minGrowthBytes, c.minLiveBytes/2) {
		return nil
	}
	runtime.GC()
	unreachable := c.sweepBuffers()
	c.minLiveBytes = c.liveBytes
	return unreachable
}

func (c *bufferCollector) removeBuffer(storage buffer.Storage) {
	delete(c.live, storage.ID)
	c.liveBytes -= c.estimateBytes(storage)
	c.minLiveBytes = min(c.minLiveBytes, c.liveBytes)
}

// takeUnreachable returns the buffers that Go's collector has freed since the last call.
func (c *bufferCollector) takeUnreachable() []buffer.Storage {
	if c.hasGCRun == nil || !c.hasGCRun.Load() {
		return nil
	}
	c.hasGCRun.Store(false)
	c.watchNextGC()
	return c.sweepBuffers()
}

func (c *bufferCollector) sweepBuffers() (unreachable []buffer.Storage) {
	for _, id := range slices.Sorted(maps.Keys(c.live)) {
		if tracked := c.live[id]; tracked.pointer.Value() == nil {
			unreachable = append(unreachable, tracked.storage)
			c.removeBuffer(tracked.storage)
		}
	}
	return unreachable
}
