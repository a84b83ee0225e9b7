package kernel

import (
	"math/bits"
	"unsafe"

	"github.com/skein/skein/internal/grid"
)

// Ghosts holds the rows of a buffer that a launch uses outside its dense range, packed
// in ascending order. A row is all elements with one index along Lead.
type Ghosts struct {
	RowAxis    int
	DenseRange grid.Box
	// Table is a BuildGhostTable that starts at the row First. Both arrays are nil if there are no ghosts.
	First         int
	Table, Values *grid.Array
}

// ghostPage is the number of rows that one entry of a table's directory covers.
const ghostPage = 1 << 12

// BuildGhostTable returns a table that maps each of rows, which ascend, to its index with no search.
// A directory has, for each page of rows, the offset of its words. The words come
// in pairs: a bit for each of 64 rows, and the count of the rows before them.
func BuildGhostTable(rows []int) []int {
	table := make([]int, (rows[len(rows)-1]-rows[0])/ghostPage+1)
	for number, row := range rows {
		row -= rows[0]
		if table[row/ghostPage] == 0 {
			table[row/ghostPage] = len(table)
			table = append(table, make([]int, 2*ghostPage/64)...)
		}
		pair := table[table[row/ghostPage]+row%ghostPage/64*2:]
		if pair[0] == 0 {
			pair[1] = number
		}
		pair[0] |= 1 << (row % 64)
	}
	return table
}

// find returns the address of an element, or nil if it is not in a ghost row.
func (g *Ghosts) find(p grid.Point) unsafe.Pointer {
	if g.Table == nil {
		return nil
	}
	table, row := unsafe.Slice((*int)(g.Table.Data), g.Table.Box.Len(2)), p[g.RowAxis]-g.First
	if row < 0 || row/ghostPage >= table[0] || table[row/ghostPage] == 0 {
		return nil
	}
	pair := table[table[row/ghostPage]+row%ghostPage/64*2:]
	p[g.RowAxis] = pair[1] + bits.OnesCount(uint(pair[0])&(1<<(row%64)-1))
	if pair[0]>>(row%64)&1 == 0 || !g.Values.Box.Contains(p) {
		return nil
	}
	return g.Values.At(p)
}
