package cpu

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

const (
	maxPrivatisedBytes = 1 << 20
	// With fewer items for each element of all the copies, merging them would cost more than it saves.
	minItemsPerPrivateElement = 4
)

// privatiser replaces the atomic updates of a small array, such as a histogram, with non-atomic updates of
// a private copy for each worker but worker 0. Cache line contention makes atomics about 50 times slower.
type privatiser struct {
	launch  *kernel.Launch
	targets []updateTarget
	workers []privateCopies
}

// updateTarget is a privatised array.
type updateTarget struct {
	*grid.Array
	operation   ir.AtomicOp
	elementType *ir.Type
}

// privateCopies has one worker's copy of each target. arrays is empty until the worker runs a block of the launch.
type privateCopies struct {
	arrays  []*grid.Array
	storage [][]uint64
	args    emit.Args
}

// selectTargets chooses the arrays of launch to privatise. It returns a bit for each slot that still needs atomics.
func (p *privatiser) selectTargets(launch *kernel.Launch, blockCount int) (atomicMask uint64) {
	plan := &launch.Variant.Plan
	p.launch = launch
	p.targets = p.targets[:0]
	atomicMask = plan.AtomicMask
	if atomicMask == 0 || blockCount == 1 || len(p.workers) == 1 {
		return 0
	}
	for i := range launch.Shape.Buffers {
		use := &launch.Shape.Buffers[i]
		if atomicMask>>use.Parameter&1 == 0 {
			continue
		}
		arrays := listSlotArrays(launch, use.Parameter)
		elementType := launch.Variant.Slots[use.Parameter].Type.Elem
		elementCount := 0
		for _, array := range arrays {
			elementCount += array.Box.Volume()
		}
		if elementCount*elementType.Size > maxPrivatisedBytes ||
			elementCount*len(p.workers)*minItemsPerPrivateElement > launch.Chunk.Volume() {
			continue
		}
		for _, array := range arrays {
			p.targets = append(p.targets, updateTarget{array, use.AtomicOp, elementType})
		}
		for slot, binding := range launch.Slots {
			if binding == launch.Slots[use.Parameter] && plan.FindGhostPlan(slot) == plan.FindGhostPlan(use.Parameter) {
				atomicMask &^= 1 << slot
			}
		}
	}
	return atomicMask
}

// listSlotArrays returns the distinct arrays that launch binds to slot, including the ghost values.
func listSlotArrays(launch *kernel.Launch, slot int) (arrays []*grid.Array) {
	binding := launch.Slots[slot]
	for _, allocation := range launch.Allocations[binding.First:binding.End] {
		if !slices.Contains(arrays, allocation.Array) {
			arrays = append(arrays, allocation.Array)
		}
	}
	ghostIndex := launch.Variant.Plan.FindGhostPlan(slot)
	if ghostIndex >= 0 && launch.Ghosts[ghostIndex].Values != nil {
		arrays = append(arrays, launch.Ghosts[ghostIndex].Values)
	}
	return arrays
}

// getWorkerArgs returns sharedArgs with each target replaced by the copy of the worker at workerIndex.
func (p *privatiser) getWorkerArgs(workerIndex int, sharedArgs emit.Args) emit.Args {
	if workerIndex == 0 || len(p.targets) == 0 {
		return sharedArgs
	}
	copies := &p.workers[workerIndex]
	if len(copies.arrays) == 0 {
		copies.initialiseArrays(p.targets)
		copies.args.Pack(p.redirectLaunch(copies.arrays))
		*copies.args.Header() = *sharedArgs.Header()
	}
	return copies.args
}

// initialiseArrays appends a copy of each of targets, filled with the identity of its operation.
func (c *privateCopies) initialiseArrays(targets []updateTarget) {
	// The padding prevents false sharing between workers.
	const paddingWords = 16
	for i, target := range targets {
		if i == len(c.storage) {
			c.storage = append(c.storage, nil)
		}
		c.storage[i] = slices.Grow(c.storage[i], target.Bytes()/8+paddingWords)
		data := unsafe.Pointer(unsafe.SliceData(c.storage[i]))
		reducer := kernel.Reducer{Identity: kernel.Identity(target.operation, target.elementType), Count: 1}
		reducer.Reset(data, target.Box.Volume())
		c.arrays = append(c.arrays, &grid.Array{Box: target.Box, ElemSize: target.ElemSize, Data: data})
	}
}

// redirectLaunch returns a clone of p.launch in which replacements[i] replaces p.targets[i].
func (p *privatiser) redirectLaunch(replacements []*grid.Array) *kernel.Launch {
	launch := p.launch.Clone()
	redirectArray := func(array **grid.Array) {
		index := slices.IndexFunc(p.targets, func(target updateTarget) bool { return target.Array == *array })
		if index >= 0 {
			*array = replacements[index]
		}
	}
	for i := range launch.Allocations {
		redirectArray(&launch.Allocations[i].Array)
	}
	for i := range launch.Views {
		redirectArray(&launch.Views[i])
	}
	for i := range launch.Ghosts {
		redirectArray(&launch.Ghosts[i].Values)
	}
	return launch
}

// mergeCopies reduces every worker's copies into their targets.
func (p *privatiser) mergeCopies() {
	if len(p.targets) == 0 {
		return
	}
	for workerIndex := 1; workerIndex < len(p.workers); workerIndex++ {
		copies := &p.workers[workerIndex]
		for i, array := range copies.arrays {
			p.targets[i].mergeCopy(array)
		}
		copies.arrays = copies.arrays[:0]
	}
}

// mergeCopy reduces private into t. It skips the elements that still
// equal the identity, since concurrent operations may be accessing them in t.
func (t updateTarget) mergeCopy(private *grid.Array) {
	identity := kernel.Identity(t.operation, t.elementType)
	combine := kernel.GetCombiner(t.elementType)
	values := unsafe.Slice((*byte)(private.Data), private.Bytes())
	for start := 0; start < len(values); start += t.ElemSize {
		end := start
		for end < len(values) && !bytes.Equal(values[end:end+t.ElemSize], identity) {
			end += t.ElemSize
		}
		if end > start {
			combine(t.operation, unsafe.Add(t.Data, start), unsafe.Add(private.Data, start), (end-start)/t.ElemSize)
			start = end
		}
	}
}
