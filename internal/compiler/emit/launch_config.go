package emit

import (
	"github.com/skein/skein/internal/compiler/passes"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// gridLimit is the most blocks that one CUDA launch can have along z, y and x.
// SYCL cannot query them, and on NVIDIA's GPUs has the same limits.
var gridLimit = grid.Point{65535, 65535, 1<<31 - 1}

// ForEachGrid calls run for each grid of threads that a launch takes in CUDA or SYCL, after
// setting the header's Interior, Blocks and FirstBlock for it. No grid has over maxBlocks blocks.
func ForEachGrid(l *kernel.Launch, header *Header, maxBlocks int, run func(blocks, threads grid.Point) error) error {
	if len(l.Partials) > 0 {
		return forEachReductionGrid(l, header, maxBlocks, run)
	}
	threads, tile := computeBlockShape(l)
	var gridExtent, launches grid.Point
	for a := grid.Axes - 1; a >= 0; a-- {
		blockCount := min(gridLimit[a], maxBlocks, grid.CeilDiv(l.Chunk.Len(a), tile[a]))
		maxBlocks /= blockCount
		gridExtent[a] = tile[a] * blockCount
		launches[a] = grid.CeilDiv(l.Chunk.Len(a), gridExtent[a])
	}
	for position := range grid.NewBoxFromSize(launches).Points {
		part := &header.Blocks.Box
		var blocks grid.Point
		for a := range grid.Axes {
			part.Min[a] = l.Chunk.Min[a] + position[a]*gridExtent[a]
			part.Max[a] = min(part.Min[a]+gridExtent[a], l.Chunk.Max[a])
			blocks[a] = grid.CeilDiv(part.Len(a), tile[a])
		}
		header.Interior = l.Interior.Intersect(*part)
		if err := run(blocks, threads); err != nil {
			return err
		}
	}
	return nil
}

func forEachReductionGrid(
	l *kernel.Launch,
	header *Header,
	maxBlocks int,
	run func(blocks, threads grid.Point) error,
) error {
	const warpsPerBlock = Threads / kernel.Lanes
	header.Interior, header.Blocks = l.Interior, l.ReductionBlocks()
	for header.FirstBlock = 0; header.FirstBlock < header.Blocks.Count; {
		blockCount := min(grid.CeilDiv(header.Blocks.Count-header.FirstBlock, warpsPerBlock), maxBlocks)
		if err := run(grid.Point{1, 1, blockCount}, grid.Point{1, warpsPerBlock, kernel.Lanes}); err != nil {
			return err
		}
		header.FirstBlock += blockCount * warpsPerBlock
	}
	return nil
}

// computeBlockShape returns the threads of a block, and the items that they cover.
func computeBlockShape(l *kernel.Launch) (threads, tile grid.Point) {
	s := passes.ChooseSchedule(l.Variant, CUDA)
	items := s.ItemsPerThread
	if l.Variant.Plan.HasParallelWorkGroups {
		return grid.Point{1, 1, s.ThreadsPerBlock}, grid.Point{1, 1, 1}
	} else if l.Variant.ItemDims() == 1 {
		return grid.Point{1, 1, Threads}, grid.Point{1, 1, Threads * items}
	}
	width := Threads
	for width/2 >= l.Chunk.Len(2) {
		width /= 2
	}
	return grid.Point{1, Threads / width, width}, grid.Point{1, Threads / width * items, width}
}
