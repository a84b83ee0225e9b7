package parallelfile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skein/skein/collective"
)

// bounds is the range [start, end) of the file that covers one part of a rank.
type bounds struct {
	rank       int
	start, end int64
	// firstRound is the number of blocks in the rank's earlier parts, so that no two parts share a round.
	firstRound int64
}

// gatherBounds returns the bounds of the non-empty parts of all ranks, ordered by rank.
func gatherBounds(c *collective.Comm, parts []Part, blockSize, fileSize int64) ([]bounds, error) {
	var ownBounds []bounds
	var blockCount int64
	for _, part := range parts {
		if part.Start >= part.End {
			continue
		}
		if part.Start < 0 || part.End > fileSize {
			return nil, fmt.Errorf("the part [%d, %d) lies outside the file's %d bytes", part.Start, part.End, fileSize)
		}
		ownBounds = append(ownBounds, bounds{c.Rank(), part.Start, part.End, blockCount})
		blockCount += (part.End-1)/blockSize - part.Start/blockSize + 1
	}
	return collective.AllGather(c, ownBounds)
}

// assignment says which rank writes a block, and when.
type assignment struct {
	start, end int64
	owner      int
	// round orders the blocks alike on all ranks. An owner has about one block in each.
	round int64
	// senders are the other ranks that may have bytes of the block. Only the owner lists them.
	senders []int
}

// assignBlocks returns, ordered by round and offset, the assignments of the blocks that
// overlap the parts of rank. allBounds is from gatherBounds.
//
// A block's owner is the rank whose part covers most of it, so a rank with contiguous data
// sends only the two ends. Ranks whose parts are interleaved own their blocks round-robin.
func assignBlocks(allBounds []bounds, rank int, blockSize, fileSize int64) (assignments []assignment) {
	var assignedEnd int64
	for _, own := range selectOwnBounds(allBounds, rank) {
		start, end := max(own.start/blockSize*blockSize, assignedEnd), (own.end+blockSize-1)/blockSize*blockSize
		assignedEnd = max(assignedEnd, end)
		nearby := slices.DeleteFunc(slices.Clone(allBounds), func(b bounds) bool { return b.end <= start || b.start >= end })
		var candidates []bounds
		for ; start < end; start += blockSize {
			a := assignment{start: start, end: min(start+blockSize, fileSize)}
			candidates = appendLargestOverlaps(candidates[:0], nearby, a.start, a.end)
			candidateCount := int64(len(candidates))
			owner := candidates[start/blockSize%candidateCount]
			a.owner, a.round = owner.rank, owner.firstRound+(start/blockSize-owner.start/blockSize)/candidateCount
			for _, b := range nearby {
				if a.owner == rank && b.rank != rank && b.start < a.end && b.end > a.start {
					a.senders = append(a.senders, b.rank)
				}
			}
			a.senders = slices.Compact(a.senders)
			assignments = append(assignments, a)
		}
	}
	slices.SortStableFunc(assignments, func(a, b assignment) int { return cmp.Compare(a.round, b.round) })
	return assignments
}

// selectOwnBounds returns the bounds of rank, ordered by start.
func selectOwnBounds(allBounds []bounds, rank int) []bounds {
	own := slices.DeleteFunc(slices.Clone(allBounds), func(b bounds) bool { return b.rank != rank })
	slices.SortFunc(own, func(a, b bounds) int { return cmp.Compare(a.start, b.start) })
	return own
}

// appendLargestOverlaps appends to an empty slice the bounds that cover most of [start, end).
func appendLargestOverlaps(largest, allBounds []bounds, start, end int64) []bounds {
	maxOverlap := int64(1)
	for _, b := range allBounds {
		overlap := min(b.end, end) - max(b.start, start)
		if overlap > maxOverlap {
			largest, maxOverlap = largest[:0], overlap
		}
		if overlap == maxOverlap {
			largest = append(largest, b)
		}
	}
	return largest
}
