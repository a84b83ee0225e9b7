// Package metrics defines the counters of a rank, and publishes them in Prometheus's formats.
package metrics

// Stats holds the counters of a rank.
type Stats struct {
	// KernelLaunches counts launches on devices. One submission may make several.
	KernelLaunches int64
	// FusedLaunches, TiledLaunches and GraphedLaunches count the launches that ran
	// within a fused kernel, a temporal tile and a CUDA graph.
	FusedLaunches, TiledLaunches, GraphedLaunches int64
	// ReplayedTasks counts the tasks whose instructions were copied from an earlier iteration of their loop.
	ReplayedTasks int64
	// Inspections counts the submissions for which index buffers were inspected.
	Inspections int64
	// SentMessages and SentBytes count the data of buffers, reductions and barriers that was sent to other ranks.
	SentMessages, SentBytes int64
	// Copies and CopiedBytes count the copies between memories that have been scheduled,
	// and Evictions the allocations that were freed to stay under a memory cap.
	Copies, CopiedBytes, Evictions int64
	// AllocatedBytes is the memory that the scheduled work holds, and
	// PeakAllocatedBytes the sum of the peaks of all memories.
	AllocatedBytes, PeakAllocatedBytes int64
	// PeakDeviceBytes is the highest peak of any one device.
	PeakDeviceBytes int64
}
