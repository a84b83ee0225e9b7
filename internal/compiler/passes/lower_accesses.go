package passes

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/callconv"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// lowerAccesses replaces each access by address arithmetic and a load, a store or a call.
// It replaces the kernel's struct, buffer sizes and item indices by reads of the arguments.
func lowerAccesses(u *Unit) {
	for _, function := range u.itemFunctions {
		function.Body = ir.RewriteStatements(function.Body, func(a *ir.Access) []ir.Stmt {
			return ir.Build(func(b *ir.Builder) { (&accessLowering{u, b, a, function.addressing}).lower() })
		})
		ir.Substitute(function.Body, u.lowerKernelInput)
	}
}

func (u *Unit) lowerKernelInput(e *ir.Expr) *ir.Expr {
	switch e.Op {
	case ir.Value:
		return u.context.Uniform.Field("value", e.Type)
	case ir.Item:
		return u.items.Item[e.Value]
	case ir.Size:
		handle := e.Args[0].Substitute(u.lowerKernelInput)
		return ir.NewIntrinsic("get_buffer_size", ir.Int64, u.context.Uniform, handle, ir.NewInt(int(e.Value)))
	default:
		return nil
	}
}

// accessLowering lowers one access.
type accessLowering struct {
	*Unit
	builder    *ir.Builder
	access     *ir.Access
	addressing addressingMode
}

func (l *accessLowering) lower() {
	a, b := l.access, l.builder
	index := callconv.Point{ir.NewInt(0), ir.NewInt(0), ir.NewInt(0)}
	copy(index[grid.Axes-len(a.Index):], a.Index)
	if a.Kind == ir.Combine {
		l.lowerReduction(index[grid.Axes-1])
		return
	}
	index = l.translateCompactIndex(index)
	element := l.redirectToGhosts(l.locateElement(index), index)
	switch {
	case a.Kind == ir.Update:
		l.lowerUpdate(element)
	case a.Kind == ir.Store:
		b.Assign(element, a.Value)
	case l.addressing == useViews && l.Schedule.MaskedVectorWidth > 0 && element.Type.Kind == ir.Float:
		// gcc's masked loads leave garbage in the other lanes, and a denormal there slows all lanes.
		b.Assign(
			a.Value,
			ir.NewIntrinsic(fmt.Sprint("clear_masked_f", element.Type.Bits()), element.Type, element, l.items.Lane),
		)
	default:
		b.Assign(a.Value, element)
	}
}

// locateElement returns the element at index of the access's buffer.
func (l *accessLowering) locateElement(index callconv.Point) *ir.Expr {
	a, plan := l.access, &l.Variant.Plan
	elementType := a.Handle.Type.Elem
	locate := func(function string, extraArguments ...*ir.Expr) *ir.Expr {
		arguments := slices.Concat(
			[]*ir.Expr{l.context.Args, a.Handle, ir.NewInt(elementType.Size)},
			extraArguments,
			index[:],
		)
		return ir.NewIntrinsic(function, callconv.BytePointer, arguments...)
	}
	var address *ir.Expr
	switch slot := findFixedSlot(a.Handle); {
	case l.addressing == useViews && plan.ViewIndices[a.ID] >= 0:
		return l.context.ViewElement(plan.ViewIndices[a.ID], index)
	case l.addressing == useTile && slices.Contains(l.Variant.Tile.Written, slot):
		return l.items.GetTileElement(l.Variant, slot, index)
	case plan.RegionCheckBoxCount > 0:
		address = l.builder.Declare("address", locate("locate_within_limits", ir.NewInt(int(min(a.Kind, ir.Store)))))
		l.checkAccess(address.Equals(0).Negate(), 0)
	case l.addressing == useTile || l.addressing == useFirstPiece:
		address = locate("locate_in_first_piece")
	default:
		address = locate("locate")
	}
	return address.ConvertTo(ir.NewPointer(elementType)).Dereference()
}

// checkAccess appends a check whose failure is reported at the access, with the fault length faultCode.
func (l *accessLowering) checkAccess(condition *ir.Expr, faultCode int) {
	l.builder.Append(&ir.Check{ID: ^l.access.ID, Conds: []*ir.Expr{condition}, FaultCode: faultCode})
}

