package launchopt

import (
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// Fuser finds consecutive launches whose dependence distances are all zero,
// and compiles the sequences that repeat as one kernel each.
type Fuser struct {
	remarks  Remarks
	compiler *candidateCompiler
	trie     candidateTrie
	binder   slotBinder
	// launches is the sequence being matched.
	launches []*kernel.Launch
	// nextSearchIndex is the queue index after the last sequence that ran unfused.
	nextSearchIndex int
}

// LaunchGroup is one launch that replaces one or more consecutive launches of a queue.
type LaunchGroup struct {
	// Launch is Sources[0] if there is only one source, and otherwise the fused launch.
	*kernel.Launch
	Sources []*kernel.Launch
	fused   kernel.Launch
}

// DetachLaunch returns g.Launch in a form that stays valid when g is reused.
// A fused launch is swapped into storage, whose slices g then reuses.
func (g *LaunchGroup) DetachLaunch(storage *kernel.Launch) *kernel.Launch {
	if g.Launch == &g.fused {
		g.fused, *storage = *storage, g.fused
		g.Launch = storage
	}
	return g.Launch
}

// NewFuser returns a fuser that compiles as config specifies.
func NewFuser(config Config) *Fuser {
	return &Fuser{remarks: Remarks{Log: config.Log}, compiler: newCandidateCompiler(config)}
}

// Close cancels any running compilation. f may be nil.
func (f *Fuser) Close() {
	if f != nil {
		f.compiler.close()
	}
}

// PlanGroup sets group to the launch at queueIndex, fused with its successors
// if a kernel for them is compiled. A nil Fuser fuses nothing.
//
// Only the first stage can fail, so an error of group belongs to group.Sources[0].
func (f *Fuser) PlanGroup(group *LaunchGroup, queueIndex int, peek PeekFunc) {
	group.Launch = peek(queueIndex).Launch
	group.Sources = append(group.Sources[:0], group.Launch)
	if f == nil || queueIndex < f.nextSearchIndex || peek(queueIndex+1) == nil {
		return
	}
	// A search costs as much as a tiny launch, so it is sampled for a variant that has not fused recently.
	const searchInterval = 31
	traits := f.binder.getTraits(group.Variant)
	traits.unfusedCount++
	if traits.unfusedCount > searchInterval && traits.unfusedCount%searchInterval != 0 {
		return
	}
	longest, compiled, isMaximal := f.matchSequence(queueIndex, peek)
	if len(longest.stages) > 1 {
		traits.unfusedCount = 0
		if isMaximal && longest != compiled {
			f.compiler.recordOccurrence(longest)
		}
	}
	if compiled == nil {
		f.nextSearchIndex = queueIndex + len(longest.stages)
		return
	}
	group.Sources = append(group.Sources[:0], f.launches[:len(compiled.stages)]...)
	group.fused.SetFused(compiled.variant, compiled.stages, group.Sources)
	group.Launch = &group.fused
}

// matchSequence returns the longest fusible sequence at startIndex, and its longest
// compiled prefix or nil. isMaximal is false if the end of the queue ended the match.
func (f *Fuser) matchSequence(startIndex int, peek PeekFunc) (longest, compiled *candidate, isMaximal bool) {
	f.binder.reset()
	f.launches = f.launches[:0]
	longest = f.trie.getRoot()
	for len(f.launches) < maxStageCount {
		operation := peek(startIndex + len(f.launches))
		if operation == nil {
			return longest, compiled, false
		}
		launch := operation.Launch
		if launch == nil {
			break
		}
		if reason := f.appendLaunch(launch); reason != "" {
			f.remarks.LogMissed(Fusion, peek(startIndex).Launch, launch, reason)
			break
		}
		longest = f.trie.internChild(longest, launch.Variant, f.binder.fusedSlots)
		if longest.isCompiled.Load() {
			compiled = longest
		}
		if operation.HasExternalConsumer || len(launch.Partials) > 0 {
			break
		}
	}
	return longest, compiled, true
}

// appendLaunch adds launch to f.launches, if it is legal to fuse it with them.
func (f *Fuser) appendLaunch(launch *kernel.Launch) RejectReason {
	footprints, reason := f.binder.bindLaunch(launch)
	if reason != "" {
		return reason
	}
	if len(f.launches) > 0 {
		if launch.Chunk != f.launches[0].Chunk {
			return "the range differs from the first launch's"
		}
		if f.binder.getTraits(launch.Variant).canFail {
			return "the kernel has run-time checks, which only the first stage of a fused kernel may have"
		}
	}
	for i := range footprints {
		footprint := &footprints[i]
		usage := f.binder.getUsage(launch, footprint.Parameter)
		if usage == nil {
			continue
		}
		if !hasZeroDistance(&usage.write, &footprint.Read) ||
			!hasZeroDistance(&usage.write, &footprint.Write) ||
			!hasZeroDistance(&usage.read, &footprint.Write) {
			return "a dependence on an earlier launch has a nonzero distance"
		}
		usage.read = usage.read.Merge(footprint.Read)
		usage.write = usage.write.Merge(footprint.Write)
	}
	f.launches = append(f.launches, launch)
	return ""
}

// hasZeroDistance reports whether accesses with offsets a and b can touch the same element only from the same item.
func hasZeroDistance(a, b *access.OffsetRange) bool {
	if !a.HasAccesses || !b.HasAccesses {
		return true
	}
	for _, interval := range a.Offsets {
		if interval.Lo != interval.Hi {
			return false
		}
	}
	return a.Offsets == b.Offsets && a.Period == grid.Point{} && b.Period == grid.Point{}
}
