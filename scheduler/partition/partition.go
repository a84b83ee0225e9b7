// Package partition splits the range of a launch over ranks, and the local rank's chunks over its devices.
// The split over ranks is deterministic, so all ranks compute it without communication.
package partition

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/grid"
)

// Partition is the split of a range over all ranks and over the local rank's devices.
type Partition struct {
	// Split assigns chunks to ranks.
	Split grid.Split
	// Chunks contains the local rank's chunks: at most one, unless the distribution is block-cyclic.
	Chunks []grid.Box
	// Chunk is the bounding box of Chunks.
	Chunk grid.Box
	// DeviceChunks is the subdivision of Chunks over the local devices.
	DeviceChunks []DeviceChunk
}

// DeviceChunk is a box of items that the local device with index Device executes.
type DeviceChunk struct {
	Device int
	Items  grid.Box
}

// Constraints contains the restrictions that a launch's memory accesses impose on its partition.
type Constraints struct {
	// Splittable is set for each axis along which chunks write disjoint regions.
	Splittable [grid.Axes]bool
	// OneChunkPerRank disables a block-cyclic distribution over ranks.
	OneChunkPerRank bool
}

// SplitRange partitions items according to policy and constraints.
func SplitRange(items grid.Box, policy *Policy, constraints Constraints) (Partition, error) {
	s := splitter{grain: policy.Grain, weights: policy.Weights}
	for axis, splittable := range constraints.Splittable {
		s.splittable[axis] = splittable && !policy.UnsplitAxes[axis]
	}
	decision := policy.Decision
	if decision == nil {
		decision = &MappingDecision{}
		for device := range policy.Devices {
			decision.Devices = append(decision.Devices, device)
		}
	}
	overRanks := decision.OverRanks
	if constraints.OneChunkPerRank {
		overRanks.Rounds = 1
	}
	p := Partition{Split: s.distributeItems(items, policy.Ranks, overRanks)}
	p.Split.First = policy.FirstRank
	if policy.RequiresAllRanks && p.Split.Count() < policy.Ranks {
		return p, fmt.Errorf("collective task has overlapping write regions: its range splits into %d chunk(s), "+
			"expected %d (one per rank); declare the write with a mapper such as EvenSplit",
			p.Split.Count(), policy.Ranks)
	}
	p.Split.ForEachChunk(policy.Rank, func(chunk grid.Box) {
		p.Chunk = p.Chunk.BoundingBox(chunk)
		p.Chunks = append(p.Chunks, chunk)
		p.DeviceChunks = s.appendDeviceChunks(p.DeviceChunks, chunk, decision, max(policy.Oversubscribe, 1))
	})
	return p, nil
}

// appendDeviceChunks splits chunk over decision.Devices, and each device's slices into up to blockCount blocks.
func (s *splitter) appendDeviceChunks(
	result []DeviceChunk, chunk grid.Box, decision *MappingDecision, blockCount int,
) []DeviceChunk {
	overDevices := s.distributeItems(chunk, len(decision.Devices), decision.OverDevices)
	if weights := decision.OverDevices.Weights; weights != nil && overDevices.Count() == 1 {
		overDevices.First = slices.Index(weights, slices.Max(weights))
	}
	for owner, device := range decision.Devices {
		overDevices.ForEachChunk(owner, func(slice grid.Box) {
			blocks := s.splitIntoBlocks(slice, blockCount)
			for i := range blocks.Count() {
				blocks.ForEachChunk(i, func(items grid.Box) { result = append(result, DeviceChunk{device, items}) })
			}
		})
	}
	return result
}

// ExpandChunk returns a copy of p whose local chunk is expanded, a box that contains p.Chunk. Device chunks on a face
// of p.Chunk extend to the same face of expanded. Split, and therefore ownership, is unchanged.
func (p Partition) ExpandChunk(expanded grid.Box) Partition {
	result := Partition{Split: p.Split, Chunk: expanded, DeviceChunks: slices.Clone(p.DeviceChunks)}
	if len(p.Chunks) > 0 {
		result.Chunks = []grid.Box{expanded}
	}
	for i := range result.DeviceChunks {
		items := &result.DeviceChunks[i].Items
		for axis := range grid.Axes {
			if items.Min[axis] == p.Chunk.Min[axis] {
				items.Min[axis] = expanded.Min[axis]
			}
			if items.Max[axis] == p.Chunk.Max[axis] {
				items.Max[axis] = expanded.Max[axis]
			}
		}
	}
	return result
}
