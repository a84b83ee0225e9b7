package grid

import (
	"encoding/binary"
	"sort"
)

// SplitPoints encodes the start index of each chunk of an uneven split, followed by the end of the last chunk, as
// little-endian uint64 values. It is a string so that Split is comparable.
type SplitPoints string

func (c SplitPoints) getPoint(i int) int {
	return int(binary.LittleEndian.Uint64([]byte(c[8*i : 8*i+8])))
}

// findChunk returns the coordinate of the chunk that contains index.
func (c SplitPoints) findChunk(index int) int {
	return sort.Search(len(c)/8-2, func(i int) bool { return c.getPoint(i+1) > index })
}

// NewSplitAt splits box along axis at positions, which must be ascending and inside box. Chunks may be empty.
func NewSplitAt(box Box, axis int, positions []int) Split {
	s := Split{Box: box, Parts: Point{1, 1, 1}, Grain: Point{1, 1, 1}}
	if len(positions) == 0 {
		return s
	}
	splitPoints := binary.LittleEndian.AppendUint64(nil, uint64(box.Min[axis]))
	for _, position := range positions {
		splitPoints = binary.LittleEndian.AppendUint64(splitPoints, uint64(position))
	}
	s.Parts[axis] = len(positions) + 1
	s.SplitPoints = SplitPoints(binary.LittleEndian.AppendUint64(splitPoints, uint64(box.Max[axis])))
	return s
}

// Weights describes the distribution of a range's work along Axis.
type Weights struct {
	// ID identifies these weights within a run.
	ID   int64
	Axis int
	// Quantiles are indices from the start of the range to its end, with equal work between consecutive entries.
	Quantiles []int
}

// CountQuantiles returns the number of quantile intervals to compute. It is a multiple of ranks, and large enough for
// each rank to subdivide its intervals among its devices.
func CountQuantiles(ranks int) int { return ranks * min(max(61440/ranks, 4), 240) }

// FindSplitPoint returns the index along Axis that has fraction of the work of items before it. items must lie within
// the range of Quantiles. The result is a multiple of grain from the start of items, or the end of items.
func (w *Weights) FindSplitPoint(items Box, fraction float64, grain int) int {
	lo, hi := items.Min[w.Axis], items.Max[w.Axis]
	first := 0
	last := len(w.Quantiles) - 1
	if lo > w.Quantiles[first] {
		first = sort.SearchInts(w.Quantiles, lo+1) - 1
	}
	if hi < w.Quantiles[last] {
		last = sort.SearchInts(w.Quantiles, hi)
	}
	quantile := w.Quantiles[first+int(fraction*float64(last-first)+0.5)]
	grain = max(grain, 1)
	return min(lo+max(quantile-lo+grain/2, 0)/grain*grain, hi)
}

// Split partitions items into count chunks of approximately equal work.
func (w *Weights) Split(items Box, count, grain int) Split {
	positions := make([]int, count-1)
	for i := range positions {
		positions[i] = w.FindSplitPoint(items, float64(i+1)/float64(count), grain)
	}
	return NewSplitAt(items, w.Axis, positions)
}
