package access

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
)

// writeClassification is the result of classifyWrites.
type writeClassification struct {
	// atomicMask has one bit per parameter whose updates need atomic instructions.
	atomicMask uint64
	// isIrregular is set if the launch has an atomic update or an indirect store.
	isIrregular bool
}

// classifyWrites marks the buffers with overlapping writes. It fails if a store may race and the inspector cannot
// check it at run time.
func (a *launchAccesses) classifyWrites() (result writeClassification, err error) {
	l := a.launch
	parameters := a.summary.Kernel.Slots
	isUpdate := func(r relation) bool { return r.site.Kind == ir.Update }
	isIndirect := func(r relation) bool { return r.site.HasDataDependentIndex() }
	for i := range a.buffers {
		b := &a.buffers[i]
		switch updateIndex := slices.IndexFunc(b.writes, isUpdate); {
		case updateIndex >= 0:
			update := &b.writes[updateIndex]
			if err := checkExclusiveUpdate(b, update, parameters); err != nil {
				return result, err
			}
			b.AtomicOp = update.site.Operation
			b.hasOverlappingWrites = len(b.declaredWrites) == 0 && !hasOwnerMap(b.writes, l.Range)
			result.isIrregular = true
			if !l.IsSerial && (len(a.summary.WorkGroupLoops) > 0 || findRace(b, parameters, l.Range) != nil) {
				result.atomicMask |= l.computeAliasMask(b.Parameter)
			}
		case slices.ContainsFunc(b.writes, isIndirect) && !b.hasDeclarations() && !l.isSparse() &&
			a.needsInspector(b) && a.isInspectable(b):
			b.hasOverlappingWrites = true
			result.isIrregular = true
		case !l.AssumeNoRaces:
			if err := findRace(b, parameters, l.Range); err != nil {
				return result, err
			}
		}
	}
	return result, nil
}

// checkExclusiveUpdate returns an error unless every access to b has the same atomic operator as update.
func checkExclusiveUpdate(b *BufferAccess, update *relation, parameters []ir.Slot) error {
	for _, other := range b.listRelations() {
		if other.site.Operation != update.site.Operation {
			return &ir.Error{Pos: update.site.Pos, Message: fmt.Sprintf(
				"%s.%s updates elements in an unspecified order, so the kernel cannot also use %s.%s on that buffer "+
					"at %s:%d; use a second buffer, or a second kernel",
				parameters[update.parameter].Name, update.site.Method(),
				parameters[other.parameter].Name, other.site.Method(), other.site.Pos.Filename, other.site.Pos.Line)}
		}
	}
	return nil
}

// needsInspector reports whether the analysis alone can neither split the writes of b nor rule out a race.
func (a *launchAccesses) needsInspector(b *BufferAccess) bool {
	l := a.launch
	return !hasOwnerMap(b.writes, l.Range) || !l.AssumeNoRaces && findRace(b, a.summary.Kernel.Slots, l.Range) != nil
}

// hasOwnerMap reports whether splitting items along any axis gives chunks whose writes are disjoint.
func hasOwnerMap(writes relationList, items grid.Box) bool {
	for axis := range grid.Axes {
		if _, found := findAxisMap(writes, axis); !found && items.Len(axis) > 1 {
			return false
		}
	}
	return true
}

// privatizeOverlappingWrites redirects the overlapping writes of buffers to one accumulator per device chunk.
func privatizeOverlappingWrites(buffers bufferList) {
	for i := range buffers {
		if b := &buffers[i]; b.hasOverlappingWrites {
			b.IsPrivatized = true
			b.WriteBoxes = nil
		}
	}
}
