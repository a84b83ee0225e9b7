package launchopt

import (
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skein/skein/backend/internal/autotune"
	"github.com/skein/skein/internal/kernel"
)

// candidate is a launch sequence that can be compiled as one kernel. It is a node of a candidateTrie.
type candidate struct {
	stages []kernel.FusedStage
	// children extend stages by one stage.
	children []*candidate
	// tilings have the same stages, and a different tile each.
	tilings []*candidate
	// tile is nil for a fused kernel. Otherwise trial compares the tiled kernel with the separate launches.
	tile  *kernel.Pass
	trial autotune.Trial

	occurrenceCount     int
	firstOccurrenceTime time.Time
	state               compileState
	// variant may be read once isCompiled is set.
	variant    *kernel.Variant
	isCompiled atomic.Bool
}

// candidateTrie interns candidates by their sequence of variants and slot assignments.
type candidateTrie struct {
	root      candidate
	nodeCount int
}

// getRoot returns the empty sequence. It first clears a trie that has exceeded its size limit.
func (t *candidateTrie) getRoot() *candidate {
	const maxNodeCount = 4096
	if t.nodeCount > maxNodeCount {
		t.root.children = nil
		t.nodeCount = 0
	}
	return &t.root
}

// internChild returns parent extended by variant, whose slot i becomes slot fusedSlots[i] of the fused kernel.
func (t *candidateTrie) internChild(parent *candidate, variant *kernel.Variant, fusedSlots []int) *candidate {
	for _, child := range parent.children {
		lastStage := &child.stages[len(parent.stages)]
		if lastStage.Variant == variant && slices.Equal(lastStage.SlotMap, fusedSlots) {
			return child
		}
	}
	stage := kernel.FusedStage{Variant: variant, SlotMap: slices.Clone(fusedSlots)}
	child := &candidate{stages: append(slices.Clip(parent.stages), stage)}
	parent.children = append(parent.children, child)
	t.nodeCount++
	return child
}

// internTiling returns the candidate that runs the stages of parent with tile.
// The same variants need different tiles when their stencil radius is a run-time value.
func (t *candidateTrie) internTiling(parent *candidate, tile *kernel.Pass) *candidate {
	for _, tiling := range parent.tilings {
		if reflect.DeepEqual(tiling.tile, tile) {
			return tiling
		}
	}
	tiling := &candidate{stages: parent.stages, tile: tile}
	parent.tilings = append(parent.tilings, tiling)
	t.nodeCount++
	return tiling
}
