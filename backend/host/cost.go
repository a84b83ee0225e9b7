package host

import (
	"time"

	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// costModel estimates the run time of a kernel or a copy. It affects only scheduling, never a result.
type costModel struct {
	variant         *kernel.Variant
	itemNanoseconds float64
	// isDataIndependent is set if the kernel has no loops, so that all items take about the same time.
	isDataIndependent bool
	// coarseningFactor is the number of items that the kernel runs together in SIMD lanes.
	coarseningFactor int
	// isTransposing is set if items in adjacent rows access the same cache lines.
	isTransposing bool
}

// newCostModel starts with an overestimate, which costs only a few small claims. An underestimate would idle workers.
func newCostModel(variant *kernel.Variant) *costModel {
	model := &costModel{
		variant:           variant,
		itemNanoseconds:   10,
		isDataIndependent: !variant.HasLoops,
		coarseningFactor:  emit.GetCoarseningFactor(variant, emit.C),
		isTransposing:     emit.IsTransposing(variant),
	}
	if variant.HasLoops {
		model.itemNanoseconds = 10_000
	}
	return model
}

// estimateDuration returns the time that one worker takes for itemCount items.
func (m *costModel) estimateDuration(itemCount int) time.Duration {
	return time.Duration(float64(itemCount) * m.itemNanoseconds)
}

// recordSample updates the moving average with itemCount items that took duration.
func (m *costModel) recordSample(duration time.Duration, itemCount float64) {
	// The upper bound limits the effect of a preempted time slice.
	sample := min(float64(duration+1)/itemCount, 4*m.itemNanoseconds)
	m.itemNanoseconds += (sample - m.itemNanoseconds) / 2
}

// chooseGrainSize returns the number of items that a worker claims at once, and the number in one block.
func (m *costModel) chooseGrainSize(itemCount, rowLength, workerCount int) (claimItems, blockItems int) {
	// Each worker gets an integer number of equal claims, of at most about one timeSlice each.
	workerItems := grid.CeilDiv(itemCount, workerCount)
	claimCount := min(workerItems, 1+int(float64(workerItems)*m.itemNanoseconds/float64(timeSlice)))
	claimItems = grid.CeilDiv(workerItems, claimCount)
	switch {
	case claimItems > rowLength:
		rowCount := grid.CeilDiv(claimItems, rowLength)
		claimItems = rowCount * rowLength
		// A workRange consists of whole blocks, so a small number of multi-row blocks would unbalance the ranges.
		if rowCount < 16 && claimCount > 1 && claimCount < 32 {
			return claimItems, rowLength
		}
	case m.coarseningFactor > 1:
		alignment := m.coarseningFactor
		if workerItems < 4*alignment {
			alignment /= 4
		}
		claimItems = grid.CeilDiv(claimItems, alignment) * alignment
	case claimItems > 256:
		claimItems = grid.CeilDiv(claimItems, 64) * 64
	}
	return claimItems, claimItems
}
