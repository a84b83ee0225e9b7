package launchopt

import (
	"slices"

	"github.com/skein/skein/backend/internal/autotune"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/stencil"
)

// OverlappedTiler finds stencil steps that one GPU kernel can run in shared memory. Tiles overlap, so such
// a kernel cannot write in place: a first launch writes to scratch arrays, and a second writes back.
type OverlappedTiler struct {
	remarks  Remarks
	compiler *candidateCompiler
	trie     candidateTrie
	binder   slotBinder
	plan     PingPongPlan
}

// PingPongPlan is two launches of one tiled kernel.
type PingPongPlan struct {
	// Sources has the launches that Launches[0] replaces, followed by the equally many that Launches[1] replaces.
	Sources  []*kernel.Launch
	Launches [2]kernel.Launch
	// WrittenBoxes has the bounding box of the writes to each array.
	WrittenBoxes map[*grid.Array]grid.Box
	// Trial compares Launches with Sources. All plans with the same tiled kernel share it.
	Trial *autotune.Trial
}

// NewOverlappedTiler returns a tiler that compiles as config specifies.
func NewOverlappedTiler(config Config) *OverlappedTiler {
	return &OverlappedTiler{remarks: Remarks{Log: config.Log}, compiler: newCandidateCompiler(config)}
}

// Close cancels any running compilation. t may be nil.
func (t *OverlappedTiler) Close() {
	if t != nil {
		t.compiler.close()
	}
}

// FindPlan returns a plan for the launches from queueIndex on, or nil if they cannot
// be tiled or their kernel is not compiled yet. The plan is valid until the next call.
func (t *OverlappedTiler) FindPlan(queueIndex int, peek PeekFunc) *PingPongPlan {
	isMaximal := t.collectSources(queueIndex, peek)
	sources := t.plan.Sources
	for stepCount := len(sources) / 2; stepCount > 1; stepCount-- {
		tiling, reason := t.matchPair(sources[:stepCount], sources[stepCount:2*stepCount])
		if reason != "" {
			if stepCount == 2 {
				t.remarks.LogMissed(TemporalTiling, sources[0], sources[1], reason)
			}
			continue
		}
		if tiling.isCompiled.Load() {
			return t.finishPlan(tiling)
		}
		if isMaximal {
			t.compiler.recordOccurrence(tiling)
		}
		break
	}
	return nil
}

// collectSources sets t.plan.Sources to the consecutive launches from
// queueIndex on. isMaximal is false if the end of the queue limited them.
func (t *OverlappedTiler) collectSources(queueIndex int, peek PeekFunc) (isMaximal bool) {
	t.plan.Sources = t.plan.Sources[:0]
	for offset := range 2 * maxStageCount {
		operation := peek(queueIndex + offset)
		if operation == nil {
			return false
		}
		if operation.Launch == nil {
			break
		}
		t.plan.Sources = append(t.plan.Sources, operation.Launch)
		if operation.HasExternalConsumer {
			break
		}
	}
	return true
}

// matchPair returns the candidate that runs both first and second, which must write the same arrays.
func (t *OverlappedTiler) matchPair(first, second []*kernel.Launch) (*candidate, RejectReason) {
	t.plan.WrittenBoxes = map[*grid.Array]grid.Box{}
	tiling, reason := t.matchSteps(first)
	if reason != "" {
		return nil, reason
	}
	writtenCount := len(t.plan.WrittenBoxes)
	secondTiling, _ := t.matchSteps(second)
	if secondTiling != tiling || len(t.plan.WrittenBoxes) != writtenCount {
		return nil, "the launch sequence does not repeat"
	}
	return tiling, ""
}

func (t *OverlappedTiler) finishPlan(tiling *candidate) *PingPongPlan {
	plan := &t.plan
	stepCount := len(tiling.stages)
	plan.Sources = plan.Sources[:2*stepCount]
	plan.Trial = &tiling.trial
	for i := range plan.Launches {
		plan.Launches[i].SetFused(tiling.variant, tiling.stages, plan.Sources[i*stepCount:][:stepCount])
	}
	return plan
}

// matchSteps returns the candidate that runs steps as one tiled kernel.
func (t *OverlappedTiler) matchSteps(steps []*kernel.Launch) (*candidate, RejectReason) {
	t.binder.reset()
	sequence := t.trie.getRoot()
	tile := &kernel.Pass{}
	for _, launch := range steps {
		footprints, reason := t.bindStep(launch)
		if reason != "" {
			return nil, reason
		}
		for useIndex := range footprints {
			if reason := t.recordWrite(tile, launch, useIndex, &footprints[useIndex]); reason != "" {
				return nil, reason
			}
		}
		sequence = t.trie.internChild(sequence, launch.Variant, t.binder.fusedSlots)
	}
	if reason := t.computeHalo(tile, steps); reason != "" {
		return nil, reason
	}
	if reason := t.chooseTileSize(tile, steps); reason != "" {
		return nil, reason
	}
	return t.trie.internTiling(sequence, tile), ""
}

