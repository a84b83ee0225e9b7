package runtime

import (
	"sync/atomic"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/runtime/metrics"
	"github.com/skein/skein/scheduler"
)

// counters is a copy of the scheduler's counters that any goroutine may read.
type counters struct {
	allocatedBytes, peakBytes, peakDeviceBytes    atomic.Int64
	copies, copiedBytes, evictions, replayedTasks atomic.Int64
}

// copyFrom stores only values that have changed, since atomic stores are slow.
// Unless isExact is set, the count of replayed tasks may lag by 64.
func (c *counters) copyFrom(s *scheduler.Scheduler, isExact bool) {
	var total instruction.Usage
	for _, memory := range s.Instructions.Usage {
		total.Bytes += memory.Bytes
		total.Peak += memory.Peak
	}
	if total.Bytes != c.allocatedBytes.Load() || total.Peak != c.peakBytes.Load() {
		c.allocatedBytes.Store(total.Bytes)
		c.peakBytes.Store(total.Peak)
		for _, device := range s.Instructions.Usage[1:] {
			c.peakDeviceBytes.Store(max(c.peakDeviceBytes.Load(), device.Peak))
		}
	}
	if moves := &s.Instructions.TransferStats; moves.Copies != c.copies.Load() || moves.Evictions != c.evictions.Load() {
		c.copies.Store(moves.Copies)
		c.copiedBytes.Store(moves.CopiedBytes)
		c.evictions.Store(moves.Evictions)
	}
	if isExact || s.Replayed-c.replayedTasks.Load() > 64 {
		c.replayedTasks.Store(s.Replayed)
	}
}

// Stats returns the rank's counters. It is safe for concurrent use.
func (q *Queue) Stats() metrics.Stats {
	executed := q.executor.Counts()
	stats := metrics.Stats{
		KernelLaunches:     executed.Launches,
		SentMessages:       executed.Messages,
		SentBytes:          executed.SentBytes,
		Inspections:        q.inspector.InspectionCount(),
		ReplayedTasks:      q.counters.replayedTasks.Load(),
		AllocatedBytes:     q.counters.allocatedBytes.Load(),
		PeakAllocatedBytes: q.counters.peakBytes.Load(),
		PeakDeviceBytes:    q.counters.peakDeviceBytes.Load(),
		Copies:             q.counters.copies.Load(),
		CopiedBytes:        q.counters.copiedBytes.Load(),
		Evictions:          q.counters.evictions.Load(),
	}
	stats.FusedLaunches, stats.TiledLaunches, stats.GraphedLaunches = backend.SumCounters(q.devices.Devices)
	return stats
}
