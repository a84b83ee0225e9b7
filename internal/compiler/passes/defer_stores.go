package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/itemloops"
	"github.com/skein/skein/internal/kernel"
)

// canDeferStores reports whether an interior item of v, which has no loops, never reads what it has written.
func canDeferStores(v *kernel.Variant) bool {
	if v.Plan.IsSparse || len(v.Reductions) > 0 || v.Plan.Key == "" {
		return false
	}
	hasStored := false
	for _, a := range v.Accesses {
		view := v.Plan.ViewIndices[a.ID]
		mayReadOwnStore := hasStored && a.Kind == ir.Load && (view < 0 || v.Plan.Views[view].IsWritten)
		if mayReadOwnStore || a.Handle.Type.Elem.Size >= minScratchVariableBytes {
			return false
		}
		hasStored = hasStored || a.Kind == ir.Store
	}
	return true
}

// deferStores adds a function that computes all of a GPU thread's interior items
// before it makes their stores, so that all of their loads can be in flight at once.
func deferStores(u *Unit) {
	if !u.Schedule.DefersStores || u.items.Interior == nil {
		return
	}
	var prologue, items, commits []ir.Stmt
	for i := range u.Schedule.ItemsPerThread {
		items = append(items, ir.RewriteStatements(u.copyInteriorItem(i), func(store *ir.Assign) []ir.Stmt {
			if !isBufferStore(store) {
				return []ir.Stmt{store}
			}
			isPending := ir.NewVariable("is_pending", ir.Boolean)
			prologue = append(prologue, &ir.Assign{Target: isPending, Value: ir.False})
			return ir.Build(func(b *ir.Builder) {
				address, value := b.Declare("address", store.Target.TakeAddress()), b.Declare("stored", store.Value)
				b.Assign(isPending, ir.True)
				commit := &ir.Assign{Target: address.Dereference(), Value: value}
				commits = append(commits, &ir.If{Cond: isPending, Then: []ir.Stmt{commit}})
			})
		})...)
	}
	u.items.Deferred = u.addItemFunction("deferred_items", useViews, slices.Concat(prologue, items, commits))
}

// copyInteriorItem returns the interior's statements for a thread's item at itemIndex, with new local variables.
func (u *Unit) copyInteriorItem(itemIndex int) []ir.Stmt {
	replacements := map[*ir.Var]*ir.Expr{}
	for _, parameter := range u.items.Interior.Parameters {
		replacements[parameter] = parameter.Read()
	}
	for axis, index := range itemloops.GetThreadItem(u.Variant, u.Schedule, u.items.Item, ir.NewInt(itemIndex)) {
		replacements[u.items.Item[axis].Var] = index
	}
	body := ir.Clone(u.items.Interior.Body)
	ir.Substitute(body, func(e *ir.Expr) *ir.Expr {
		if e.Op == ir.Local && replacements[e.Var] == nil {
			replacements[e.Var] = new(*e.Var).Read()
		}
		return replacements[e.Var]
	})
	return body
}
