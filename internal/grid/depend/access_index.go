package depend

import (
	"slices"

	"github.com/skein/skein/internal/grid"
)

const blockSize = 32

// accessIndex is a spatial index of the boxes that nodes have accessed. An all-to-all exchange adds thousands of
// entries with spatial locality, so they are grouped into blocks that a search skips by bounding box.
type accessIndex struct {
	tail   grid.Map[ID]
	blocks []block
}

type block struct {
	bounds  grid.Box
	entries grid.Map[ID]
}

func (index *accessIndex) add(box grid.Box, id ID) {
	index.tail = append(index.tail, grid.MapEntry[ID]{Box: box, Value: id})
	if len(index.tail) < blockSize {
		return
	}
	for _, p := range index.tail {
		box = box.BoundingBox(p.Box)
	}
	index.blocks = append(index.blocks, block{box, slices.Clone(index.tail)})
	index.tail = index.tail[:0]
}

// visitOverlapping calls visit for each map whose entries may overlap box.
func (index *accessIndex) visitOverlapping(box *grid.Box, visit func(*grid.Map[ID])) {
	for i := range index.blocks {
		if b := &index.blocks[i]; b.bounds.OverlapsNonEmpty(box) {
			visit(&b.entries)
		}
	}
	visit(&index.tail)
}

func (index *accessIndex) pruneUpTo(horizon ID) {
	for i := range index.blocks {
		index.blocks[i].entries = filterNewer(index.blocks[i].entries, horizon)
	}
	index.removeEmptyBlocks()
	index.tail = filterNewer(index.tail, horizon)
}

func filterNewer(entries grid.Map[ID], horizon ID) grid.Map[ID] {
	kept := entries[:0]
	for i := range entries {
		if entries[i].Value > horizon {
			kept = append(kept, entries[i])
		}
	}
	return kept
}

func (index *accessIndex) removeEmptyBlocks() {
	index.blocks = slices.DeleteFunc(index.blocks, func(b block) bool { return len(b.entries) == 0 })
}
