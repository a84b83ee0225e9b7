package indirect

import (
	"cmp"
	"math/bits"

	"github.com/skein/skein/internal/compiler/affine"
	"github.com/skein/skein/internal/grid"
)

// rowSet is a paged bit set of row indices. Pages are allocated on first use.
type rowSet []*[rowsPerPage / 64]uint64

const rowsPerPage = 1 << 15

func newRowSet(rowCount int) rowSet { return make(rowSet, grid.CeilDiv(rowCount, rowsPerPage)) }

// getWord returns the word that contains the bit for row, allocating its page if necessary.
func (s rowSet) getWord(row uint) *uint64 {
	page := &s[row/rowsPerPage]
	if *page == nil {
		*page = new([rowsPerPage / 64]uint64)
	}
	return &(*page)[row%rowsPerPage/64]
}

// addRange adds the rows [lo, hi).
func (s rowSet) addRange(lo, hi int) {
	for lo < hi {
		count := min(hi-lo, 64-lo%64)
		*s.getWord(uint(lo)) |= (1<<count - 1) << (lo % 64)
		lo += count
	}
}

// addSet adds the rows of other to s, and takes ownership of its pages.
func (s rowSet) addSet(other rowSet) {
	for i, page := range other {
		if s[i] == nil || page == nil {
			s[i] = cmp.Or(s[i], page)
			continue
		}
		for j, word := range page {
			s[i][j] |= word
		}
	}
}

// forEachRange yields disjoint ranges [lo, hi) that cover s, in ascending order. Ranges may be adjacent.
func (s rowSet) forEachRange(yield func(lo, hi int) bool) {
	for i, page := range s {
		for j := 0; page != nil && j < len(page); j++ {
			row := i*rowsPerPage + j*64
			for word := page[j]; word != 0; {
				gap := bits.TrailingZeros64(word)
				length := bits.TrailingZeros64(^(word >> gap))
				if !yield(row+gap, row+gap+length) {
					return
				}
				word = word >> gap >> length
				row += gap + length
			}
		}
	}
}

// newRowBox returns the box that is [lo, hi) on rowAxis and unbounded on the other axes.
func newRowBox(rowAxis, lo, hi int) grid.Box {
	return grid.NewBoxFromSize(grid.Point{affine.Inf, affine.Inf, affine.Inf}).Slice(rowAxis, lo, hi)
}

// computeRequirement divides s into a dense range and ghost rows. The dense range is the maximum-sum interval when a
// row of s scores 1 and any other row scores -8, so at most 1/8 of the transferred rows are unused. The dense range is
// the whole extent of s if allowsGhosts is false, or if the other rows are so dense that packing would cost more.
func (s rowSet) computeRequirement(rowAxis int, allowsGhosts bool) RowRequirement {
	const unusedRowCost, maxGhostDensity = 8, 0.6
	var extent, best, current struct{ lo, hi int }
	var rowCount, score, bestScore int
	for lo, hi := range s.forEachRange {
		if rowCount == 0 {
			extent.lo = lo
		}
		extent.hi = hi
		rowCount += hi - lo
		score -= unusedRowCost * (lo - current.hi)
		if score <= 0 {
			current.lo = lo
			score = 0
		}
		current.hi = hi
		score += hi - lo
		if score > bestScore {
			best = current
			bestScore = score
		}
	}
	denseLength := best.hi - best.lo
	ghostCount := rowCount - (bestScore+unusedRowCost*denseLength)/(unusedRowCost+1)
	outerLength := extent.hi - extent.lo - denseLength
	if !allowsGhosts || float64(ghostCount) >= maxGhostDensity*float64(outerLength) {
		return RowRequirement{DenseRange: newRowBox(rowAxis, extent.lo, extent.hi)}
	}
	ghostRows := make([]int, 0, ghostCount)
	for lo, hi := range s.forEachRange {
		if lo < best.lo || lo >= best.hi {
			for row := lo; row < hi; row++ {
				ghostRows = append(ghostRows, row)
			}
		}
	}
	return RowRequirement{DenseRange: newRowBox(rowAxis, best.lo, best.hi), GhostRows: ghostRows}
}
