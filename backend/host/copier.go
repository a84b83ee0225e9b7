package host

import (
	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/grid"
)

// copier is the Runner of copies and fills within host memory.
type copier struct {
	dst, src *grid.Array
	blocks   *grid.Blocks
	cost     costModel
}

func (c *copier) BeginOperation(operation *backend.Operation, blocks *grid.Blocks) error {
	c.blocks = blocks
	c.dst, c.src = &operation.Dst.Array, nil
	if operation.Src != nil {
		c.src = &operation.Src.Array
	}
	return nil
}

func (c *copier) RunBlocks(_, firstBlock, endBlock int) error {
	for block := firstBlock; block < endBlock; block++ {
		c.blocks.ForEachBox(block, func(box grid.Box) { grid.Copy(c.dst, c.src, box) })
	}
	return nil
}

func (c *copier) EndOperation() {}
