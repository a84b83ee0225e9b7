package outofcore

import (
	"cmp"
	"slices"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

const (
	// pipelineDepth is the number of slots: one subchunk is uploaded and one downloaded while a third runs.
	pipelineDepth = 3
	maxSubchunks  = 1 << 14
	alignment     = 256
)

// planner plans a stream.
type planner struct {
	pipeline *Pipeline
	call     *kernel.Call
	part     *chunk.Part
	buffers  []*memory.BufferState
	// Subchunk sizes are multiples of unit. If blockItems is set, subchunks consist of whole reduction blocks.
	unit       grid.Point
	blockItems int
	// fixed marks the uses whose regions cannot be restricted to a subchunk.
	fixed []bool
}

// PlanParts assigns an OutOfCorePlan to each of parts whose device needs more memory than its limit.
func (pipeline *Pipeline) PlanParts(call *kernel.Call, parts []chunk.Part, buffers []*memory.BufferState) {
	needs := make([]int64, len(pipeline.Memory.Memories))
	for _, c := range chunk.CollectRequests(pipeline.Memory.Limits, parts, func(*chunk.Part) bool { return true }) {
		needs[c.MemoryID] += int64(c.Boxes.Volume() * buffers[c.Use].ElemSize)
	}
	for i := range parts {
		p := &parts[i]
		limit := pipeline.Memory.Limits[p.MemoryID].MaxBytes
		if needs[p.MemoryID] <= limit {
			continue
		}
		requested := slices.Clone(p.UseMemories)
		c := planner{pipeline: pipeline, call: call, part: p, buffers: buffers, fixed: make([]bool, len(buffers))}
		c.findUnit()
		for p.OutOfCore == nil {
			copy(p.UseMemories, requested)
			p.OutOfCore = c.buildPlan(int(limit))
		}
		p.OutOfCore.Requests = chunk.CollectRequests(pipeline.Memory.Limits, parts, func(other *chunk.Part) bool {
			return other == p
		})
		for use, memoryID := range p.UseMemories {
			if memoryID == pipeline.Memory.StagingID && requested[use] != pipeline.Memory.StagingID {
				pipeline.Memory.Spills = append(pipeline.Memory.Spills, instruction.Spill{
					Task:   call.Name,
					Buffer: buffers[use].ID,
					Bytes:  c.countUseBytes(p, use),
					Device: pipeline.Memory.Memories[p.MemoryID].Name(),
					Limit:  limit,
				})
			}
		}
	}
}

func (c *planner) findUnit() {
	items := c.part.Items
	for axis := range grid.Axes {
		c.unit[axis] = items.Len(axis)
		if c.call.Shape.Splittable[axis] && c.call.HostFunc == nil && c.part.Sparse == nil {
			c.unit[axis] = 1
		}
	}
	if len(c.call.Reductions) == 0 || c.part.Sparse != nil {
		return
	}
	blocks, height := kernel.ReductionBlocks(items), items.Len(1)
	least := grid.Point{1, blocks.Rows, blocks.Cols}
	if items.Len(0) > 1 && height%blocks.Rows != 0 {
		// Blocks span planes, so a subchunk must end on both a block boundary and a plane boundary.
		for least[1] = height; least[0]*height%blocks.Rows != 0; {
			least[0]++
		}
	}
	for axis := range grid.Axes {
		c.unit[axis] = min(max(c.unit[axis], least[axis]), items.Len(axis))
	}
	c.blockItems = blocks.Rows * blocks.Cols
}

// buildPlan returns a plan that fits in capacity bytes, or nil if it marked another use as fixed and must be rerun.
func (c *planner) buildPlan(capacity int) *chunk.OutOfCorePlan {
	p := c.part
	capacity -= c.selectResidentUses(capacity)
	for slices.Contains(p.UseMemories, memory.StreamedID) {
		s, largest := c.splitPart(capacity)
		for i := range s.Subchunks {
			for use, memoryID := range p.UseMemories {
				if memoryID == memory.StreamedID && !c.call.Shape.Buffers[use].SupportsSubchunks(s.Subchunks[i].Items) {
					c.fixed[use] = true
					return nil
				}
			}
		}
		if s.SlotBytes <= capacity {
			s.SlotCount = min(pipelineDepth, len(s.Subchunks), capacity/max(s.SlotBytes, 1))
			return s
		}
		largestUse := slices.MaxFunc(c.listUses(memory.StreamedID), func(a, b int) int {
			return cmp.Compare(c.countUseBytes(largest, a), c.countUseBytes(largest, b))
		})
		p.UseMemories[largestUse] = c.pipeline.Memory.StagingID
	}
	return &chunk.OutOfCorePlan{Subchunks: []chunk.Part{*p}}
}

func (c *planner) listUses(memoryID int) (uses []int) {
	for use := range c.part.UseMemories {
		if c.part.UseMemories[use] == memoryID {
			uses = append(uses, use)
		}
	}
	return uses
}

// selectResidentUses keeps on the device, smallest first, the uses of which a minimal slice needs more than half, and
// returns their bytes. The other uses are streamed if possible.
func (c *planner) selectResidentUses(capacity int) (residentBytes int) {
	p := c.part
	uses := c.listUses(p.MemoryID)
	slices.SortStableFunc(uses, func(a, b int) int { return cmp.Compare(c.countUseBytes(p, a), c.countUseBytes(p, b)) })
	for _, use := range uses {
		c.fixed[use] = c.fixed[use] || !c.call.Shape.Buffers[use].SupportsSubchunks(p.Items) || c.unit == getSize(p.Items)
		if !c.fixed[use] {
			p.UseMemories[use] = memory.StreamedID
		}
	}
	thin := getSize(p.Items)
	for axis := range grid.Axes {
		if c.unit[axis] < thin[axis] {
			thin[axis] = c.unit[axis]
			break
		}
	}
	if slices.Contains(p.UseMemories, memory.StreamedID) {
		capacity -= capacity / 4
	}
	slice := c.sampleSubchunk(thin)
	for _, use := range uses {
		switch bytes := c.countUseBytes(p, use); {
		case 2*c.countUseBytes(&slice, use) > bytes && residentBytes+bytes <= capacity:
			p.UseMemories[use] = p.MemoryID
			residentBytes = residentBytes + bytes
		case c.fixed[use] && bytes > 0:
			p.UseMemories[use] = c.pipeline.Memory.StagingID
		}
	}
	return residentBytes
}

// splitPart halves the subchunk size until a slot fits the target size or halving no longer reduces it.
func (c *planner) splitPart(capacity int) (s *chunk.OutOfCorePlan, largest *chunk.Part) {
	size, total := getSize(c.part.Items), c.countSlotBytes(c.part)
	// Small subchunks keep the pipeline full, and large ones amortize the launch overhead.
	target := min(max(total/64, 1<<20), 32<<20)
	target = min(max(target, total/(maxSubchunks/4)), capacity/pipelineDepth)
	for {
		smaller, bytes := c.halveSize(size)
		if smaller == size || bytes <= target {
			s, largest = c.buildSubchunks(size)
			if smaller == size || s.SlotBytes <= max(target, capacity/pipelineDepth) {
				return s, largest
			}
		}
		size = smaller
	}
}

// halveSize returns the next smaller size, if there is one, and the bytes for the given size. It prefers the earlier
// axes, whose slices are contiguous.
func (c *planner) halveSize(size grid.Point) (best grid.Point, bytes int) {
	cost := func(size grid.Point) int {
		piece := c.sampleSubchunk(size)
		return c.countSlotBytes(&piece)
	}
	best = size
	bytes = cost(size)
	for axis, least := 0, bytes; axis < grid.Axes; axis++ {
		half := size
		half[axis] = min(grid.CeilDiv(size[axis], 2*c.unit[axis])*c.unit[axis], size[axis])
		if half != size && c.getSubchunkGrid(half).Volume() <= maxSubchunks {
			if halved := cost(half); halved < least-least/8 {
				best = half
				least = halved
			}
		}
		if c.blockItems > 0 && size[axis] > 1 {
			break
		}
	}
	return best, bytes
}

func getSize(box grid.Box) grid.Point { return grid.Point{box.Len(0), box.Len(1), box.Len(2)} }

func (c *planner) getSubchunkGrid(size grid.Point) (positions grid.Box) {
	for axis := range grid.Axes {
		positions.Max[axis] = grid.CeilDiv(c.part.Items.Len(axis), size[axis])
	}
	return positions
}

// sampleSubchunk returns a whole piece from the middle.
func (c *planner) sampleSubchunk(size grid.Point) chunk.Part {
	positions := c.getSubchunkGrid(size).Max
	return c.buildSubchunk(size, grid.Point{(positions[0] - 1) / 2, (positions[1] - 1) / 2, (positions[2] - 1) / 2})
}

func (c *planner) buildSubchunks(size grid.Point) (s *chunk.OutOfCorePlan, largest *chunk.Part) {
	s = &chunk.OutOfCorePlan{Subchunks: make([]chunk.Part, 0, c.getSubchunkGrid(size).Volume())}
	blocks := 0
	for position := range c.getSubchunkGrid(size).Points {
		s.Subchunks = append(s.Subchunks, c.buildSubchunk(size, position))
		p := &s.Subchunks[len(s.Subchunks)-1]
		if bytes := c.countSlotBytes(p); bytes >= s.SlotBytes {
			s.SlotBytes = bytes
			largest = p
		}
		if c.blockItems > 0 {
			p.BlockItems = c.blockItems
			p.FirstBlock = blocks
			blocks += grid.NewBlocks(p.Items, c.blockItems).Count
			p.EndBlock = blocks
		}
	}
	return s, largest
}

func (c *planner) buildSubchunk(size, position grid.Point) chunk.Part {
	items := c.part.Items
	for axis := range grid.Axes {
		lo := items.Min[axis] + position[axis]*size[axis]
		items = items.Slice(axis, lo, min(lo+size[axis], items.Max[axis]))
	}
	return c.part.NewSubchunk(c.call, items)
}

func (c *planner) countUseBytes(p *chunk.Part, use int) int {
	return p.AllocationBoxes[use].Volume() * c.buffers[use].ElemSize
}

func (c *planner) countSlotBytes(p *chunk.Part) (bytes int) {
	for _, use := range c.listUses(memory.StreamedID) {
		for _, box := range p.AllocationBoxes[use] {
			bytes += alignBytes(box.Volume() * c.buffers[use].ElemSize)
		}
	}
	return bytes
}

func alignBytes(bytes int) int { return grid.CeilDiv(bytes, alignment) * alignment }
