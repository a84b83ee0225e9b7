package partition

import (
	"slices"

	"github.com/skein/skein/internal/grid"
)

// splitter computes the split points of one launch.
type splitter struct {
	splittable [grid.Axes]bool
	grain      grid.Point
	// weights contains the work per index along one axis, or is nil if all items have equal work.
	weights *grid.Weights
}

// splitIntoBlocks splits items into at most count chunks of equal work.
func (s *splitter) splitIntoBlocks(items grid.Box, count int) grid.Split {
	maxCounts := grid.Point{1, 1, 1}
	for axis, splittable := range s.splittable {
		if splittable {
			maxCounts[axis] = count
		}
	}
	if w := s.weights; w != nil && !items.Empty() {
		return w.Split(items, maxCounts[w.Axis], s.grain[w.Axis])
	}
	return grid.NewSplit(items, count, maxCounts, s.grain)
}

// distributeItems splits items over ownerCount ranks or devices according to slicing. The result has one chunk if no
// axis is splittable.
func (s *splitter) distributeItems(items grid.Box, ownerCount int, slicing Slicing) grid.Split {
	isUniform := !slices.ContainsFunc(slicing.Weights, func(w float64) bool { return w != slicing.Weights[0] })
	rounds := max(slicing.Rounds, 1)
	axis, found := s.chooseAxis(items, ownerCount*rounds)
	if isUniform && rounds == 1 || ownerCount == 1 || !found || items.Empty() {
		return s.splitIntoBlocks(items, ownerCount)
	}
	if isUniform {
		slicing.Weights = slices.Repeat([]float64{1}, ownerCount)
	}
	split := grid.NewSplitAt(items, axis, s.computeSplitPoints(items, axis, slices.Repeat(slicing.Weights, rounds)))
	if rounds > 1 {
		split.OwnerCount = ownerCount
	}
	return split
}

// computeSplitPoints returns the positions on axis that split items into slices proportional to sliceWeights.
func (s *splitter) computeSplitPoints(items grid.Box, axis int, sliceWeights []float64) []int {
	grain := max(s.grain[axis], 1)
	maxWeight := slices.Max(sliceWeights)
	var total, prefixSum float64
	for _, weight := range sliceWeights {
		total += weight / maxWeight
	}
	positions := make([]int, len(sliceWeights)-1)
	for i := range positions {
		prefixSum += sliceWeights[i] / maxWeight
		switch {
		case prefixSum == total:
			positions[i] = items.Max[axis]
		case s.weights != nil:
			positions[i] = s.weights.FindSplitPoint(items, prefixSum/total, grain)
		default:
			// The float64 conversion prevents a fused multiply-add, which could round differently on another rank.
			grainCount := int(float64(prefixSum/total*float64(grid.CeilDiv(items.Len(axis), grain))) + 0.5)
			positions[i] = min(items.Min[axis]+grainCount*grain, items.Max[axis])
		}
	}
	return positions
}

// chooseAxis returns the first splittable axis with at least sliceCount grains, or else the one with the most grains.
func (s *splitter) chooseAxis(items grid.Box, sliceCount int) (bestAxis int, found bool) {
	if s.weights != nil {
		return s.weights.Axis, s.splittable[s.weights.Axis]
	}
	maxGrainCount := 1
	for axis, splittable := range s.splittable {
		grainCount := min(grid.CeilDiv(items.Len(axis), max(s.grain[axis], 1)), sliceCount)
		if splittable && grainCount > maxGrainCount {
			bestAxis = axis
			maxGrainCount = grainCount
		}
	}
	return bestAxis, maxGrainCount > 1
}
