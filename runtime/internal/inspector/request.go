// Package inspector plans the parts of a launch that depend on buffer contents: the rows that indirect accesses
// touch, the communication schedules for those rows, and weighted splits. It caches each result by buffer version.
package inspector

import (
	"sync/atomic"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/scheduler"
)

// Inspector holds the state that the kernels of one rank share.
type Inspector struct {
	topology    comm.Topology
	isDryRun    bool
	workerCount int
	scheduler   *scheduler.Scheduler

	// submission numbers the program's submissions, and lastInspected is the latest that needed an inspection.
	submission, lastInspected int64
	inspectionCount           atomic.Int64
	lastResultID              int64
	// lastScheduleID counts down, so that the IDs of communication schedules differ from those of buffers.
	lastScheduleID kernel.BufferID
	// dependents lists the cache groups that each index buffer belongs to.
	dependents    map[kernel.BufferID][]*cacheGroup
	ghostVersions map[kernel.BufferID]*ghostVersion
	prefixWeights map[kernel.BufferID]*weightCache
	spaceWeights  kernel.BoundedCache[uint64, *grid.Weights]
	// evicted lists the communication schedules whose memory has yet to be released.
	evicted []buffer.Storage
}

// New returns the inspector of a rank. An inspection uses up to workerCount goroutines.
func New(topology comm.Topology, isDryRun bool, workerCount int, s *scheduler.Scheduler) *Inspector {
	return &Inspector{
		topology: topology, isDryRun: isDryRun, workerCount: workerCount, scheduler: s,
		dependents:    map[kernel.BufferID][]*cacheGroup{},
		ghostVersions: map[kernel.BufferID]*ghostVersion{},
		prefixWeights: map[kernel.BufferID]*weightCache{},
	}
}

// BeginSubmission is called once for each of the program's submissions, however many requests it makes.
func (in *Inspector) BeginSubmission() { in.submission++ }

// InspectionCount returns the number of submissions that have needed an inspection. It is safe for concurrent use.
func (in *Inspector) InspectionCount() int64 { return in.inspectionCount.Load() }

// Launch is the inspector's view of a submission.
type Launch struct {
	Parameters access.LaunchParameters
	// Buffers is indexed by kernel parameter.
	Buffers []*buffer.Record
	// Signature is the key of the launch's analysis. MappingKey is the part of it that only the mapper depends on.
	Signature, MappingKey []byte
	// cache persists between the launches of a kernel.
	cache kernelCache
}

// Request is a collective computation on buffer contents that must finish before a submission can become a task.
// The runtime runs it as a host task, waits for it, and then resumes the submission, which finds the result cached.
type Request struct {
	Name  string
	Reads []Read
	// Run receives an array for each of Reads, which is nil where this rank's region is empty.
	Run func(c *collective.Comm, arrays []*grid.Array) error
}

// Read is a buffer, and the region of it that each rank reads.
type Read struct {
	Buffer    *buffer.Record
	GetRegion func(rank int) grid.Region
}

// exchangeLists is a sparse all-to-all. It sends lists[rank] to each rank, unless that list is empty,
// and calls yield with the lists for this rank in the order of their senders.
func exchangeLists[T any](c *collective.Comm, lists [][]T, yield func(sender int, list []T)) error {
	type edge struct{ Sender, Receiver int }
	var edges []edge
	for receiver, list := range lists {
		if len(list) == 0 {
			continue
		}
		edges = append(edges, edge{c.Rank(), receiver})
		if receiver != c.Rank() {
			if err := collective.Send(c, receiver, list); err != nil {
				return err
			}
		}
	}
	edges, err := collective.AllGather(c, edges)
	if err != nil {
		return err
	}
	for _, e := range edges {
		if e.Receiver != c.Rank() {
			continue
		}
		list := lists[c.Rank()]
		if e.Sender != c.Rank() {
			if list, err = collective.Recv[T](c, e.Sender); err != nil {
				return err
			}
		}
		yield(e.Sender, list)
	}
	return nil
}