// translateCompactIndex returns the index in the buffer's array, which differs from index for a compact buffer.
func (l *accessLowering) translateCompactIndex(index callconv.Point) callconv.Point {
	a, plan, zero := l.access, &l.Variant.Plan, ir.NewInt(0)
	if shift, found := plan.ColumnOffsets[a.ID]; found && l.addressing == useViews {
		return callconv.Point{zero, zero, l.items.Item[grid.Axes-1].Plus(shift)}
	}
	slot, handle := findFixedSlot(a.Handle), a.Handle.ConvertTo(ir.Int64)
	isCompact := ir.False
	for candidate, layoutSlot := range plan.LayoutGroups {
		if layoutSlot > 0 && l.Variant.Slots[candidate].Type == a.Handle.Type {
			isCompact = ir.NewDisjunction(isCompact, handle.Equals(candidate+1))
		}
	}
	if isCompact.IsConstant(0) {
		return index
	}
	// Buffers with one layout share a table, so the native compiler can merge their searches.
	table := handle.Minus(1)
	if slot >= 0 {
		table = ir.NewInt(plan.LayoutGroups[slot] - 1)
	}
	search := ir.NewIntrinsic("find_compact_offset", ir.Int64, l.context.Uniform, table, index[0], index[1], index[2])
	offset := l.builder.Declare("offset", ir.NewSelect(isCompact, search, index[2]))
	l.checkAccess(zero.AtMost(offset), kernel.HoleFaultCode)
	return callconv.Point{ir.NewSelect(isCompact, zero, index[0]), ir.NewSelect(isCompact, zero, index[1]), offset}
}

// redirectToGhosts returns the element that the access reaches, given the one in the dense range of rows.
func (l *accessLowering) redirectToGhosts(element *ir.Expr, index callconv.Point) *ir.Expr {
	plans := l.Variant.Plan.Ghosts
	planIndex := slices.IndexFunc(
		plans,
		func(plan access.GhostPlan) bool { return slices.Contains(plan.AccessIDs, l.access.ID) },
	)
	if planIndex < 0 {
		return element
	}
	ghosts := l.context.Uniform.Field(fmt.Sprintf("ghosts[%d]", planIndex), callconv.NewRuntimeType("Ghosts")).
		TakeAddress()
	rowAxis := plans[planIndex].RowAxis
	isGhost := ir.NewIntrinsic("is_ghost_row", ir.Boolean, ghosts, index[rowAxis]).MarkUnlikely()
	index[rowAxis] = ir.NewIntrinsic("find_ghost_row", ir.Int64, ghosts, index[rowAxis])
	ghost := ir.NewIntrinsic(
		"locate_ghost",
		callconv.BytePointer,
		ghosts,
		ir.NewInt(element.Type.Size),
		index[0],
		index[1],
		index[2],
	)
	pointerType := ir.NewPointer(element.Type)
	return ir.NewSelect(isGhost, ghost.ConvertTo(pointerType), element.TakeAddress().ConvertTo(pointerType)).Dereference()
}

// lowerUpdate appends an Add, Min or Max. A CPU decides at run time whether it must be atomic.
func (l *accessLowering) lowerUpdate(element *ir.Expr) {
	a, atomicSlots := l.access, l.Variant.Plan.AtomicMask
	if slot := findFixedSlot(a.Handle); slot >= 0 {
		atomicSlots &= 1 << slot
	}
	isAtomic := ir.False
	switch {
	case atomicSlots != 0 && l.Target == schedule.C:
		isAtomic = ir.NewIntrinsic("needs_atomic_update", ir.Boolean, l.context.Args, a.Handle)
	case atomicSlots != 0:
		isAtomic = ir.True
	}
	update := func(prefix string) func() {
		return func() {
			forEachField(element, a.Value, func(target, value *ir.Expr) {
				l.builder.Evaluate(ir.NewIntrinsic(prefix+string(a.Operation), ir.Boolean, target.TakeAddress(), value))
			})
		}
	}
	l.builder.IfElse(isAtomic, update(ir.AtomicUpdatePrefix), update(ir.UpdatePrefix))
}

func (l *accessLowering) lowerReduction(bin *ir.Expr) {
	a, b := l.access, l.builder
	value := b.Declare("contribution", a.Value)
	for index, slot := range l.Variant.Reductions {
		if l.Variant.Slots[slot].Type != a.Handle.Type {
			continue
		}
		b.If(a.Handle.ConvertTo(ir.Int64).Equals(slot+1), func() {
			accumulator := l.context.Accumulator(index, l.items.Lane, bin)
			b.ReturnIfFailed(l.items.CallCombiner(l.context, index, accumulator, value))
		})
	}
}
