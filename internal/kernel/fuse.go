package kernel

import (
	"encoding/binary"
	"slices"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
)

// FusedStage is one stage of a fused kernel.
type FusedStage struct {
	*Variant
	// SlotMap has the fused slot for each of the stage's slots. Slots that hold one
	// array become one. They are numbered in the order of their first use.
	SlotMap []int
}

// Pass is the temporal tile of a fused variant.
type Pass = schedule.TemporalTile

// Fuse returns a variant whose item runs that item of each stage in order. It
// has one view of each array, so a compiler keeps in registers the values that stages
// pass on, and drops the stores that they overwrite.
//
// Each stage needs an interior that uses only views, and no work-groups or limits.
// Only the last may have reductions.
func Fuse(members []FusedStage) *Variant {
	var kernels []*ir.Kernel
	for _, m := range members {
		kernels = append(kernels, m.Kernel.Kernel)
	}
	merger := ir.NewMerger(kernels)
	v := &Variant{Kernel: &Kernel{Kernel: &merger.Kernel}}
	v.Plan = access.Plan{
		Key:                   "fused",
		Simplifications:       map[*ir.Expr]access.Simplification{},
		GlobalSimplifications: map[*ir.Expr]access.Simplification{},
	}
	for i, m := range members {
		start := len(v.Body)
		copied := merger.Append(i, kernels[i], m.SlotMap)
		v.Stages = append(v.Stages, v.Body[start:])
		for e, decision := range m.Plan.Simplifications {
			v.Plan.Simplifications[copied.Exprs[e]], v.Plan.GlobalSimplifications[copied.Exprs[e]] = decision, m.Plan.GlobalSimplifications[e]
		}
		for _, view := range m.Plan.ViewIndices {
			if view >= 0 {
				view = v.findOrAddView(m.SlotMap[m.Plan.Views[view].Parameter], m.Plan.Views[view].IsWritten)
			}
			v.Plan.ViewIndices = append(v.Plan.ViewIndices, view)
		}
		for j, op := range m.Operators {
			v.Reductions = append(v.Reductions, m.SlotMap[m.Reductions[j]])
			v.Operators = append(v.Operators, Operator{Operator: merger.Operator(op.Operator), Count: op.Count})
		}
	}
	v.checks = v.Checks
	return v
}

func (v *Variant) findOrAddView(slot int, written bool) int {
	i := slices.IndexFunc(v.Plan.Views, func(view access.View) bool { return view.Parameter == slot })
	if i < 0 {
		i, v.Plan.Views = len(v.Plan.Views), append(v.Plan.Views, access.View{Parameter: slot, NoAlias: true})
	}
	v.Plan.Views[i].IsWritten = v.Plan.Views[i].IsWritten || written
	return i
}

// SetFused makes l the launch of a variant from Fuse, given the launches of its stages.
// They have one chunk, and at most one allocation for each slot.
func (l *Launch) SetFused(v *Variant, members []FusedStage, launches []*Launch) {
	last := launches[len(launches)-1]
	*l = Launch{
		Variant:     v,
		Chunk:       last.Chunk,
		Interior:    last.Interior,
		Partials:    last.Partials,
		BlockItems:  last.BlockItems,
		Value:       slices.Grow(l.Value[:0], v.Type.Size)[:v.Type.Size],
		Slots:       l.Slots[:0],
		Allocations: l.Allocations[:0],
		Views:       l.Views[:0],
	}
	for i, from := range launches {
		l.Interior = l.Interior.Intersect(from.Interior)
		value := l.Value[v.Type.Fields[i].Offset:]
		copy(value, from.Value)
		for slot, into := range members[i].SlotMap {
			binary.LittleEndian.PutUint64(value[from.Variant.Slots[slot].Offset:], uint64(into+1))
			if b := from.Slots[slot]; into == len(l.Slots) {
				l.Slots = append(
					l.Slots,
					Binding{Size: b.Size, First: len(l.Allocations), End: len(l.Allocations) + b.End - b.First},
				)
				l.Allocations = append(l.Allocations, from.Allocations[b.First:b.End]...)
			}
		}
	}
	for _, view := range v.Plan.Views {
		var array *grid.Array
		if b := l.Slots[view.Parameter]; b.First < b.End {
			array = l.Allocations[b.First].Array
		}
		l.Views = append(l.Views, array)
	}
}
