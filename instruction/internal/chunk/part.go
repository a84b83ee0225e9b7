// Package chunk describes the parts of a rank's chunk and the regions that each part accesses.
package chunk

import (
	"math"
	"slices"

	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/internal/kernel"
)

// GetAuxiliaryMemory returns the memory for the auxiliary buffers of a use.
func (p *Part) GetAuxiliaryMemory(use int) int {
	if p.UseMemories[use] == memory.StreamedID {
		return p.MemoryID
	}
	return p.UseMemories[use]
}

// Part is the portion of a rank's chunk that runs on one device. It depends only on the shape.
type Part struct {
	Index, DeviceIndex, MemoryID int
	Subrange
	// UseMemories has the memory ID of each use.
	UseMemories []int
	// AllocationBoxes has, by use, the boxes that must each lie in one allocation. Views has each view's box.
	AllocationBoxes []grid.Region
	Views           []grid.Box
	// AccessLimits has, by use, the boxes that its accesses are checked against, if any.
	AccessLimits [][]kernel.Limit
	// OverlapSubranges partitions the part so that the first subrange does not read PendingRegions.
	PendingRegions   []PendingRegion
	OverlapSubranges []Subrange
	// Sparse is set for a launch over points.
	Sparse *SparseLaunch
	// OutOfCore is set if the task exceeds the device's limit.
	OutOfCore *OutOfCorePlan
	// A subchunk covers the reduction blocks [FirstBlock, EndBlock), of BlockItems items each.
	FirstBlock, EndBlock, BlockItems int
}

// Subrange is a range of items with its read and write regions, indexed by use.
type Subrange struct {
	Items       grid.Box
	Read, Write []grid.Region
}

// NewSubrange returns items with the region of each buffer that they read and write.
func NewSubrange(shape *access.LaunchAnalysis, items grid.Box) Subrange {
	regions := make([]grid.Region, 2*len(shape.Buffers))
	s := Subrange{items, regions[:len(shape.Buffers)], regions[len(shape.Buffers):]}
	for i := range shape.Buffers {
		s.Read[i], s.Write[i] = shape.Buffers[i].ComputeRegions(items)
	}
	return s
}

// ComputeAllocationBoxes works out the views of p, and its pieces and limits for some uses.
func (p *Part) ComputeAllocationBoxes(call *kernel.Call, uses []int) {
	shape, spare := call.Shape, math.MaxInt
	for view, v := range shape.Plan.Views {
		p.Views = append(p.Views, shape.ComputeViewBox(view, p.Items))
		if use := shape.FindBuffer(v.Parameter); slices.Contains(uses, use) && !shape.Buffers[use].IsPrivatized {
			p.AllocationBoxes[use].AddBoundingBox(p.Views[view])
		}
	}
	if call.HostFunc == nil {
		spare = call.Variant.CountExtraAllocations()
	}
	for use := range p.AllocationBoxes {
		if !slices.Contains(uses, use) {
			spare -= max(len(p.AllocationBoxes[use])-1, 0)
		}
	}
	for _, use := range uses {
		pieces := &p.AllocationBoxes[use]
		for j, box := range slices.Concat(p.Read[use], p.Write[use]) {
			pieces.AddBoundingBox(box)
			if shape.Buffers[use].NeedsRegionCheck {
				p.AccessLimits[use] = append(p.AccessLimits[use], kernel.Limit{Box: box, Store: j >= len(p.Read[use])})
			}
		}
		for len(*pieces)-1 > spare {
			pieces.AddBoundingBox((*pieces)[0].BoundingBox((*pieces)[1]))
		}
		spare -= max(len(*pieces)-1, 0)
	}
}

// GetOutputMemory returns the memory in which a part leaves what it writes of a use.
func (p *Part) GetOutputMemory(use int) int {
	if p.UseMemories[use] == memory.StreamedID {
		return memory.HostID
	}
	return p.UseMemories[use]
}

// MarkWritten makes p's output memory the only valid copy of each region that p writes.
func (p *Part) MarkWritten(buffers []*memory.BufferState) {
	for use, b := range buffers {
		for _, box := range p.Write[use] {
			b.Valid.Set(box, 1<<p.GetOutputMemory(use))
		}
	}
}

// PendingRegion is a pending transfer, identified by its use index.
type PendingRegion struct {
	Use int
	Box grid.Box
}

// OutOfCorePlan describes how a part runs on a device whose memory limit the task exceeds.
type OutOfCorePlan struct {
	Subchunks            []Part
	SlotCount, SlotBytes int
	// Requests covers the uses that stay resident for all subchunks.
	Requests []memory.ResidencyRequest
}

// SparseLaunch is the state of a part that runs over a sparse index set.
type SparseLaunch struct {
	Points *space.Set
	// SpansKey is the span table's cache key. RunKeys has each slot's run table key, or "".
	SpansKey string
	RunKeys  []string
	// Tables has the spans and then the runs, for the launch in progress.
	Tables []*memory.AuxiliaryBuffer
}

// GetLaunchRange returns the index range of the launches of p.
func (p *Part) GetLaunchRange() grid.Box {
	if p.Sparse == nil {
		return p.Items
	}
	// A reduction needs one block even if the index set is empty.
	return grid.NewBox1D(0, max(p.Sparse.Points.Len(), 1))
}

// ComputeStorageHull returns the hull of what a part touches of the buffers with the layout of a slot.
func (p *Part) ComputeStorageHull(shape *access.LaunchAnalysis, slot int) (hull grid.Box) {
	for i := range shape.Buffers {
		if u := &shape.Buffers[i]; shape.Plan.LayoutGroups[u.Parameter] == slot+1 {
			hull = hull.BoundingBox(u.ComputeAccumulatorBox(p.Items))
		}
	}
	return hull
}

// NewSubchunk returns p restricted to items. Uses that are not streamed keep the regions of p.
func (p *Part) NewSubchunk(call *kernel.Call, items grid.Box) Part {
	piece := *p
	piece.Subrange = Subrange{items, slices.Clone(p.Read), slices.Clone(p.Write)}
	piece.AllocationBoxes = slices.Clone(p.AllocationBoxes)
	piece.Views = nil
	var uses []int
	for use, memoryID := range p.UseMemories {
		if memoryID == memory.StreamedID {
			piece.Read[use], piece.Write[use] = call.Shape.Buffers[use].ComputeRegions(items)
			piece.AllocationBoxes[use] = nil
			uses = append(uses, use)
		}
	}
	piece.ComputeAllocationBoxes(call, uses)
	return piece
}

// CollectRequests merges the allocation boxes of the selected parts, for each use and each memory with a limit.
func CollectRequests(limits []memory.Limit, parts []Part,
	counts func(*Part) bool) (requests []memory.ResidencyRequest) {
	for i := range parts {
		for use, memoryID := range parts[i].UseMemories {
			if memoryID == memory.StreamedID || limits[memoryID].MaxBytes == 0 || !counts(&parts[i]) {
				continue
			}
			j := slices.IndexFunc(requests, func(c memory.ResidencyRequest) bool {
				return c.Use == use && c.MemoryID == memoryID
			})
			if j < 0 {
				j = len(requests)
				requests = append(requests, memory.ResidencyRequest{Use: use, MemoryID: memoryID})
			}
			for _, box := range parts[i].AllocationBoxes[use] {
				requests[j].Boxes.AddBoundingBox(box)
			}
		}
	}
	return requests
}
