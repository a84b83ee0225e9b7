package launchopt

import (
	"cmp"
	"slices"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/kernel"
)

// These limits keep the arguments of a fused kernel within a GPU's 4 KiB of parameter space.
const (
	maxStageCount = 8
	maxSlotCount  = 12
	maxValueBytes = 512
)

// slotBinder assigns the buffers of consecutive launches to the slots of one combined kernel.
type slotBinder struct {
	footprintCache
	traits map[*kernel.Variant]*variantTraits

	// The remaining fields describe the current sequence.
	table                 arrayTable[arrayUsage]
	slotCount, valueBytes int
	// fusedSlots has the combined kernel's slot for each slot of the last bound launch.
	fusedSlots []int
}

// arrayUsage is how the current sequence uses one array.
type arrayUsage struct {
	// slotNumber is the array's slot in the combined kernel plus 1, or 0 if it has none yet.
	slotNumber  int
	read, write access.OffsetRange
}

// variantTraits has the properties of a variant that do not depend on the launch.
type variantTraits struct {
	// rejectReason is set if the variant can never be a stage.
	rejectReason RejectReason
	canFail      bool
	// unfusedCount is the number of launches since one last started a sequence of two or more.
	unfusedCount int
}

// reset starts a new sequence.
func (b *slotBinder) reset() {
	b.table.reset()
	b.slotCount = 0
	b.valueBytes = 0
}

// bindLaunch appends launch to the sequence, sets b.fusedSlots, and returns the footprints of launch.
func (b *slotBinder) bindLaunch(launch *kernel.Launch) ([]access.Footprint, RejectReason) {
	footprints, isRegular := b.getFootprints(launch)
	if !isRegular {
		return nil, irregularAccess
	}
	if reason := b.getTraits(launch.Variant).rejectReason; reason != "" {
		return nil, reason
	}
	b.fusedSlots = b.fusedSlots[:0]
	for slot, binding := range launch.Slots {
		if binding.End-binding.First > 1 {
			return nil, "a buffer spans several allocations"
		}
		slotNumber := b.slotCount + 1
		if usage := b.getUsage(launch, slot); usage != nil {
			usage.slotNumber = cmp.Or(usage.slotNumber, slotNumber)
			slotNumber = usage.slotNumber
		}
		b.fusedSlots = append(b.fusedSlots, slotNumber-1)
		b.slotCount = max(b.slotCount, slotNumber)
	}
	b.valueBytes += len(launch.Value)
	switch {
	case b.slotCount > maxSlotCount || b.valueBytes > maxValueBytes:
		return nil, tooManyArguments
	case b.table.hasAliases:
		return nil, aliasedArrays
	case slices.ContainsFunc(footprints, func(footprint access.Footprint) bool { return !footprint.UsesOnlyViews }):
		return nil, dynamicBuffer
	}
	return footprints, ""
}

// getUsage returns the state of the array in slot, or nil if launch accesses no element of it.
func (b *slotBinder) getUsage(launch *kernel.Launch, slot int) *arrayUsage {
	binding := launch.Slots[slot]
	if binding.First == binding.End {
		return nil
	}
	index := b.table.internArray(launch.Allocations[binding.First].Array)
	return &b.table.states[index]
}

func (b *slotBinder) getTraits(variant *kernel.Variant) *variantTraits {
	if traits := b.traits[variant]; traits != nil {
		return traits
	}
	traits := &variantTraits{rejectReason: findRejectReason(variant)}
	if traits.rejectReason == "" {
		traits.canFail = emit.CanFail(variant)
	}
	if b.traits == nil {
		b.traits = map[*kernel.Variant]*variantTraits{}
	}
	b.traits[variant] = traits
	return traits
}

// findRejectReason returns why variant cannot be a stage of a combined kernel, or "".
func findRejectReason(variant *kernel.Variant) RejectReason {
	isUnsupported := func(operator kernel.Operator) bool { return operator.Count > 1 || len(operator.Checks) > 0 }
	switch {
	case variant.HasLoops || len(variant.WorkGroupLoops) > 0:
		return "the kernel has loops, whose cost exceeds the memory traffic saved"
	case variant.FastMath:
		return "fast math could round differently in a fused kernel"
	case variant.Plan.RegionCheckBoxCount > 0:
		return "the kernel's accesses are checked against range mappers"
	case variant.Plan.Key == "":
		return "the range is too small to have an interior"
	case slices.ContainsFunc(variant.Operators, isUnsupported):
		return "the kernel has an array reduction, or a reduction operator that can fail"
	}
	return ""
}
