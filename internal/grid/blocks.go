package grid

// Blocks partitions Box into blocks of Rows × Cols points, indexed in row-major order. Axes 0 and 1 are flattened into
// one row axis, so a block can span several planes.
type Blocks struct {
	Box        Box
	Rows, Cols int
	// CountPerRow is the number of blocks along axis 2, and Count is the total number of blocks.
	CountPerRow, Count int
}

// NewBlocks partitions the non-empty box into blocks of about size points each.
func NewBlocks(box Box, size int) Blocks {
	width := box.Len(2)
	rows := box.Len(0) * box.Len(1)
	if size >= width*rows {
		return Blocks{Box: box, Rows: rows, Cols: width, CountPerRow: 1, Count: 1}
	}
	cols := min(width, size)
	return NewBlocksWithShape(box, size/cols, cols)
}

// NewBlocksWithShape partitions the non-empty box into blocks of rows × cols points.
func NewBlocksWithShape(box Box, rows, cols int) Blocks {
	countPerRow := CeilDiv(box.Len(2), cols)
	count := countPerRow * CeilDiv(box.Len(0)*box.Len(1), rows)
	return Blocks{Box: box, Rows: rows, Cols: cols, CountPerRow: countPerRow, Count: count}
}

// ForEachBox calls yield with one box for each plane that the block with index block intersects.
func (b *Blocks) ForEachBox(block int, yield func(Box)) {
	height := b.Box.Len(1)
	x := b.Box.Min[2] + block%b.CountPerRow*b.Cols
	columns := b.Box.Slice(2, x, min(x+b.Cols, b.Box.Max[2]))
	row := block / b.CountPerRow * b.Rows
	for end := min(row+b.Rows, height*b.Box.Len(0)); row < end; {
		z, y := b.Box.Min[0]+row/height, row%height
		n := min(end-row, height-y)
		y += b.Box.Min[1]
		yield(columns.Slice(0, z, z+1).Slice(1, y, y+n))
		row += n
	}
}