// bindStep is slotBinder.bindLaunch with the further restrictions of a tiled kernel.
func (t *OverlappedTiler) bindStep(launch *kernel.Launch) ([]access.Footprint, RejectReason) {
	footprints, reason := t.binder.bindLaunch(launch)
	hasDynamicSlot := func(a *ir.Access) bool { return a.Handle.FindFixedSlot(launch.Variant.Slots) < 0 }
	switch {
	case reason != "":
		return nil, reason
	case t.binder.getTraits(launch.Variant).canFail || len(launch.Partials) > 0:
		return nil, "the kernel has run-time checks or reductions, which GPU tiling does not support"
	case slices.ContainsFunc(launch.Variant.Accesses, hasDynamicSlot):
		return nil, dynamicBuffer
	case t.binder.slotCount > maxSlotCount/2:
		return nil, tooManyArguments
	}
	return footprints, ""
}

// recordWrite adds the writes of footprint to t.plan.WrittenBoxes and tile.Written. The tiled
// kernel stores the whole bounding box, so the written boxes of an array must be nested.
func (t *OverlappedTiler) recordWrite(
	tile *kernel.Pass, launch *kernel.Launch, useIndex int, footprint *access.Footprint,
) RejectReason {
	usage := t.binder.getUsage(launch, footprint.Parameter)
	if usage == nil || !footprint.Write.HasAccesses {
		return ""
	}
	region := launch.Shape.Buffers[useIndex].Write
	if len(region) != 1 || footprint.Write != (access.OffsetRange{HasAccesses: true}) {
		return "an item writes an element other than the one at its own index"
	}
	array := launch.Allocations[launch.Slots[footprint.Parameter].First].Array
	box := region[0].Intersect(launch.Chunk)
	previousBox := t.plan.WrittenBoxes[array]
	boundingBox := box.BoundingBox(previousBox)
	if boundingBox != box && boundingBox != previousBox {
		return "the launches write boxes of one buffer that are not nested"
	}
	t.plan.WrittenBoxes[array] = boundingBox
	if !usage.write.HasAccesses {
		usage.write = footprint.Write
		tile.Written = append(tile.Written, usage.slotNumber-1)
	}
	return ""
}

// computeHalo sets the margins, halo and wavefront skew of tile. Arrays
// that no step writes are read from global memory, and need no halo.
func (t *OverlappedTiler) computeHalo(tile *kernel.Pass, steps []*kernel.Launch) RejectReason {
	var propagator stencil.HaloPropagator[*arrayUsage]
	var accesses []stencil.Access[*arrayUsage]
	tile.Margins = make([]grid.Point, len(steps))
	for stepIndex, launch := range slices.Backward(steps) {
		footprints, _ := t.binder.getFootprints(launch)
		accesses = accesses[:0]
		for i := range footprints {
			footprint := &footprints[i]
			usage := t.binder.getUsage(launch, footprint.Parameter)
			if usage == nil || !usage.write.HasAccesses {
				continue
			}
			if footprint.Read.Period != (grid.Point{}) {
				return "a buffer has a periodic read, which GPU tiling does not support"
			}
			radius := stencil.ComputeRadius(&footprint.Read)
			tile.Lag = max(tile.Lag, radius[0])
			accesses = append(accesses, stencil.Access[*arrayUsage]{
				Key: usage, IsWritten: footprint.Write.HasAccesses, IsRead: footprint.Read.HasAccesses, Radius: radius,
			})
		}
		tile.Margins[stepIndex] = propagator.PrependStep(accesses)
	}
	tile.Halo = propagator.ComputeMaxHalo()
	if tile.Halo == (grid.Point{}) {
		return "all dependence distances are zero, so fusion applies instead"
	}
	return ""
}

// chooseTileSize sizes tile so that the written arrays fit in shared memory.
func (t *OverlappedTiler) chooseTileSize(tile *kernel.Pass, steps []*kernel.Launch) RejectReason {
	var items grid.Box
	for _, launch := range steps {
		items = items.BoundingBox(launch.Chunk)
	}
	itemBytes := 0
	for i, array := range t.binder.table.arrays {
		if t.binder.table.states[i].write.HasAccesses {
			itemBytes += array.ElemSize
		}
	}
	if !emit.FitTemporalTile(tile, items, itemBytes) {
		return distanceTooLarge
	}
	return ""
}
